#[rightsize::test(flavor = "threaded")]
async fn test() {}
