#[rightsize::test]
fn test() -> u8 {
    0
}
