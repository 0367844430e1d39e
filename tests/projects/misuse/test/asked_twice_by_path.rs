use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
}

#[rightsize::test]
fn test(_front: &Net, _back: &crate::Net) {}
