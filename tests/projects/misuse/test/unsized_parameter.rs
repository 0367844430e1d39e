#[rightsize::test]
fn test(_: &str) {}
