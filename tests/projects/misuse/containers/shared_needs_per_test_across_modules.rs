use rightsize::{Network, containers};

containers! {
    #[shared]
    Server(_: &common::Net): Network = Network::new();
}

mod common {
    rightsize::containers! {
        pub Net: rightsize::Network = rightsize::Network::new();
    }
}
