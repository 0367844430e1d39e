#[rightsize::test]
#[test]
fn test() {}
