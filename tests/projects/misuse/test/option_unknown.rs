#[rightsize::test(flavour = "multi_thread")]
async fn test() {}
