//! Networks are kept apart by name.

use rightsize::{Network, Wait};

use super::cluster::Namespace;
use super::*;
use crate::support::{assert_mentions, shell, unique};

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn an_alias_is_known_on_its_own_network_alone_and_hides_a_service() -> Outcome {
    let (ours, theirs, alias) = (Network::new(), Network::new(), unique("db"));
    let server = web("up").with_network(&ours).with_network_alias(alias.to_uppercase());
    let (server, stranger) =
        tokio::try_join!(server.start(), idle().with_network(&theirs).start())?;
    let fetch = |host: &str| format!("wget -qO- http://{host}/");
    for name in [&alias, server.name()] {
        assert_mentions(sh(&stranger, &fetch(name)).await?, &["bad address"]);
    }
    Namespace::usual().kubectl(&format!("create service clusterip {alias} --tcp 80"));
    assert_eq!(sh(&server, &fetch(&alias)).await?, "up");
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_members_own_alias_is_its_address_from_the_first_instruction() -> Outcome {
    let script = "ping -c1 me | grep -c \"from $(hostname -i):\"";
    let member = shell(script).with_network(&Network::new()).with_network_alias("me");
    assert_eq!(member.waiting_for(Wait::for_exit()).start().await?.logs().await?, "1\n");
    Ok(())
}

#[rightsize::test]
#[ignore = "it needs the test cluster"]
async fn a_member_finds_each_later_holder_of_an_alias() -> Outcome {
    let network = Network::new();
    let client = idle().with_network(&network).start().await?;
    for page in ["first", "second"] {
        let _server = web(page).with_network(&network).with_network_alias("db").start().await?;
        assert_eq!(sh(&client, "wget -qO- http://db/").await?, page);
    }
    Ok(())
}
