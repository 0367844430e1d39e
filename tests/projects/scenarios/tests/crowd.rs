//! Tests that each have a network with the same aliases, and all hold it at the same time.

use std::env;

use rightsize::{BoxError, Container, Network, containers};
use scenarios::{await_notes, note, script, shell};

containers! {
    Net: Network = Network::new();

    Server(net: &Net): Container =
        script("httpd -h /tmp").with_network(net).with_network_alias("server");

    Client(net: &Net): Container = script("").with_network(net).with_network_alias("client");
}

seq_macro::seq!(N in 10..50 {
    #[rightsize::test]
    async fn member_~N(net: &Net, server: &Server, client: &Client) -> Result<(), BoxError> {
        shell(server, &format!("echo {} >/tmp/number", N)).await?;
        note("containers", format!("{}\n{}", server.name(), client.name()));
        note("networks", net.name());
        await_notes("networks", env::var("CROWD")?.parse()?);
        assert_eq!(shell(client, "wget -qO- http://server/number").await?, N.to_string());
        Ok(())
    }
});
