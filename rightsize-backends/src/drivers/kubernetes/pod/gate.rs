//! The init container that holds a pod back until its files and its names are in place.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use serde_json::Value;
use tar::{Archive, EntryType};

use super::manifest::{self, GATE};
use crate::drivers::kubernetes::Kubernetes;
use crate::drivers::kubernetes::cluster::lease::Lease;
use crate::drivers::kubernetes::exec::command::Command;
use crate::drivers::kubernetes::network::service;
use crate::oci::file_archive::Packer;
use crate::{ContainerSpec, Failure, Reference, Result};

pub(crate) const VOLUME: &str = "files";

/// It ends when a writer lets go of the pipe, so the script that opens it has ended first.
const WAIT: &str = "mkfifo /open 2>/dev/null; exec cat /open";

/// Takes the archive as its input, then for a member the address, the networks as one argument, and
/// each `name.network`. A pod's containers share `resolv.conf`, whose first domain is the namespace's.
const OPEN: &str = r#"set -e
tar -x -C /files
if [ $# -gt 0 ]; then
  domain=$(awk '$1 == "search" { print $2; exit }' /etc/resolv.conf) address=$1 domains=
  for network in $2; do domains="$domains$network.$domain "; done
  shift 2
  resolver=$(sed "s/^search /&$domains/" /etc/resolv.conf)
  echo "$resolver" >/etc/resolv.conf
  deadline=$(($(date +%s) + 60))
  for name; do
    until nslookup "$name.$domain" | grep -qFw "$address"; do
      [ $(date +%s) -lt $deadline ] || { echo "the cluster's DNS does not learn $name.$domain" >&2; exit 1; }
      sleep 0.1
    done
  done
fi
mkfifo /open 2>/dev/null || true
exec 3>/open"#;

pub(crate) fn container(image: &Reference) -> Value {
    manifest::helper(GATE, image, WAIT, VOLUME)
}

impl Kubernetes {
    pub(crate) async fn open_gate(
        &self,
        spec: &ContainerSpec,
        lease: &Lease,
        payload: Payload,
    ) -> Result<()> {
        let pod = self
            .await_stage(&spec.name, |pod| pod.is_running(GATE) && !pod.status.address.is_empty());
        let address = pod.await?.status.address;
        let mut open = Command::script(&spec.name, GATE, OPEN).input_file(payload.archive);
        if spec.network.is_some() {
            self.announce(spec, lease, &address).await?;
            let networks: Vec<_> = spec.networks().map(|(network, _)| network).collect();
            open = open.args([address, networks.join(" ")]);
        }
        for (network, aliases) in spec.networks() {
            open = open.args(service::names(spec, aliases).map(|name| format!("{name}.{network}")));
        }
        self.api.check(open).await.map(drop)
    }
}

/// A container's start-time files. The gate unpacks them into a volume, whose parts are mounted.
pub(crate) struct Payload {
    archive: File,
    /// Parents come before their children.
    entries: Vec<Entry>,
}

struct Entry {
    path: String,
    kind: EntryType,
    is_writable: bool,
}

impl Payload {
    pub(crate) fn pack(spec: &ContainerSpec, writable: Vec<File>) -> io::Result<Self> {
        let (mut staged, mut volumes) = (Packer::new()?, Packer::new()?);
        spec.copies.iter().try_for_each(|it| staged.tree(&it.guest_path, &it.staged))?;
        // A volume is the image's own directory, or else an empty one.
        spec.anonymous_volumes.iter().try_for_each(|path| volumes.directory(path, 0o755))?;
        let writable =
            [volumes.finish()?].into_iter().chain(writable).map(|archive| (archive, true));
        let (mut all, mut entries) = (Packer::new()?, Vec::new());
        for (mut archive, is_writable) in [(staged.finish()?, false)].into_iter().chain(writable) {
            for entry in Archive::new(&archive).entries_with_seek()? {
                let entry = entry?;
                let path = format!("/{}", entry.path()?.to_string_lossy().trim_end_matches('/'));
                entries.push(Entry { path, kind: entry.header().entry_type(), is_writable });
            }
            archive.rewind()?;
            all.copied("/", archive, &[])?;
        }
        entries.sort_by(|one, other| Path::new(&one.path).cmp(Path::new(&other.path)));
        Ok(Self { archive: all.finish()?, entries })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn directories(&self) -> Vec<&str> {
        self.entries.iter().filter(|entry| entry.kind.is_dir()).map(|entry| &*entry.path).collect()
    }

    /// The fewest mounts that show all of it and hide none of the image's directories, each with
    /// whether it is writable.
    pub(crate) fn mounts(&self, in_image: &HashSet<String>) -> Result<BTreeMap<String, bool>> {
        let mut mounts = BTreeMap::new();
        for Entry { path, kind, is_writable } in &self.entries {
            let enclosing = Path::new(path).ancestors().find_map(|it| mounts.get(it.to_str()?));
            if enclosing == Some(is_writable) || kind.is_dir() && in_image.contains(path) {
                continue;
            }
            if kind.is_symlink() {
                let feature = format!("copying the link `{path}` into a directory of the image");
                return Err(Failure::unsupported(feature).with_hint(
                    "copy the tree to a new directory, or after the start with `copy_to`",
                ));
            }
            mounts.insert(path.clone(), *is_writable);
        }
        Ok(mounts)
    }
}
