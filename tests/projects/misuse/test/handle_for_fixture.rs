#[rightsize::test]
fn test(_: &rightsize::Container) {}
