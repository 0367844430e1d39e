rightsize::containers! {
    #[shared]
    Port: u16 = async { 8080 };
}
