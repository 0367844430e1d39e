//! What a service has of its own on top of its image: single files, secrets, configs and tmpfs.

use std::io::ErrorKind;
use std::path::Path;

use super::keys::{allow_only, refusal};
use super::megabytes;
use crate::compose::reader::{Node, Project, bytes};
use crate::{ContainerBuilder, Error, Files, Result};

/// A copy of what is in these would be of no use.
const OF_THE_MACHINE: [&str; 6] = ["/dev", "/proc", "/sys", "/run", "/var/run", "/var/lib/docker"];

/// Every tmpfs of ours is open to all, and lets programs run.
const TMPFS_OPTIONS: [&str; 7] = ["", "rw", "exec", "noexec", "nosuid", "nodev", "mode=1777"];

/// What a bind mount finds on this machine.
pub(super) enum Source<'a> {
    File(&'a Path),
    Folder(&'a Path),
    /// Docker Compose would make an empty folder there.
    Missing,
}

pub(super) fn apply(
    mut builder: ContainerBuilder,
    project: &Project,
    service: &Node,
) -> Result<ContainerBuilder> {
    for mount in service.items_of("volumes") {
        match mount.text_of("type") {
            Some("bind") => {
                if let Source::File(path) = source(mount)? {
                    check_not_in_tmpfs(mount, service)?;
                    builder = builder.with_copy(copy_for(mount, path), target(mount)?);
                }
            }
            Some("tmpfs") => builder = long_tmpfs(builder, mount)?,
            Some("volume") => {}
            _ => {
                return Err(refusal(
                    mount,
                    "has a type of mount that is not supported",
                    "use a volume or a bind mount",
                ));
            }
        }
    }
    for tmpfs in service.items_of("tmpfs") {
        builder = short_tmpfs(builder, tmpfs)?;
    }
    for (section, folder) in [("secrets", "/run/secrets"), ("configs", "")] {
        for grant in service.items_of(section) {
            let name = grant.text_of("source").unwrap_or_default();
            let path = grant.text_of("target").unwrap_or(name);
            let path = if path.starts_with('/') { path } else { &format!("{folder}/{path}") };
            builder = builder.with_copy(granted(project, section, name, grant)?, path);
        }
    }
    Ok(builder)
}

pub(super) fn source(mount: &Node) -> Result<Source<'_>> {
    let source = mount.get("source").unwrap_or(mount);
    let path = Path::new(source.text().unwrap_or_default());
    let is_the_machines =
        path.parent().is_none() || OF_THE_MACHINE.iter().any(|it| path.starts_with(it));
    let may_be_missing = mount.get("bind").is_some_and(|bind| !bind.is_off("create_host_path"));
    match path.metadata() {
        Ok(found) if found.is_file() => Ok(Source::File(path)),
        Ok(found) if found.is_dir() && !is_the_machines => Ok(Source::Folder(path)),
        Err(error) if !is_the_machines => match error.kind() {
            ErrorKind::NotFound if may_be_missing => Ok(Source::Missing),
            _ => Err(source.error(
                format!("mounts `{}`, which cannot be read: {error}", source.shown()),
                "check the path",
            )),
        },
        _ => Err(refusal(
            source,
            &format!("mounts `{}`, of which no private copy can be made", source.shown()),
            "mount it live in its place, with `with_service` and `with_mount`",
        )),
    }
}

pub(super) fn target(mount: &Node) -> Result<&str> {
    mount.text_of("target").filter(|path| path.starts_with('/')).ok_or_else(|| {
        let hint = "begin it with `/`, and give a volume a name of two letters or more, since `v:` is a drive";
        mount.error("has a target that is not an absolute path", hint)
    })
}

/// Where the service has a tmpfs.
pub(super) fn tmpfs_paths(service: &Node) -> impl Iterator<Item = &str> {
    let long = service.items_of("volumes").iter().filter(|it| it.text_of("type") == Some("tmpfs"));
    let short = service.items_of("tmpfs").iter().filter_map(|it| it.text()?.split(':').next());
    long.filter_map(|mount| mount.text_of("target")).chain(short)
}

