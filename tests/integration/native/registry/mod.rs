mod fake;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use rightsize_backends::{Backend, FailureKind};
use serde_json::json;

use self::fake::{content, response, serve};
use crate::native::images::{TestImage, architecture, descriptor, digest, files_of, layer};
use crate::native::support::{connect, isolated, isolated_under, run, stored};
use crate::support::{Registry, has_program};

/// `ann:secret`, as a login and as a line of `htpasswd`.
const LOGIN: &str = "YW5uOnNlY3JldA==";
const ACCOUNT: &str = "ann:$2b$04$abcdefghijklmnopqrstuu2r9OfJnfCsdneAXAGHnS4UpFFP8WIrW";

/// Writes to the repository `app` of a registry.
struct Pusher<'a> {
    url: String,
    scratch: &'a Path,
}

impl Pusher<'_> {
    fn send(&self, method: &str, url: &str, kind: &str, body: &[u8]) -> Result<String> {
        let path = self.scratch.join("upload");
        fs::write(&path, body)?;
        let (kind, body) = (format!("content-type: {kind}"), format!("@{}", path.display()));
        let fixed = "curl -sSfk --noproxy * -u ann:secret -w %header{location} -X".split(' ');
        run(fixed.chain([method, "-H", &kind, "--data-binary", &body, url]))
    }

    fn manifest(&self, version: &str, kind: &str, manifest: &[u8]) -> Result<String> {
        let url = format!("{}/v2/app/manifests/{version}", self.url);
        self.send("PUT", &url, &format!("application/vnd.oci.image.{kind}.v1+json"), manifest)
    }

    fn image(&self, version: &str, image: &TestImage) -> Result<String> {
        let bytes = "application/octet-stream";
        for blob in image.blobs() {
            let upload =
                self.send("POST", &format!("{}/v2/app/blobs/uploads/", self.url), bytes, &[])?;
            self.send("PUT", &format!("{upload}&digest={}", digest(blob)), bytes, blob)?;
        }
        self.manifest(version, "manifest", &image.manifest())
    }
}

async fn pull(backend: &dyn Backend, name: &str) -> rightsize_backends::Result<()> {
    backend.pull_image(&name.parse()?, &|_| ()).await
}

/// Gives the paths of a key and of its certificate, which is for 127.0.0.1.
fn self_signed(scratch: &Path) -> Result<(String, String)> {
    let [key, certificate] =
        ["key.pem", "server.pem"].map(|name| scratch.join(name).display().to_string());
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    run(request.split_whitespace().chain(["-keyout", &key, "-out", &certificate]))?;
    Ok((key, certificate))
}

fn log_in(scratch: &Path, registry: &str) -> Result<()> {
    let config = json!({ "auths": { registry: { "auth": LOGIN } } });
    Ok(fs::write(scratch.join("config.json"), config.to_string())?)
}

#[test]
fn pulls_this_platforms_image_by_tag_or_digest_and_each_layer_once() {
    isolated(async |scratch| {
        let Some(registry) = Registry::start().filter(|_| has_program("curl")) else {
            return Ok(());
        };
        let pusher = Pusher { url: format!("http://{}", registry.address()), scratch };
        let ours =
            TestImage::of(&[&["d/a=1", "d/x=1"], &["d/b=2"], &["d/c=3", "d/.wh.x="]]).compressed();
        let other = TestImage::with("s390x", json!({}), vec![layer(&["d/a=other"])]);
        let mut manifests = Vec::new();
        for (image, architecture) in [(&other, "s390x"), (&ours, architecture())] {
            pusher.image(&digest(&image.manifest()), image)?;
            manifests.push(descriptor("manifest.v1+json", &image.manifest()));
            manifests.last_mut().unwrap()["platform"] =
                json!({ "os": "linux", "architecture": architecture });
        }
        let index = |of| json!({ "schemaVersion": 2, "manifests": of }).to_string().into_bytes();
        pusher.manifest("1", "index", &index(&manifests[..]))?;
        pusher.manifest("foreign", "index", &index(&manifests[..1]))?;

        let (backend, app) = (connect().await?, format!("{}/app", registry.address()));
        let mut downloaded = Vec::new();
        for name in [format!("{app}:1"), format!("{app}:x@{}", digest(&index(&manifests[..])))] {
            let last = Mutex::new((0, 0));
            let report = |now: rightsize_backends::PullProgress| {
                *last.lock().unwrap() = (now.done, now.total)
            };
            backend.pull_image(&name.parse()?, &report).await?;
            downloaded.push(last.into_inner()?);
            assert_eq!(files_of(&*backend, &name, "/d").await?, ["d/a=1", "d/b=2", "d/c=3"]);
        }
        let size = ours.layers.concat().len() as u64;
        assert_eq!(downloaded, [(size, size), (0, 0)]);

        let foreign = pull(&*backend, &format!("{app}:foreign")).await.unwrap_err();
        assert!(foreign.message.contains("only for linux/s390x"), "{foreign}");
        let unknown = pull(&*backend, &format!("{app}:unknown")).await.unwrap_err();
        assert_eq!(unknown.kind, FailureKind::NotFound);
        assert!(backend.prune_images().await? > 0 && stored("layers").is_empty());
        Ok(())
    });
}

