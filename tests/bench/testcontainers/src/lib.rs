use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::{ContainerRequest, GenericImage, ImageExt};

const READY: &str = "database system is ready to accept connections";

/// The image's first server logs to stdout, and the final one to stderr.
pub fn postgres() -> ContainerRequest<GenericImage> {
    GenericImage::new("postgres", "15-alpine")
        .with_exposed_port(5432.tcp())
        .with_wait_for(WaitFor::message_on_stdout(READY))
        .with_wait_for(WaitFor::message_on_stderr(READY))
        .with_env_var("POSTGRES_PASSWORD", "test")
        .with_cmd(["-c", "fsync=off"])
}

pub fn url(port: u16, database: &str) -> String {
    format!("postgres://postgres:test@127.0.0.1:{port}/{database}")
}

pub fn redis() -> GenericImage {
    GenericImage::new("redis", "7-alpine")
        .with_exposed_port(6379.tcp())
        .with_wait_for(WaitFor::message_on_stdout("Ready to accept connections"))
}
