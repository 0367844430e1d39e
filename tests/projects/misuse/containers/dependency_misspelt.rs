use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(_: &Nett): Network = Network::new();
}
