use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
}

#[rightsize::test]
fn test(net: &Net) {
    net.close().await.unwrap();
}
