#[rightsize::test]
#[tokio::test]
async fn test() {}
