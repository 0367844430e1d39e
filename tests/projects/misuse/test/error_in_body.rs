use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
}

#[rightsize::test]
async fn test(net: &Net) {
    let _: u8 = net.resolve("db", 5432);
}
