use rightsize::{Network, containers};

containers! {
    #[shared]
    #[shared]
    Net: Network = Network::new();
}
