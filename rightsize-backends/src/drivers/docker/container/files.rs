use std::fs::File;
use std::io;
use std::pin::pin;

use bollard::errors::Error;
use bollard::models::{Mount, MountType};
use bollard::query_parameters::{
    DownloadFromContainerOptionsBuilder, UploadToContainerOptionsBuilder,
};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;

use crate::drivers::docker::{Docker, podman};
use crate::{Result, host};

const BUFFER: usize = 1 << 20;

impl Docker {
    pub(crate) async fn upload(&self, name: &str, archive: File) -> Result<()> {
        let parts = if self.is_podman {
            self.split_by_mount(name, archive).await?
        } else {
            vec![("/".to_owned(), archive)]
        };
        for (directory, archive) in parts {
            let options = UploadToContainerOptionsBuilder::new()
                .path(&directory)
                .no_overwrite_dir_non_dir("true")
                .copy_uidgid("false")
                .build();
            let body = bollard::body_try_stream(read(archive));
            self.api.upload_to_container(name, Some(options), body).await?;
        }
        Ok(())
    }

    pub(crate) async fn download(&self, name: &str, guest_path: &str) -> Result<File> {
        let options = DownloadFromContainerOptionsBuilder::new().path(guest_path).build();
        let archive = receive(self.api.download_from_container(name, Some(options))).await?;
        if !self.is_podman {
            return Ok(archive);
        }
        let guest_path = guest_path.to_owned();
        Ok(host::blocking(move || podman::name_root(archive, &guest_path)).await?)
    }
}

pub(crate) fn bind(source: String, guest_path: &str, read_only: bool) -> Mount {
    Mount {
        typ: Some(MountType::BIND),
        source: Some(without_verbatim_prefix(source)),
        target: Some(guest_path.to_owned()),
        read_only: Some(read_only),
        ..Default::default()
    }
}

/// Windows begins a canonical path with `\\?\`, which the engine refuses.
fn without_verbatim_prefix(path: String) -> String {
    match path.strip_prefix(r"\\?\") {
        Some(rest) => rest.strip_prefix(r"UNC\").map_or(rest.to_owned(), |it| format!(r"\\{it}")),
        None => path,
    }
}

pub(crate) fn read(file: File) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    ReaderStream::with_capacity(tokio::fs::File::from_std(file), BUFFER)
}

pub(crate) async fn receive(body: impl Stream<Item = Result<Bytes, Error>>) -> Result<File> {
    let mut file = BufWriter::with_capacity(BUFFER, tokio::fs::File::from(host::scratch_file()?));
    let mut body = pin!(body);
    while let Some(bytes) = body.try_next().await? {
        file.write_all(&bytes).await?;
    }
    file.flush().await?;
    file.rewind().await?;
    Ok(file.into_inner().into_std().await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canonical_path_of_windows_is_given_as_people_write_it() {
        for (canonical, given) in [
            (r"\\?\C:\Users\a b\data", r"C:\Users\a b\data"),
            (r"\\?\UNC\wsl$\Ubuntu\data", r"\\wsl$\Ubuntu\data"),
            ("/srv/data", "/srv/data"),
        ] {
            assert_eq!(bind(canonical.to_owned(), "/data", false).source.unwrap(), given);
        }
    }
}
