#[rightsize::test]
unsafe fn test() {}
