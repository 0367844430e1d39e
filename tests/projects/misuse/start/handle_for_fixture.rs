async fn helper() {
    let _ = rightsize::start::<rightsize::Network>().await;
}
