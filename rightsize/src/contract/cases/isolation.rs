//! `require_isolation`.

use super::prelude::*;

pub(super) async fn required_isolation_is_given_or_refused() -> Outcome {
    let start = || idle().require_isolation().start();
    if !capabilities().await?.hardware_isolated {
        assert_mentions(assert_fails!(start().await, IsolationRequired), [backend_name().await?]);
        skip_case(ONLY_THE_REFUSAL);
        return Ok(());
    }
    let (one, other) = try_join!(start(), start())?;
    let kernel = "cat /proc/sys/kernel/random/boot_id";
    assert_ne!(one.sh(kernel).await?, other.sh(kernel).await?, "they share a kernel");
    Ok(())
}

pub(super) async fn the_refusal_comes_before_any_work() -> Outcome {
    spy::rerun().await?;
    spy::script().without_isolation = true;
    backend::connect().await?;
    spy::script().calls.clear();
    let builder = web("up")
        .with_network(&Network::new())
        .with_mapped_ports(|_, _| panic!("ports were chosen"))
        .require_isolation();
    assert_fails!(builder.start().await, IsolationRequired);
    assert_eq!(spy::script().calls, [""; 0]);
    Ok(())
}
