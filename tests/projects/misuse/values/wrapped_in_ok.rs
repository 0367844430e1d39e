rightsize::containers! {
    Port: u16 = async { Ok("8080".parse()?) };
}
