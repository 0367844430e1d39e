//! The modules that `rightsize run` can start, and the variables that lead to each.

use super::Scripts;
use crate::modules::{
    MariaDb, Memcached, Minio, MongoDb, MySql, Nats, Postgres, RabbitMq, Redis, Valkey,
};
use crate::{AsContainer, Container, ContainerBuilder, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cli) enum Module {
    Postgres,
    MySql,
    MariaDb,
    MongoDb,
    Redis,
    Valkey,
    Memcached,
    RabbitMq,
    Nats,
    Minio,
}

pub(super) struct Facts {
    pub(super) flag: &'static str,
    /// The one in its URL.
    port: u16,
    /// The one for its URL.
    pub(super) variable: &'static str,
}

impl Module {
    pub(in crate::cli) fn named(name: &str) -> Option<Self> {
        use Module::*;
        let all =
            [Postgres, MySql, MariaDb, MongoDb, Redis, Valkey, Memcached, RabbitMq, Nats, Minio];
        all.into_iter().find(|module| module.facts().flag.eq_ignore_ascii_case(name))
    }

    pub(super) fn facts(self) -> Facts {
        let (flag, port, variable) = match self {
            Self::Postgres => ("postgres", 5432, "DATABASE_URL"),
            Self::MySql => ("mysql", 3306, "DATABASE_URL"),
            Self::MariaDb => ("mariadb", 3306, "DATABASE_URL"),
            Self::MongoDb => ("mongodb", 27017, "MONGODB_URI"),
            Self::Redis => ("redis", 6379, "REDIS_URL"),
            Self::Valkey => ("valkey", 6379, "REDIS_URL"),
            Self::Memcached => ("memcached", 11211, "MEMCACHED_URL"),
            Self::RabbitMq => ("rabbitmq", 5672, "AMQP_URL"),
            Self::Nats => ("nats", 4222, "NATS_URL"),
            Self::Minio => ("minio", 9000, "AWS_ENDPOINT_URL"),
        };
        Facts { flag, port, variable }
    }
}

/// One server that is to start.
pub(super) struct Wanted {
    pub(super) module: Module,
    pub(super) image: Option<String>,
    pub(super) host_port: Option<u16>,
    pub(super) scripts: Vec<Scripts>,
}

pub(super) struct Server {
    pub(super) container: Container,
    pub(super) variables: Vec<(&'static str, String)>,
}

/// The SQL modules' builders have the same methods, and no trait for them.
macro_rules! with_scripts {
    ($builder:expr, $scripts:expr) => {
        $scripts.iter().fold($builder, |builder, scripts| match scripts {
            Scripts::Sqlx(path) => builder.with_sqlx_migrations(path),
            Scripts::Diesel(path) => builder.with_diesel_migrations(path),
            Scripts::Init(path) => builder.with_init_path(path),
        })
    };
}

impl Wanted {
    pub(super) async fn start(&self) -> Result<Server> {
        let scripts = &self.scripts;
        match self.module {
            Module::Postgres => {
                self.of(with_scripts!(Postgres::builder(), scripts), Postgres::url).await
            }
            Module::MySql => self.of(with_scripts!(MySql::builder(), scripts), MySql::url).await,
            Module::MariaDb => {
                self.of(with_scripts!(MariaDb::builder(), scripts), MariaDb::url).await
            }
            Module::MongoDb => self.of(MongoDb::builder(), MongoDb::url).await,
            Module::Redis => self.of(Redis::builder(), Redis::url).await,
            Module::Valkey => self.of(Valkey::builder(), Valkey::url).await,
            Module::Memcached => self.of(Memcached::builder(), Memcached::url).await,
            Module::RabbitMq => self.of(RabbitMq::builder(), RabbitMq::url).await,
            Module::Nats => self.of(Nats::builder(), Nats::url).await,
            Module::Minio => {
                let minio = self.adjusted(Minio::builder()).start().await?;
                let mut server = self.server(&minio, minio.url());
                server.variables.extend([
                    ("AWS_ACCESS_KEY_ID", minio.access_key().to_owned()),
                    ("AWS_SECRET_ACCESS_KEY", minio.secret_key().to_owned()),
                    ("AWS_REGION", "us-east-1".to_owned()),
                ]);
                Ok(server)
            }
        }
    }

    async fn of<M: crate::Module>(
        &self,
        builder: ContainerBuilder<M>,
        url: fn(&M::Handle) -> String,
    ) -> Result<Server> {
        let handle = self.adjusted(builder).start().await?;
        Ok(self.server(handle.as_container(), url(&handle)))
    }

    fn adjusted<M>(&self, mut builder: ContainerBuilder<M>) -> ContainerBuilder<M> {
        if let Some(image) = &self.image {
            builder = builder.with_image(&**image);
        }
        match self.host_port {
            Some(host_port) => builder.with_fixed_port(host_port, self.module.facts().port),
            None => builder,
        }
    }

    fn server(&self, container: &Container, url: String) -> Server {
        Server {
            container: container.clone(),
            variables: vec![(self.module.facts().variable, url)],
        }
    }
}
