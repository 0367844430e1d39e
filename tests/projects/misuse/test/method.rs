pub struct Suite;

impl Suite {
    #[rightsize::test]
    fn test(&self) {}
}
