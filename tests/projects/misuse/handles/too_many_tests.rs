rightsize::containers! {
    Port: u16 = async { 8080 };
}

#[rightsize::test]
fn test(#[fixture(A, B, C, D, E, F)] _: u16, #[fixture(A, B, C, D, E, F)] _: u16, #[fixture(A, B, C, D, E, F)] _: u16, #[fixture(A, B, C, D, E, F)] _: u16) {}
