use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
}

#[rightsize::test]
fn test(_: &'static Net) {}
