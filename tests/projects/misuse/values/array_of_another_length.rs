rightsize::containers! {
    Nets: [rightsize::Network; 2] = [rightsize::Network::new()];
}
