use anyhow::Result;
use redis::Commands;
use rightsize::Network;
use rightsize::modules::Valkey;

use crate::{assert_reachable, new_seed_key};

fn add(valkey: &Valkey, amount: i64) -> Result<i64> {
    Ok(redis::Client::open(valkey.url())?.incr("visits", amount)?)
}

#[rightsize::test]
async fn it_keeps_a_value() -> Result<()> {
    let network = Network::new();
    let valkey = Valkey::builder().with_network(&network).start().await?;
    assert_eq!([add(&valkey, 1)?, add(&valkey, 1)?], [1, 2]);
    let info: String = redis::cmd("info").query(&mut redis::Client::open(valkey.url())?)?;
    assert!(info.contains("valkey_version:"), "{info}");
    assert_reachable(&network, &valkey.url(), &valkey.internal_url()?).await
}

#[rightsize::test]
async fn a_keyed_seed_runs_once() -> Result<()> {
    let key = new_seed_key();
    for amount in [10, 20] {
        let seed = move |valkey| async move { Ok(add(&valkey, amount).map(drop)?) };
        let valkey = Valkey::builder().seed(seed).with_seed_key(&key).start().await?;
        assert_eq!(add(&valkey, 1)?, 11);
    }
    Ok(())
}

#[rightsize::test]
async fn a_fork_is_a_private_copy_that_cannot_wipe_the_rest() -> Result<()> {
    let seed = async |valkey| Ok(add(&valkey, 10).map(drop)?);
    let valkey = Valkey::builder().with_password("p@ss").seed(seed).start().await?;
    for fork in futures_util::future::try_join_all((0..40).map(|_| valkey.fork().start())).await? {
        let mut client = redis::Client::open(fork.url())?;
        assert_eq!(client.incr::<_, _, i64>("visits", 1)?, 11);
        assert!(redis::cmd("flushall").exec(&mut client).is_err());
    }
    Ok(())
}
