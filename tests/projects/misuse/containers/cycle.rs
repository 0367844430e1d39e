use rightsize::{Network, containers};

containers! {
    A(_: &B): Network = Network::new();
    B(_: &C): Network = Network::new();
    C(_: &A): Network = Network::new();
}
