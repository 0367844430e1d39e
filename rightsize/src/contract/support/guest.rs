//! Small containers, and ways to look into them.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use rightsize_backends::oci::image_archive;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Outcome, backend, process};
use crate::{Container, ContainerBuilder, Image, host};

pub(in crate::contract) const BUSYBOX: &str = "busybox:1.36";

/// Keeps a script running, and lets it end at once when it is halted.
pub(in crate::contract) const IDLE: &str = "trap 'exit 0' TERM; while :; do sleep 600 & wait; done";

/// A container that runs `script`.
pub(in crate::contract) fn shell(script: &str) -> ContainerBuilder {
    let image = process::private_busybox().map_or_else(|| BUSYBOX.into(), Image::from_archive);
    Container::builder(image).with_command(["sh", "-c", script])
}

/// A container that only stays up.
pub(in crate::contract) fn idle() -> ContainerBuilder {
    shell(IDLE)
}

/// A container that serves `page` on port 80.
pub(in crate::contract) fn web(page: &str) -> ContainerBuilder {
    let serve = format!("mkdir -p /srv; printf {page} >/srv/index.html; httpd -h /srv; {IDLE}");
    shell(&serve).with_exposed_port(80)
}

/// The page that a published port serves, fetched in one attempt.
pub(in crate::contract) async fn get(container: &Container, port: u16) -> Outcome<String> {
    get_from(container.host(), container.mapped_port(port)?).await
}

pub(in crate::contract) async fn get_from(host: &str, port: u16) -> Outcome<String> {
    let mut stream = TcpStream::connect((host, port)).await?;
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    let (_, page) = response.split_once("\r\n\r\n").ok_or("the port gave no HTTP response")?;
    Ok(page.to_owned())
}

pub(in crate::contract) trait Shell {
    /// The output of a script that must succeed.
    async fn sh(&self, script: &str) -> Outcome<String>;

    async fn succeeds(&self, script: &str) -> Outcome<bool>;
}

impl Shell for Container {
    async fn sh(&self, script: &str) -> Outcome<String> {
        let output = self.exec(["sh", "-ec", script]).await?;
        match output.exit_code() {
            0 => Ok(output.stdout().trim_end().to_owned()),
            code => Err(format!("`{script}` exited with {code}: {}", output.stderr()).into()),
        }
    }

    async fn succeeds(&self, script: &str) -> Outcome<bool> {
        Ok(self.exec(["sh", "-ec", script]).await?.exit_code() == 0)
    }
}

/// Writes an image archive of busybox's files under another configuration, so that the suite can
/// have volumes and health checks without asking for more images.
pub(in crate::contract) async fn busybox_archive(
    path: &Path,
    mut config: serde_json::Value,
) -> Outcome {
    let layer = busybox_layer().await?;
    let mut file = host::scratch_file()?;
    file.write_all(&layer)?;
    config["Env"] = serde_json::json!(["PATH=/bin"]);
    let architecture = backend::architecture().await?;
    let digest = host::sha256(&layer);
    let mut archive =
        image_archive::single_layer("rightsize/contract:1", &architecture, config, file, &digest)?;
    io::copy(&mut archive, &mut File::create(path)?)?;
    Ok(())
}

async fn busybox_layer() -> Outcome<Vec<u8>> {
    let pack = "cd /; tar -cf - $(ls -d bin lib lib64 usr etc/passwd etc/group 2>/dev/null)";
    Ok(idle().start().await?.exec(["sh", "-c", pack]).await?.stdout_bytes().to_vec())
}
