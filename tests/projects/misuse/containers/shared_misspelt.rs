use rightsize::{Network, containers};

containers! {
    #[share]
    Net: Network = Network::new();
}
