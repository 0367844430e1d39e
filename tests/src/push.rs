//! Putting an image into a [`Registry`].

use std::io::{self, Write};
use std::net::TcpStream;

use rightsize::{Container, block_on};
use rightsize_backends::{host, image_archive};
use serde_json::{Value, json};

use crate::{BUSYBOX, Registry};

const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

/// BusyBox with what `script` has left in `/tmp`, as a layer: plain, then compressed.
pub fn busybox_layer(script: &str) -> [Vec<u8>; 2] {
    let script = format!("{script}\ncd /; tar -cf layer bin tmp $(ls -d lib*); cat layer");
    let layers = block_on(async {
        let busybox = Container::builder(BUSYBOX).with_command(["sleep", "600"]).start().await?;
        let tar = busybox.exec(["sh", "-c", &script]).await?;
        let gzip = busybox.exec(["gzip", "-1", "-c", "/layer"]).await?;
        rightsize::Result::<_>::Ok([tar, gzip].map(|output| output.stdout_bytes().to_vec()))
    });
    layers.unwrap()
}

impl Registry {
    /// Pushes a [`busybox_layer`] as `repository:1`, and gives the layer's digest.
    pub fn push_busybox(&self, repository: &str, script: &str) -> String {
        let [tar, gzip] = busybox_layer(script);
        let config = json!({
            "architecture": image_archive::oci_architecture(std::env::consts::ARCH),
            "os": "linux",
            "config": { "Env": ["PATH=/bin"] },
            "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", host::sha256(tar))] },
        });
        let config = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.push_blob(repository, "container.image.v1+json", &config),
            "layers": [self.push_blob(repository, "image.rootfs.diff.tar.gzip", &gzip)],
        });
        let line = format!("PUT /v2/{repository}/manifests/1");
        self.request(&line, MANIFEST, manifest.to_string().as_bytes());
        manifest["layers"][0]["digest"].as_str().unwrap().to_owned()
    }

    fn push_blob(&self, repository: &str, kind: &str, blob: &[u8]) -> Value {
        let digest = format!("sha256:{}", host::sha256(blob));
        let answer = self.request(&format!("POST /v2/{repository}/blobs/uploads/"), "", b"");
        let location = answer.lines().find_map(|line| line.strip_prefix("Location: ")).unwrap();
        self.request(&format!("PUT {location}&digest={digest}"), "application/octet-stream", blob);
        let media_type = format!("application/vnd.docker.{kind}");
        json!({ "mediaType": media_type, "digest": digest, "size": blob.len() })
    }

    /// The head of the answer to one request, which must succeed.
    fn request(&self, line: &str, media_type: &str, body: &[u8]) -> String {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let headers = format!("Content-Type: {media_type}\r\nContent-Length: {}", body.len());
        write!(stream, "{line} HTTP/1.0\r\nHost: {}\r\n{headers}\r\n\r\n", self.address()).unwrap();
        stream.write_all(body).unwrap();
        let answer = io::read_to_string(stream).unwrap();
        assert!(answer.starts_with("HTTP/1.0 20"), "{line}: {answer}");
        answer
    }
}
