use std::fs;
use std::os::fd::AsFd;

use super::Native;
use crate::drivers::native::context::Context;
use crate::drivers::native::helper::{self, Task};
use crate::drivers::native::net::switch::{self, Request};
use crate::drivers::native::wire::{self, Call};
use crate::{Partition, Result, Subnet, host};

impl Native {
    pub(super) async fn ensure_switch(&self, name: &str, subnet: Option<Subnet>) -> Result<()> {
        let (directory, ids) = (self.store.network(name)?, self.machine.ids.clone());
        self.with_store(move |store| {
            if switch::answers(&directory) {
                return Ok(());
            }
            // Two that found no other network would each make a user namespace.
            let _alone = host::Lock::acquire(&store.subnets().join("lock"))?;
            let others = store.networks().filter(|other| *other != directory).collect();
            // One that was killed has left its socket.
            let listener = host::delete_tree(&directory)
                .and_then(|()| fs::create_dir(&directory))
                .and_then(|()| wire::listen(&directory))
                .cannot("open the network's socket")?;
            let plan = switch::Plan {
                directory: directory.clone(),
                subnet,
                subnets: store.subnets(),
                others,
            };
            helper::run(&ids, &Task::Switch(plan), &[listener.as_fd()])
                .inspect_err(|_| _ = host::delete_tree(&directory))
        })
        .await
    }

    pub(super) async fn partition_switch(&self, name: &str, partition: &Partition) -> Result<()> {
        let (directory, request) =
            (self.store.network(name)?, Request::Partition(partition.clone()));
        let answer = async { Call::to(&directory, &request, &[])?.answer().await };
        answer.await.cannot("reach the network")?
    }

    pub(super) async fn remove_switch(&self, name: &str) -> Result<bool> {
        let directory = self.store.network(name)?;
        match async { Call::to(&directory, &Request::Remove, &[])?.answer().await }.await {
            Err(error) if wire::is_gone(&error) => {
                let existed = directory.exists();
                host::delete_tree(&directory).map(|()| existed).cannot("delete the network's files")
            }
            answer => answer.cannot("reach the network")?.map(|()| true),
        }
    }
}
