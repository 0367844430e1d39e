use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
}

#[rightsize::test(worker_threads = 2)]
async fn test(_: Net, _: &mut Net) {
    let _: u8 = "the body is still checked";
}
