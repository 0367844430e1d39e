//! The files that a build is given.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rightsize_backends::oci::file_archive::{Packer, mode_of};

use super::ignore::{Rules, Verdict};
use crate::host::{self, Hashing, json};
use crate::image::lock_path;
use crate::spec::{Build, guest_path};
use crate::{Error, Files, Result};

const IGNORE_FILE: &str = ".dockerignore";
/// What a Dockerfile that is not among the context's files is called there.
const ADDED_DOCKERFILE: &str = ".rightsize.Dockerfile";
const LARGEST_GIB: u64 = 4;
/// Two edits closer than this may leave a file with the same time.
const CLOCK_TICK: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct BuildContext {
    root: PathBuf,
    /// Parents come before their children, in the order of their names.
    entries: Vec<(String, Metadata)>,
    size: u64,
    added: Vec<(String, Files)>,
    /// The Dockerfile's name, if it is one of the entries.
    dockerfile: Option<String>,
}

impl BuildContext {
    pub(super) fn gather(build: &Build) -> Result<Self> {
        let mut context = Self::default();
        for (path, files) in &build.added {
            context.added.push((guest_path(&format!("/{path}"))?, files.clone()));
        }
        let Some(root) = &build.context else { return Ok(context) };
        context.root = root.canonicalize().map_err(Error::io("read", root))?;
        let dockerfile = build.path();
        context.walk("", &rules(&context.root, dockerfile.as_deref())?, &Verdict::default())?;
        let dockerfile = dockerfile.and_then(|path| path.canonicalize().ok());
        let mut names = context.entries.iter().map(|(name, _)| name);
        context.dockerfile =
            names.find(|name| Some(context.root.join(name)) == dockerfile).cloned();
        Ok(context)
    }

    fn walk(&mut self, prefix: &str, rules: &Rules, parent: &Verdict) -> Result<()> {
        let directory = self.root.join(prefix);
        for (name, metadata) in children(&directory).map_err(Error::io("read", &directory))? {
            let name = format!("{prefix}{name}");
            let verdict = rules.judge(&name, parent);
            let (is_kept, is_directory) = (!verdict.is_excluded, metadata.is_dir());
            if is_kept && (is_directory || metadata.is_file() || metadata.is_symlink()) {
                if name.contains(char::REPLACEMENT_CHARACTER) && !self.root.join(&name).exists() {
                    let problem = format!("the name `{name}` in the build context is not UTF-8");
                    return Err(Error::invalid(
                        problem,
                        "rename it, or list it in `.dockerignore`",
                    ));
                }
                self.size += metadata.len();
                self.entries.push((name.clone(), metadata));
            }
            if self.size > LARGEST_GIB << 30 {
                return Err(Error::invalid(
                    format!(
                        "the build context `{}` has more than {LARGEST_GIB} GiB",
                        self.root.display()
                    ),
                    "list what the build does not need, such as `target`, in `.dockerignore`",
                ));
            }
            if is_directory && (is_kept || rules.reach_into(&name)) {
                self.walk(&format!("{name}/"), rules, &verdict)?;
            }
        }
        Ok(())
    }

    pub(super) fn added(&self) -> &[(String, Files)] {
        &self.added
    }

    /// Stands for every name, mode and byte, but for no time.
    ///
    /// Reading every file takes long, so they are read only if their sizes or times have changed.
    pub(super) fn digest_of_directory(&self) -> Result<String> {
        let stamps =
            self.entries.iter().map(|(name, it)| (name, mode_of(it), it.len(), changed(it)));
        let stamp = json::digest(&stamps.collect::<Vec<_>>());
        let memo =
            lock_path(&json::digest(&("context", self.root.as_os_str()))).with_extension("json");
        if let Some([_, digest]) =
            json::read::<[String; 2]>(&memo).filter(|[known, _]| *known == stamp)
        {
            return Ok(digest);
        }
        let (settled, mut hasher) = (SystemTime::now() - CLOCK_TICK, Hashing::new(io::sink()));
        for (name, metadata) in &self.entries {
            let path = self.root.join(name);
            hash(&mut hasher, name, &path, metadata).map_err(Error::io("read", &path))?;
        }
        let digest = hasher.finish().1;
        if self.entries.iter().all(|(_, it)| changed(it).is_some_and(|time| time < settled)) {
            // Without the memo it is only slower.
            let _ = json::write(&memo, &[&stamp, &digest]);
        }
        Ok(digest)
    }

