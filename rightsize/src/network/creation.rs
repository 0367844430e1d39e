//! Having the backend create a network, in turn with others that want its subnet.

use std::sync::Once;
use std::time::{Duration, Instant};

use rightsize_backends::FailureKind;

use super::Network;
use crate::cleanup::{self, Usage};
use crate::context::Connection;
use crate::host::{self, runtime, scale_timeout};
use crate::{Error, Result};

/// Tests that want one subnet run one after the other, so this is for a few of them.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_millis(250);

impl Network {
    /// Creates it now, and not with its first member.
    ///
    /// Tests that each need several [chosen subnets](Self::in_subnet) should create those in one order, or
    /// they may wait for each other.
    #[doc(hidden)]
    pub async fn create(&self) -> Result<()> {
        let _usage = self.begin_use()?;
        self.ensure_created(cleanup::connect().await?).await
    }

    pub(super) fn begin_use(&self) -> Result<Usage> {
        self.common.begin_use().ok_or_else(|| {
            let problem = format!("network `{}` has been closed", self.name());
            Error::invalid(problem, "close it only after its last member has started")
        })
    }

    pub(super) async fn ensure_created(&self, connection: &'static Connection) -> Result<()> {
        let Some(subnet) = self.subnet else { return self.try_to_create(connection).await };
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
            let outcome = self.try_to_create(connection).await;
            let Err(Error::Backend { failure, .. }) = &outcome else { return outcome };
            if failure.kind != FailureKind::Transient
                || began.elapsed() > scale_timeout(LONGEST_WAIT)
            {
                return outcome;
            }
            note.call_once(|| host::say(&format!("waiting, since {}", failure.message)));
            runtime::sleep(PAUSE).await;
        }
    }

    async fn try_to_create(&self, connection: &'static Connection) -> Result<()> {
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
