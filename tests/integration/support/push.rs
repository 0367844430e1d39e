//! Putting an image into a [`Registry`].

use std::io::{self, Write};
use std::net::TcpStream;

use rightsize::{Container, block_on};
use rightsize_backends::{Platform, host};
use serde_json::{Value, json};

use super::{BUSYBOX, Registry};

const INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";

/// BusyBox with what `script` has left in `/tmp`, as a layer: plain, then compressed.
pub(crate) fn busybox_layer(script: &str) -> [Vec<u8>; 2] {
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
    pub(crate) fn push_busybox(&self, repository: &str, script: &str) -> String {
        let manifest = self.push_layer(repository, std::env::consts::ARCH, script);
        self.push_manifest(repository, "1", &manifest);
        manifest["layers"][0]["digest"].as_str().unwrap().to_owned()
    }

    /// Pushes a [`busybox_layer`] for each architecture and script, all as `repository:1`, and
    /// gives the digest of that name. Whatever an image claims, its programs are this machine's.
    pub(crate) fn push_index(&self, repository: &str, images: &[(&str, &str)]) -> String {
        let image = |&(architecture, script): &(&str, &str)| {
            let manifest = self.push_layer(repository, architecture, script);
            let mut descriptor = self.push_manifest(repository, architecture, &manifest);
            let platform = Platform::new(architecture, None);
            let architecture = platform.architecture();
            descriptor["platform"] = json!({ "os": "linux", "architecture": architecture });
            descriptor
        };
        let manifests: Vec<_> = images.iter().map(image).collect();
        let index = json!({ "schemaVersion": 2, "mediaType": INDEX, "manifests": manifests });
        self.push_manifest(repository, "1", &index)["digest"].as_str().unwrap().to_owned()
    }

    fn push_manifest(&self, repository: &str, tag: &str, manifest: &Value) -> Value {
        let (media_type, text) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string());
        self.request(&format!("PUT /v2/{repository}/manifests/{tag}"), media_type, text.as_bytes());
        let digest = format!("sha256:{}", host::sha256(&text));
        json!({ "mediaType": media_type, "digest": digest, "size": text.len() })
    }

    /// Gives the manifest of an image of it.
    fn push_layer(&self, repository: &str, architecture: &str, script: &str) -> Value {
        let [tar, gzip] = busybox_layer(script);
        let config = json!({
            "architecture": Platform::new(architecture, None).architecture(),
            "os": "linux",
            "config": { "Env": ["PATH=/bin"] },
            "history": [{ "created": "1970-01-01T00:00:00Z" }],
            "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", host::sha256(tar))] },
        });
        let config = config.to_string().into_bytes();
        json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.push_blob(repository, "container.image.v1+json", &config),
            "layers": [self.push_blob(repository, "image.rootfs.diff.tar.gzip", &gzip)],
        })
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
        let headers = format!("{headers}\r\nAuthorization: Basic {}", Self::LOGIN);
        write!(stream, "{line} HTTP/1.0\r\nHost: {}\r\n{headers}\r\n\r\n", self.address()).unwrap();
        stream.write_all(body).unwrap();
        let answer = io::read_to_string(stream).unwrap();
        assert!(answer.starts_with("HTTP/1.0 20"), "{line}: {answer}");
        answer
    }
}
