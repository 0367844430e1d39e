use rightsize::{Network, containers};

containers! {
    let first = Network::new();
    Net: Network = Network::new();
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
