use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(net: Net): Network = Network::new();
}
