use rightsize::{Network, containers};

containers! {
    Net(_: &Net): Network = Network::new();
}
