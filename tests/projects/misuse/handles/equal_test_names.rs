rightsize::containers! {
    Port: u16 = async { 8080 };
    PORT: u16 = async { 80 };
}

#[rightsize::test]
fn test(#[fixture(Port, PORT)] _: u16) {}
