use rightsize::{containers};

containers! {
    Net = rightsize::Network::new();
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
