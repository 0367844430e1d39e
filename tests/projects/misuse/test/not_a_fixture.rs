#[rightsize::test]
fn test(_: &String) {}
