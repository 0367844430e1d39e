rightsize::containers! {
    Port: u16 = async { 8080 };
    Lock: std::sync::Mutex<u16> = async { 0.into() };
}

#[rightsize::test]
fn test(#[fixture(Lock)] _: std::sync::Mutex<u16>) {}
