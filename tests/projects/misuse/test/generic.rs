#[rightsize::test]
fn test<T>() {}
