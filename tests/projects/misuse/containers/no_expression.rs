use rightsize::{Network, containers};

containers! {
    Net: Network;
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
