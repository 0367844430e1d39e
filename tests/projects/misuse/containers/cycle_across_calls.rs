use rightsize::{Network, containers};

containers! {
    Front(_: &Back): Network = Network::new();
}

containers! {
    Back(_: &Front): Network = Network::new();
}