    /// Gives the archive, and the name in it of the Dockerfile, whose text may differ from its
    /// file.
    pub(super) fn pack(&self, dockerfile: &str, is_unchanged: bool) -> Result<(File, String)> {
        let unwritable = || Error::io("write to", host::cache_dir());
        let mut packer = Packer::new().map_err(unwritable())?;
        let own = self.dockerfile.clone().filter(|_| is_unchanged);
        let is_replaced = |name: &str| own.is_none() && name == IGNORE_FILE;
        for (name, metadata) in self.entries.iter().filter(|(name, _)| !is_replaced(name)) {
            let path = self.root.join(name);
            packer.entry(name, mode_of(metadata), &path).map_err(Error::io("read", &path))?;
        }
        for (path, files) in &self.added {
            packer.renamed(&files.pack(path)?, |it| Some(it.to_owned())).map_err(unwritable())?;
        }
        if own.is_none() {
            for (name, text) in
                [(ADDED_DOCKERFILE, dockerfile), (IGNORE_FILE, &self.hiding_rules())]
            {
                packer
                    .file(name, 0o644, text.len() as u64, text.as_bytes())
                    .map_err(unwritable())?;
            }
        }
        Ok((packer.finish().map_err(unwritable())?, own.unwrap_or(ADDED_DOCKERFILE.to_owned())))
    }

    /// The engine keeps these two files out of `COPY` if the rules that it is sent name them.
    fn hiding_rules(&self) -> String {
        let kept = self.entries.iter().find(|(name, _)| name == IGNORE_FILE);
        let rules = kept.and_then(|(name, _)| fs::read_to_string(self.root.join(name)).ok());
        format!("{}\n{ADDED_DOCKERFILE}\n", rules.as_deref().unwrap_or(IGNORE_FILE))
    }
}

/// Those beside the Dockerfile, such as `api.Dockerfile.dockerignore`, come before the context's.
fn rules(root: &Path, dockerfile: Option<&Path>) -> Result<Rules> {
    let specific = dockerfile.map(|path| PathBuf::from(format!("{}{IGNORE_FILE}", path.display())));
    let Some(path) = specific.into_iter().chain([root.join(IGNORE_FILE)]).find(|it| it.exists())
    else {
        return Ok(Rules::default());
    };
    let text = fs::read(&path).map_err(Error::io("read", &path))?;
    if text.contains(&0) {
        let problem = format!("`{}` is not UTF-8 text, and would hide nothing", path.display());
        return Err(Error::invalid(problem, "save it as UTF-8"));
    }
    Rules::parse(&String::from_utf8_lossy(&text)).map_err(|line| {
        let problem = format!("`{line}` in `{}` is not a pattern", path.display());
        Error::invalid(problem, "close each `[`, and put a pattern after each `!`")
    })
}

fn children(directory: &Path) -> io::Result<Vec<(String, Metadata)>> {
    let mut children = Vec::new();
    for child in fs::read_dir(directory)? {
        let child = child?;
        match child.metadata() {
            // A running build comes and goes in what may well be an excluded directory.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            metadata => children.push((child.file_name().display().to_string(), metadata?)),
        }
    }
    children.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(children)
}

fn hash(hasher: &mut impl Write, name: &str, path: &Path, metadata: &Metadata) -> io::Result<()> {
    write!(hasher, "{name}\0{:o}\0", mode_of(metadata))?;
    if metadata.is_symlink() {
        write!(hasher, "link {}\0", fs::read_link(path)?.display())?;
    } else if metadata.is_file() {
        write!(hasher, "{}\0", metadata.len())?;
        io::copy(&mut File::open(path)?, hasher)?;
    }
    Ok(())
}

/// Tools such as `cp -p` set the time of modification back, but cannot set this one.
fn changed(metadata: &Metadata) -> Option<SystemTime> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let (seconds, nanoseconds) =
            (metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
    }
    #[cfg(not(unix))]
    metadata.modified().ok()
}