#[test]
fn pulls_over_tls_with_the_users_login() {
    isolated(async |scratch| {
        if !has_program("openssl") || !has_program("curl") {
            return Ok(());
        }
        let (key, certificate) = self_signed(scratch)?;
        let accounts = scratch.join("htpasswd").display().to_string();
        fs::write(&accounts, ACCOUNT)?;
        // A key given twice is merged.
        let Some(registry) = Registry::start_with(&format!(
            "http: {{addr: '127.0.0.1:0', tls: {{certificate: {certificate}, key: {key}}}}}\n\
             auth: {{htpasswd: {{realm: test, path: {accounts}}}}}"
        )) else {
            return Ok(());
        };
        let address = registry.address().trim_end_matches(", tls");
        Pusher { url: format!("https://{address}"), scratch }
            .image("1", &TestImage::of(&[&["d/a=1"]]))?;

        let (backend, name) = (connect().await?, format!("{address}/app:1"));
        let untrusted = pull(&*backend, &name).await.unwrap_err();
        assert!(untrusted.message.contains("certificate"), "{untrusted}");
        assert!(
            untrusted.to_string().contains(&format!("certs.d/{address}/ca.crt")),
            "{untrusted}"
        );
        log_in(scratch, "another.example")?;
        let pem = fs::read_to_string(certificate)?;
        for (file, content) in [
            ("daemon.json", r#"{"insecure-registries": ["127.0.0.0/24"]}"#),
            (&format!("certs.d/{address}/ca.crt"), &pem.replace('\n', "\r\n")),
            ("roots.pem", &pem),
        ] {
            let path = scratch.join(file);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(&path, content)?;
            let denied = pull(&*backend, &name).await.unwrap_err();
            assert!(
                denied.kind == FailureKind::Other && denied.to_string().contains("docker login")
            );
            fs::remove_file(path)?;
        }
        fs::write(scratch.join("roots.pem"), pem)?;
        log_in(scratch, address)?;
        pull(&*backend, &name).await?;
        assert_eq!(files_of(&*backend, &name, "/d").await?, ["d/a=1"]);
        Ok(())
    });
}

#[test]
fn shows_the_client_certificate_of_certs_d() {
    isolated(async |scratch| {
        if !has_program("openssl") {
            return Ok(());
        }
        let (key, certificate) = self_signed(scratch)?;
        let Some(registry) = Registry::start_with(&format!(
            "http: {{addr: '127.0.0.1:0', \
             tls: {{certificate: {certificate}, key: {key}, clientcas: [{certificate}]}}}}"
        )) else {
            return Ok(());
        };
        let address = registry.address().trim_end_matches(", tls");
        let (backend, folder) = (connect().await?, scratch.join("certs.d").join(address));
        let refusal = async || pull(&*backend, &format!("{address}/app:1")).await.unwrap_err();
        fs::create_dir_all(&folder)?;
        fs::copy(&certificate, folder.join("ca.crt"))?;
        assert_ne!(refusal().await.kind, FailureKind::NotFound);
        fs::copy(&certificate, folder.join("client.cert"))?;
        assert!(refusal().await.message.contains("`.key` beside it"));
        fs::copy(&key, folder.join("client.key"))?;
        assert_eq!(refusal().await.kind, FailureKind::NotFound, "the registry lets it in");
        Ok(())
    });
}

#[test]
fn a_silent_registry_is_given_up_on_for_another_try() {
    isolated_under(&["RIGHTSIZE_TIMEOUT_SCALE=0.05"], async |_| {
        // The kernel accepts connections, and nobody answers them.
        let silent = TcpListener::bind("127.0.0.1:0")?;
        let name = format!("{}/app:1", silent.local_addr()?);
        let failure = pull(&*connect().await?, &name).await.unwrap_err();
        assert!(
            failure.kind == FailureKind::Transient && failure.message.contains("time"),
            "{failure:?}"
        );
        Ok(())
    });
}

#[test]
fn trades_the_login_for_a_token_that_a_redirect_does_not_carry() {
    isolated(async |scratch| {
        let image = || TestImage::of(&[&["d/a=1"]]);
        let storage = serve(move |_, request| match request.contains("authorization") {
            true => response("400 Bad Request", b""),
            false => response("200 OK", &content(&image(), request)),
        });
        let registry = serve(move |own, request| {
            let path = request.split(' ').nth(1).unwrap();
            if path == "/token?scope=repository%3Aapp%3Apull&service=test"
                && request.contains(LOGIN)
            {
                response("200 OK", br#"{"token":"granted"}"#)
            } else if request.contains("Bearer granted") {
                response(&format!("307 Moved\r\nlocation: http://{storage}{path}"), b"")
            } else {
                let challenge = format!(r#"Bearer realm="http://{own}/token",service="test""#);
                response(&format!("401 Unauthorized\r\nwww-authenticate: {challenge}"), b"")
            }
        });
        let (backend, name) = (connect().await?, format!("{registry}/app:1"));
        assert!(pull(&*backend, &name).await.unwrap_err().message.contains("denied"));
        log_in(scratch, &registry)?;
        pull(&*backend, &name).await?;
        assert_eq!(files_of(&*backend, &name, "/d").await?, ["d/a=1"]);
        Ok(())
    });
}

#[test]
fn a_challenge_from_where_a_redirect_leads_gets_no_login() {
    isolated(async |scratch| {
        static HEARD: Mutex<String> = Mutex::new(String::new());
        let elsewhere = serve(|own, request| {
            HEARD.lock().unwrap().push_str(request);
            let challenge = format!(r#"Bearer realm="http://{own}/token""#);
            response(&format!("401 Unauthorized\r\nwww-authenticate: {challenge}"), b"")
        });
        let registry = serve(move |_, _| {
            response(&format!("307 Moved\r\nlocation: http://{elsewhere}/v2/"), b"")
        });
        log_in(scratch, &registry)?;
        let failure = pull(&*connect().await?, &format!("{registry}/app:1")).await.unwrap_err();
        assert!(failure.message.contains("denied"), "{failure}");
        let heard = HEARD.lock().unwrap();
        assert!(heard.contains("GET /v2/") && !heard.contains(LOGIN), "{heard}");
        Ok(())
    });
}

#[test]
fn faults_are_sorted_by_whether_to_try_again_and_nothing_is_stored() {
    isolated(async |_| {
        let registry = serve(|_, request| {
            let mut body = content(&TestImage::of(&[&["d/a=1"]]), request);
            let is_layer = body.starts_with(b"d/a");
            match request.split('/').nth(2).unwrap() {
                "throttled" => return response("429 Too Many Requests", b""),
                "down" => return response("503 Service Unavailable", b""),
                "cut" if is_layer => return response("200 OK", &body)[..700].to_vec(),
                "corrupt" if is_layer => body[512] = b'2',
                _ => {}
            }
            response("200 OK", &body)
        });
        let backend = connect().await?;
        for (name, kind, complaint) in [
            ("throttled", FailureKind::Transient, "429"),
            ("down", FailureKind::Transient, "503"),
            ("cut", FailureKind::Transient, "interrupted"),
            ("corrupt", FailureKind::Other, "does not match"),
            (&format!("swapped@{}", digest(b"another")), FailureKind::Other, "does not match"),
        ] {
            let failure = pull(&*backend, &format!("{registry}/{name}")).await.unwrap_err();
            assert!(failure.kind == kind && failure.message.contains(complaint), "{failure:?}");
        }
        assert!(stored("images").is_empty() && stored("layers").is_empty());
        Ok(())
    });
}
