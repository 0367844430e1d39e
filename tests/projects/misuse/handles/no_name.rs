rightsize::containers! {
    Port: u16 = async { 8080 };
}

#[rightsize::test]
fn test(#[fixture] _: u16) {}
