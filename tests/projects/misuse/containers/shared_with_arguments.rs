use rightsize::{Network, containers};

containers! {
    #[shared(run)]
    Net: Network = Network::new();
}
