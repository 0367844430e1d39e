use std::ops::Deref;

use regex_lite::Regex;

use super::support::{
    address, cache_if_seeded, or_env, or_password, read_variable_files, variable,
};
use crate::{BoxError, Checkpoint, Container, ContainerBuilder, Error, Module, Result, Wait};

const IMAGE: &str = "pgsty/silo:RELEASE.2026-10-26T00-00-00Z";
const PORT: u16 = 9000;
const DATA: &str = "/data";
const COMMAND: [&str; 2] = ["server", DATA];
const ACCESS_KEY: &str = "MINIO_ROOT_USER";
const SECRET_KEY: &str = "MINIO_ROOT_PASSWORD";

/// A MinIO server, which speaks S3. It is ready once it reports that it can take writes.
///
/// Both its keys are `minioadmin` unless they are set. Clients must use path-style requests.
///
/// It needs the feature `minio`.
///
/// ```
/// use rightsize::modules::Minio;
///
/// rightsize::containers! {
///     Store: Minio = Minio::builder().with_bucket("photos");
/// }
/// ```
///
/// With a [keyed seed](crate::ContainerBuilder::with_seed_key) and its default command it [starts
/// warm](crate::ContainerBuilder::with_warm_start).
#[derive(Clone, Debug)]
#[doc(alias = "S3")]
pub struct Minio(Container);

/// Describes a [`Minio`] server.
///
/// It needs the feature `minio`.
pub type MinioBuilder = ContainerBuilder<MinioModule>;

/// The [`Module`] behind [`MinioBuilder`].
///
/// It needs the feature `minio`.
#[derive(Clone, Debug, Default)]
pub struct MinioModule {
    buckets: Vec<String>,
}

impl Minio {
    /// Describes a server of `pgsty/silo:RELEASE.2026-10-26T00-00-00Z`, the maintained fork of MinIO.
    pub fn builder() -> MinioBuilder {
        MinioBuilder::default()
    }

    /// Describes a server with a checkpointed one's objects and keys.
    pub fn builder_from(checkpoint: &Checkpoint) -> MinioBuilder {
        Self::builder().with_checkpoint(checkpoint)
    }

    /// The endpoint for the test: `http://host:port`.
    pub fn url(&self) -> String {
        format!("http://{}", address(self, PORT))
    }

    /// The endpoint for other members of its network.
    pub fn internal_url(&self) -> Result<String> {
        Ok(format!("http://{}", self.internal_addr(PORT)?))
    }

    /// The root user's access key.
    pub fn access_key(&self) -> &str {
        variable(self, ACCESS_KEY)
    }

    /// The root user's secret key.
    pub fn secret_key(&self) -> &str {
        variable(self, SECRET_KEY)
    }
}

impl MinioBuilder {
    /// Adds an empty bucket, which exists before any seed.
    pub fn with_bucket(mut self, name: impl AsRef<str>) -> Self {
        self.module_mut().buckets.push(name.as_ref().to_owned());
        self
    }

    /// Sets the root user's keys. The server wants at least 3 and 8 characters.
    pub fn with_credentials(
        self,
        access_key: impl AsRef<str>,
        secret_key: impl AsRef<str>,
    ) -> Self {
        self.with_env(ACCESS_KEY, access_key).with_env(SECRET_KEY, secret_key)
    }
}

impl Deref for Minio {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.0
    }
}

impl Module for MinioModule {
    type Handle = Minio;

    fn defaults(&self) -> ContainerBuilder {
        Container::builder(IMAGE)
            .with_command(COMMAND)
            .with_exposed_port(PORT)
            // It would ask its maker for a newer release at each start.
            .with_env("MINIO_UPDATE", "off")
            // `live` and `ready` answer 200 while requests still fail.
            .waiting_for(Wait::for_http("/minio/health/cluster"))
            .with_adjustment(|builder| {
                let builder = read_variable_files(builder, [ACCESS_KEY, SECRET_KEY])?;
                let builder = or_env(builder, ACCESS_KEY, "minioadmin");
                Ok(cache_if_seeded(or_password(builder, SECRET_KEY, "minioadmin"), &COMMAND, DATA))
            })
    }

    fn handle(&self, container: Container) -> Minio {
        Minio(container)
    }

    fn identity(&self) -> Result<Option<String>> {
        self.buckets.iter().try_for_each(|name| check_bucket(name))?;
        Ok(Some(format!("minio {}", self.buckets.join(" "))))
    }

    /// On a single drive a bucket is a directory, so this needs no S3 client.
    async fn initialize(&self, minio: &Minio) -> Result<(), BoxError> {
        for bucket in &self.buckets {
            let made = minio.exec(["mkdir", "-p", &format!("{DATA}/{bucket}")]).await?;
            made.check().map_err(|error| format!("cannot make bucket `{bucket}`: {error}"))?;
        }
        Ok(())
    }
}

fn check_bucket(name: &str) -> Result<()> {
    let pattern = Regex::new("^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$").expect("the pattern is valid");
    if pattern.is_match(name) && !["..", ".-", "-."].iter().any(|pair| name.contains(pair)) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("`{}` cannot name a bucket", name.escape_debug()),
        "use 3 to 63 lowercase letters and digits, with `-` or `.` between them",
    ))
}
