use rightsize::{Network, containers};

containers! {
    First: Network = Network::new()
    Net: Network = Network::new();
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
