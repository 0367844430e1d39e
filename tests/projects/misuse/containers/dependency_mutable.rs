use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(net: &mut Net): Network = Network::new();
}
