use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(&Net): Network = Network::new();
}