/// Whether a mount's target lies below this path.
pub(super) fn is_below(mount: &Node, path: &str) -> bool {
    let rest = mount.text_of("target").and_then(|target| target.strip_prefix(path));
    rest.is_some_and(|rest| rest.starts_with('/'))
}

fn check_not_in_tmpfs(mount: &Node, service: &Node) -> Result<()> {
    if !mount.is_on("read_only") && tmpfs_paths(service).any(|tmpfs| is_below(mount, tmpfs)) {
        return Err(refusal(
            mount,
            "has a writable file within a tmpfs, which is not supported",
            "add `:ro`",
        ));
    }
    Ok(())
}

pub(super) fn copy_for(mount: &Node, path: &Path) -> Files {
    let files = Files::from_path(path).like_a_mount();
    if mount.is_on("read_only") { files } else { files.writable() }
}

/// A secret or a config, which is read-only.
fn granted(project: &Project, section: &'static str, name: &str, grant: &Node) -> Result<Files> {
    let declared = project.get(section, name).unwrap_or(grant);
    allow_only(declared, "content environment file labels name")?;
    // For a file, Docker Compose too leaves `uid`, `gid` and `mode` aside.
    if let Some(file) = declared.get("file") {
        let path = Path::new(file.text().unwrap_or_default());
        let unreadable = |error| {
            file.error(
                format!("names `{}`, which cannot be read: {error}", file.shown()),
                "check the path",
            )
        };
        return path.metadata().map(|_| Files::from_path(path)).map_err(unreadable);
    }
    let content = match (declared.get("environment"), declared.get("content")) {
        (Some(variable), _) => project
            .variable_for(section, name, variable.text().unwrap_or_default())
            .ok_or_else(|| {
                let problem =
                    format!("names the variable `{}`, which is not set", variable.shown());
                variable
                    .error(problem, "set it in the environment, in `.env` or with `with_variable`")
            })?,
        (None, Some(content)) => content.text().unwrap_or_default(),
        (None, None) => {
            return Err(declared.error("has no content", "give it a `file` or an `environment`"));
        }
    };
    allow_only(grant, "mode source target")?;
    let mode = grant.get("mode").and_then(Node::integer).unwrap_or(0o444);
    Ok(Files::from_bytes(content).with_mode(mode as u32))
}

fn long_tmpfs(builder: ContainerBuilder, mount: &Node) -> Result<ContainerBuilder> {
    let option = |key| mount.at(key).and_then(Node::integer);
    if mount.is_on("read_only") || option("tmpfs.mode").is_some_and(|mode| mode != 0o1777) {
        return Err(closed_tmpfs(mount));
    }
    Ok(with_tmpfs(builder, target(mount)?, option("tmpfs.size")))
}

/// `path:option,option`
fn short_tmpfs(builder: ContainerBuilder, tmpfs: &Node) -> Result<ContainerBuilder> {
    let text = tmpfs.text().unwrap_or_default();
    let ((path, options), mut size) = (text.split_once(':').unwrap_or((text, "")), None);
    if !path.starts_with('/') {
        return Err(tmpfs.error("is not an absolute path", "begin it with `/`"));
    }
    for option in options.split(',').filter(|option| !TMPFS_OPTIONS.contains(option)) {
        size =
            Some(option.strip_prefix("size=").and_then(bytes).ok_or_else(|| closed_tmpfs(tmpfs))?);
    }
    Ok(with_tmpfs(builder, path, size))
}

fn with_tmpfs(builder: ContainerBuilder, path: &str, size: Option<i64>) -> ContainerBuilder {
    match size.filter(|bytes| *bytes > 0) {
        Some(bytes) => builder.with_tmpfs_mb(path, megabytes(bytes)),
        None => builder.with_tmpfs(path),
    }
}

fn closed_tmpfs(tmpfs: &Node) -> Error {
    refusal(
        tmpfs,
        "has an option of a tmpfs that is not supported",
        "give only a size such as `64m`, since any user can write there",
    )
}
