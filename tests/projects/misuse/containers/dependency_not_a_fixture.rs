use rightsize::{Network, containers};

containers! {
    App(_: &String): Network = Network::new();
}
