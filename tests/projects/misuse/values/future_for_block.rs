rightsize::containers! {
    Port: u16 = port();
}

async fn port() -> u16 {
    8080
}
