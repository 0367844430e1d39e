rightsize::containers! {
    Port: u16 = async {
        tokio::select! {
            port = async { 8080_u16 } => return port,
        }
    };
}
