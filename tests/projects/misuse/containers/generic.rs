use rightsize::{containers};

containers! {
    Net<T>: Network = Network::new();
}
