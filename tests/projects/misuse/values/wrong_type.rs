rightsize::containers! {
    Port: u16 = async { "8080" };
}
