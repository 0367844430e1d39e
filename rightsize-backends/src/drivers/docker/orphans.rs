//! Tests may run in one of the engine's containers, whose end takes their ledger and keeper along.
//! So what they create names that container, and any later run can see that it has ended.

use std::collections::{BTreeSet, HashSet};

use super::Docker;
use super::container::copies::volume_of_copies;
use super::engine::Life;
use super::errors::found;
use super::network::bridge::closed_network;
use crate::{Labels, Orphans, Result};

/// Holds the name of what it speaks for, then the id and the process id of each container that the
/// tests may be in. An image passes its container's labels on, and the name tells those apart.
pub(super) const LABEL: &str = "dev.rightsize.created_in";

/// What one label says.
#[derive(Debug, PartialEq)]
struct Origin {
    name: String,
    creators: Vec<Life>,
}

impl Docker {
    pub(super) fn label_with_creator(&self, name: &str) -> Labels {
        let creators = self.locality.own_containers.iter();
        let creators: String = creators.map(|Life { id, pid }| format!(" {id} {pid}")).collect();
        let label = (!creators.is_empty()).then(|| (LABEL.to_owned(), format!("{name}{creators}")));
        label.into_iter().collect()
    }

    pub(super) async fn find_orphans(&self) -> Result<Orphans> {
        let labelled = [("label", LABEL)];
        let (containers, networks, volumes, images) = tokio::try_join!(
            self.transport.containers(&labelled),
            self.transport.networks(&labelled),
            self.transport.volumes(&labelled),
            self.transport.images(&[("reference", "rightsize/checkpoint")]),
        )?;
        let (mut of_containers, mut of_networks) = (Vec::new(), Vec::new());
        of_containers.extend(containers.iter().filter_map(|container| {
            let name = container.names.last()?.strip_prefix('/')?;
            Origin::read(&container.labels).filter(|it| it.name == name)
        }));
        // A container's removal takes its belongings along, even if it is gone itself.
        of_containers.extend(volumes.iter().filter_map(|volume| {
            Origin::read(&volume.labels).filter(|it| volume_of_copies(&it.name) == volume.name)
        }));
        for network in networks {
            match Origin::read(&network.labels) {
                Some(it) if network.name == it.name => of_networks.push(it),
                Some(it) if network.name == closed_network(&it.name) => of_containers.push(it),
                _ => {}
            }
        }
        let of_checkpoints = images.iter().filter_map(|image| {
            Origin::read(&image.labels).filter(|it| image.repo_tags.contains(&it.name))
        });
        let of_volumes = volumes
            .iter()
            .filter_map(|volume| Origin::read(&volume.labels).filter(|it| it.name == volume.name));
        let origins = [of_containers, of_networks, of_volumes.collect(), of_checkpoints.collect()];
        let creators = origins.iter().flatten().flat_map(|origin| &origin.creators);
        let ended = self.ended_among(creators.collect()).await?;
        let [containers, networks, volumes, checkpoints] =
            origins.each_ref().map(|it| orphaned(it, &ended));
        Ok(Orphans { containers, networks, volumes, checkpoints })
    }

    async fn ended_among<'a>(&self, lives: HashSet<&'a Life>) -> Result<Vec<&'a Life>> {
        let mut ended = Vec::new();
        for life in lives {
            let container = found(self.transport.container(&life.id).await)?;
            if container.as_ref().and_then(Life::of).as_ref() != Some(life) {
                ended.push(life);
            }
        }
        Ok(ended)
    }
}

/// The names, once each, of those whose creators have all ended.
fn orphaned(origins: &[Origin], ended: &[&Life]) -> Vec<String> {
    let orphans = origins.iter().filter(|it| it.creators.iter().all(|it| ended.contains(&it)));
    let names: BTreeSet<_> = orphans.map(|it| it.name.clone()).collect();
    names.into_iter().collect()
}

impl Origin {
    fn read(labels: &Labels) -> Option<Self> {
        let (name, creators) = labels.get(LABEL)?.split_once(' ')?;
        let words: Vec<_> = creators.split(' ').collect();
        let creators = words.chunks(2).map(|pair| {
            let &[id, pid] = pair else { return None };
            let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            is_id.then_some(Life { id: id.to_owned(), pid: pid.parse().ok()? })
        });
        Some(Self { name: name.to_owned(), creators: creators.collect::<Option<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_label_is_read() {
        let read = |label: &str| Origin::read(&[(LABEL.to_owned(), label.to_owned())].into());
        let creators = [("0f", 7), ("a1", 9)].map(|(id, pid)| Life { id: id.to_owned(), pid });
        let origin = Origin { name: "rz-a-1".to_owned(), creators: creators.into() };
        assert_eq!(read("rz-a-1 0f 7 a1 9"), Some(origin));
        for label in ["rz-a-1 ../x 7", "rz-a-1 0f 7 a1", "rz-a-1  7", "rz-a-1 ", "rz-a-1", ""] {
            assert_eq!(read(label), None, "{label}");
        }
    }
}
