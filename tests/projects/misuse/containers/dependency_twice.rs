use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(_front: &Net, _back: &Net): Network = Network::new();
}
