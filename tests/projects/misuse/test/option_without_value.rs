#[rightsize::test(start_paused)]
async fn test() {}
