use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();

    #[shared]
    Server(_: &Net): Network = Network::new();
}
