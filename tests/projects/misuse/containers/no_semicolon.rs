use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new()
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
