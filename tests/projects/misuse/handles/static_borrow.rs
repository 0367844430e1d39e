rightsize::containers! {
    Port: u16 = async { 8080 };
}

#[rightsize::test]
fn test(#[fixture(Port)] _: &'static u16) {}
