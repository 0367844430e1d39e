rightsize::containers! {
    Port: u16 = async { 8080 };
    #[shared]
    Net(_: &Port): rightsize::Network = rightsize::Network::new();
}
