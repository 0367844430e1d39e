use rightsize::{Container, Network, containers};

containers! {
    Net: Container = Network::new();
}
