use rightsize::{Network, containers};

containers! {
    Net: Netwrk = Network::new();
}
