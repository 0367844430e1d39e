#[rightsize::test(flavor = "multi_thread")]
fn test() {}
