#[rightsize::test(flavor = "local", flavor = "multi_thread")]
async fn test() {}
