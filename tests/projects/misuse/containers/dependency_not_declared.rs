use rightsize::{Container, Network, containers};

containers! {
    Net: Network = Network::new();
    App: Container = Container::builder("busybox:1.36").with_network(net);
}
