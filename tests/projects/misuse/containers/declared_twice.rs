use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    Net: Network = Network::new();
}
