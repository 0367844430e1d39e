rightsize::containers! {
    Port: u16 = async { 8080 };
}

async fn helper() {
    let _ = rightsize::start::<(Port, u16)>().await;
}
