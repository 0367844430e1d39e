#[rightsize::test]
pub struct Suite;
