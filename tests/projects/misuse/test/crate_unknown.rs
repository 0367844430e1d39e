#[rightsize::test(crate = missing)]
async fn test() {}
