use rightsize::{Network, containers};

containers! {
    Net: Network = Network::new();
    App(_front: &Net, _back: &Alias): Network = Network::new();
}

type Alias = Net;
