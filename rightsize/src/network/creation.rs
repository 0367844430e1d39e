//! Having the backend create a network, in turn with others that want its subnet.

use std::sync::Once;
use std::time::{Duration, Instant};

use rightsize_backends::FailureKind;

use super::Network;
use crate::context::Connection;
use crate::host::{self, runtime, scale_timeout};
use crate::{Error, Result};

/// Tests that want one subnet run one after the other, so this is for a few of them.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(250);

impl Network {
    pub(super) async fn ensure_created(&self, connection: &'static Connection) -> Result<()> {
        let Some(subnet) = self.subnet else { return self.create(connection).await };
        let can_choose = connection.backend.capabilities().fixed_addresses;
        connection
            .require(can_choose, "a chosen subnet (`Network::in_subnet`, `with_fixed_address`)")?;
        if subnet.members().is_empty() || subnet.prefix() < 8 {
            return Err(Error::invalid(
                format!("{subnet} cannot be a network's subnet"),
                "give a prefix from 8 to 30",
            ));
        }
        let (began, note) = (Instant::now(), Once::new());
        loop {
            let outcome = self.create(connection).await;
            let Err(Error::Backend { failure, .. }) = &outcome else { return outcome };
            if failure.kind != FailureKind::Transient
                || began.elapsed() > scale_timeout(LONGEST_WAIT)
            {
                return outcome;
            }
            note.call_once(|| host::say(&format!("waiting, since {}", failure.message)));
            runtime::run_cancellable(async { tokio::time::sleep(PAUSE).await }).await;
        }
    }

    async fn create(&self, connection: &'static Connection) -> Result<()> {
        let Self { common, subnet, .. } = self.clone();
        runtime::run_to_completion(async move {
            let (backend, name) = (&connection.backend, &common.name);
            let create = |labels| async move {
                match subnet {
                    Some(subnet) => backend.create_network_in(subnet, name, &labels).await,
                    None => backend.create_network(name, &labels).await,
                }
            };
            common.ensure_created(connection, create).await
        })
        .await
    }
}
