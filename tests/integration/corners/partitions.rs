use rightsize::{Container, Error, Network, containers};

use crate::support::{assert_mentions, idle};

containers! {
    #[shared]
    Net: Network = Network::new();
    Member(net: &Net): Container = idle().with_network(net);
}

#[rightsize::test]
async fn a_shared_network_refuses_one(net: &Net, member: &Member) {
    for outcome in [net.partition(&[member]).await, net.heal().await] {
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::Shared { .. }), "{error:?}");
        assert_mentions(error, ["network", net.name(), "#[shared]"]);
    }
}
