#[rightsize::test(flavor = multi_thread)]
async fn test() {}
