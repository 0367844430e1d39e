#[rightsize::test]
const fn test() {}
