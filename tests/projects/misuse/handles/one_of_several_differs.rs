rightsize::containers! {
    Port: u16 = async { 8080 };
    Name: String = async { String::new() };
}

#[rightsize::test]
fn test(#[fixture(Port, Name)] _: u16) {}
