#[rightsize::test]
fn test(_: &impl Clone) {}
