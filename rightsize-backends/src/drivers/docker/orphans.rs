//! Tests may run in one of the engine's containers, whose end takes their ledger and keeper along.
//! So what they create names that container, and any later run can see that it has ended.

use std::collections::HashMap;

use bollard::query_parameters::{ListContainersOptionsBuilder, ListNetworksOptionsBuilder};

use super::Docker;
use super::errors::found;
use crate::{Labels, Orphans, Result};

/// Holds the name of what has it, then the id and the process id of the tests' container. An image
/// passes its container's labels on, and the name tells those apart.
pub(super) const LABEL: &str = "dev.rightsize.created_in";

impl Docker {
    pub(super) fn label_with_creator(&self, name: &str) -> Labels {
        let creator = self.locality.own_container.iter();
        creator.map(|(id, pid)| (LABEL.to_owned(), format!("{name} {id} {pid}"))).collect()
    }

    pub(super) async fn find_orphans(&self) -> Result<Orphans> {
        let filters = HashMap::from([("label", vec![LABEL])]);
        let containers = ListContainersOptionsBuilder::new().all(true).filters(&filters).build();
        let networks = ListNetworksOptionsBuilder::new().filters(&filters).build();
        let (containers, networks) = tokio::try_join!(
            self.api.list_containers(Some(containers)),
            self.api.list_networks(Some(networks)),
        )?;
        let containers = containers.into_iter().filter_map(|container| {
            Some((container.names?.pop()?.strip_prefix('/')?.to_owned(), container.labels?))
        });
        let networks = networks.into_iter().filter_map(|it| Some((it.name?, it.labels?)));
        Ok(Orphans {
            containers: self.outliving_their_creator(containers).await?,
            networks: self.outliving_their_creator(networks).await?,
        })
    }

    async fn outliving_their_creator(
        &self,
        labelled: impl Iterator<Item = (String, HashMap<String, String>)>,
    ) -> Result<Vec<String>> {
        let mut by_creator: HashMap<(String, i64), Vec<String>> = HashMap::new();
        for (name, labels) in labelled {
            if let Some(creator) = labels.get(LABEL).and_then(|label| creator_of(&name, label)) {
                by_creator.entry(creator).or_default().push(name);
            }
        }
        let mut orphans = Vec::new();
        for ((id, pid), names) in by_creator {
            let creator = found(self.api.inspect_container(&id, None).await)?;
            // One that has been restarted has another process, and one that has stopped has none.
            if creator.and_then(|it| it.state?.pid) != Some(pid) {
                orphans.extend(names);
            }
        }
        Ok(orphans)
    }
}

fn creator_of(name: &str, label: &str) -> Option<(String, i64)> {
    let (id, pid) = label.strip_prefix(name)?.strip_prefix(' ')?.split_once(' ')?;
    let is_id = id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id.then_some((id.to_owned(), pid.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_speaks_only_for_what_it_names() {
        assert_eq!(creator_of("rz-a-1", "rz-a-1 0f 7"), Some(("0f".to_owned(), 7)));
        for label in ["rz-b-1 0f 7", "rz-a-10 0f 7", "rz-a-1 ../x 7", "rz-a-1 0f", ""] {
            assert_eq!(creator_of("rz-a-1", label), None, "{label}");
        }
    }
}
