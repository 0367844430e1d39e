//! An image that is built from a Dockerfile.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::path::{Path, PathBuf};

use super::{Files, Image, Source, check_env};
use crate::{Error, Result};

const DEFAULT_NAMES: [&str; 3] = ["Dockerfile", "dockerfile", "Containerfile"];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Build {
    pub(crate) context: Option<PathBuf>,
    pub(crate) dockerfile: Dockerfile,
    pub(crate) added: Vec<(String, Files)>,
    pub(crate) arguments: BTreeMap<String, String>,
    pub(crate) target: Option<String>,
    pub(crate) no_cache: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Dockerfile {
    #[default]
    InContext,
    Path(PathBuf),
    Text(String),
}

impl Image {
    /// The image that the `Dockerfile` in this directory builds, with the directory as its context.
    ///
    /// It is built again only when something that goes into it has changed. A backend that cannot
    /// build gets it from Docker or Podman.
    ///
    /// ```
    /// let image = rightsize::Image::from_dockerfile(env!("CARGO_MANIFEST_DIR"))
    ///     .with_dockerfile("docker/api.Dockerfile")
    ///     .with_build_arg("PROFILE", "dev")
    ///     .with_target("runtime");
    /// ```
    ///
    /// What goes into it is the Dockerfile, the arguments, the target, the platform, the images
    /// that it starts from, and each name, mode and byte of the context. Parallel tests share one
    /// build, and a failed one shows the last 100 lines of its failing step. The images that it
    /// starts from are pulled under the container's pull policy. As under `docker build`, the
    /// `proxies` of `config.json` become build arguments. The engine keeps its cache of steps,
    /// until `docker image prune` and `docker builder prune`.
    ///
    /// # The context
    ///
    /// `.dockerignore` follows Docker's rules, and `api.Dockerfile.dockerignore` beside
    /// `api.Dockerfile` replaces it. A context of more than 4 GiB is refused; list `target` in
    /// `.dockerignore`. A `Containerfile` will do in place of a `Dockerfile`.
    ///
    /// # BuildKit
    ///
    /// Docker's classic builder is used unless the Dockerfile needs BuildKit: for a here-document
    /// (before Docker 23, only with a `# syntax=` line), a flag such as `--mount` or `--chmod`, a
    /// variable such as `TARGETARCH`, a frontend of its own, stages to skip, or another platform on
    /// the containerd store. BuildKit gets its context as one archive, which has two effects:
    ///
    /// - There are no secret or SSH mounts.
    /// - A Dockerfile that is outside the context, ignored, or rewritten for a mirror is sent as
    ///   `.rightsize.Dockerfile`. `COPY . .` then copies that and a `.dockerignore` too.
    #[doc(alias = "GenericBuildableImage", alias = "BuildableImage", alias = "ImageFromDockerfile")]
    #[doc(alias = "build_image", alias = "build_image_with", alias = "with_skip_if_exists")]
    pub fn from_dockerfile(context: impl AsRef<Path>) -> Self {
        let context = Some(context.as_ref().to_owned());
        Self(Source::Dockerfile(Box::new(Build { context, ..Build::default() })))
    }

    /// The image that this Dockerfile builds, with only [added files](Self::with_context_files) as
    /// its context.
    #[doc(alias = "with_dockerfile_string")]
    pub fn from_dockerfile_text(text: impl AsRef<str>) -> Self {
        let dockerfile = Dockerfile::Text(text.as_ref().to_owned());
        Self(Source::Dockerfile(Box::new(Build { dockerfile, ..Build::default() })))
    }

    /// Builds from this Dockerfile, inside the context or not. As with `docker build --file`, a
    /// relative path starts at the working directory.
    pub fn with_dockerfile(self, path: impl AsRef<Path>) -> Self {
        self.change_build("with_dockerfile", |it| {
            it.dockerfile = Dockerfile::Path(path.as_ref().into())
        })
    }

    /// Builds from this text, in place of the context's Dockerfile.
    pub fn with_dockerfile_text(self, text: impl AsRef<str>) -> Self {
        self.change_build("with_dockerfile_text", |it| {
            it.dockerfile = Dockerfile::Text(text.as_ref().to_owned())
        })
    }

    /// Sets the value of an `ARG`. The last value for a name wins.
    ///
    /// As with Docker, it can show in the image's history and in the build's steps.
    #[doc(alias = "with_build_args")]
    pub fn with_build_arg(self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        let (name, value) = (name.as_ref().to_owned(), value.as_ref().to_owned());
        self.change_build("with_build_arg", |it| drop(it.arguments.insert(name, value)))
    }

    /// Builds this stage and not the last.
    pub fn with_target(self, stage: impl AsRef<str>) -> Self {
        self.change_build("with_target", |it| it.target = Some(stage.as_ref().to_lowercase()))
    }

    /// Adds [`Files`] to the context at this path, whatever `.dockerignore` says.
    #[doc(alias = "with_file", alias = "with_data")]
    pub fn with_context_files(self, files: Files, path: impl AsRef<str>) -> Self {
        self.change_build("with_context_files", |it| {
            it.added.push((path.as_ref().to_owned(), files))
        })
    }

    /// Builds it once in each run, and runs every step even if its result is cached.
    pub fn with_no_cache(self) -> Self {
        self.change_build("with_no_cache", |it| it.no_cache = true)
    }

    fn change_build(mut self, method: &'static str, change: impl FnOnce(&mut Build)) -> Self {
        match &mut self.0 {
            Source::Dockerfile(build) => change(build),
            Source::Misused(_) => {}
            other => *other = Source::Misused(method),
        }
        self
    }
}

impl Build {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(context) = self.context.as_ref().filter(|context| !context.is_dir()) {
            return Err(Error::invalid(
                format!("the build context `{}` is not a directory", context.display()),
                "give the directory, and name a Dockerfile with `with_dockerfile`",
            ));
        }
        self.added.iter().try_for_each(|(_, files)| files.check_source())?;
        check_env(&self.arguments)
    }

    /// The Dockerfile's, unless it was given as text.
    pub(crate) fn path(&self) -> Option<PathBuf> {
        match &self.dockerfile {
            Dockerfile::InContext => {
                let context = self.context.as_ref()?;
                let found = DEFAULT_NAMES.into_iter().find(|name| context.join(name).exists());
                Some(context.join(found.unwrap_or(DEFAULT_NAMES[0])))
            }
            Dockerfile::Path(path) => Some(path.clone()),
            Dockerfile::Text(_) => None,
        }
    }
}

impl Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            Some(path) => Display::fmt(&path.display(), formatter),
            None => formatter.write_str("Dockerfile text"),
        }
    }
}

/// Arguments may be secrets, so only the Dockerfile's path shows.
impl Debug for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}
