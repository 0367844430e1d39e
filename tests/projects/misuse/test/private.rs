mod common {
    rightsize::containers! {
        Net: rightsize::Network = rightsize::Network::new();
    }
}

#[rightsize::test]
fn test(_: &common::Net) {}
