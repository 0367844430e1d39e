use rightsize::{Network, containers};

containers! {
    #[shared(run)]
    Net: Network = Network::new();
    App(net: Net): Network = Network::new();
    Loop(_: &Loop): Network = Network::new();
}

#[rightsize::test]
fn still_compiles(_: &Net) {}
