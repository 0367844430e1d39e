rightsize::containers! {
    Port: u16 = async { 8080 };
}

#[rightsize::test]
#[fixture(Port)]
fn test(_: &Port) {}
