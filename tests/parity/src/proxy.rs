//! The sides' way to the engine. It puts the run's label on all that they create, which not every
//! library can be asked to do.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::engine::Engine;
use crate::run::{LABEL, Run};

/// How long the engine has for the requests that are under way at the end.
const PATIENCE: Duration = Duration::from_secs(30);

/// Once it is dropped, no further request gets through, and the earlier ones have been answered.
pub(crate) struct Proxy(Arc<Labeller>);

struct Labeller {
    engine: Engine,
    run: String,
    is_open: AtomicBool,
}

impl Proxy {
    pub(crate) fn start(run: &Run, engine: &Engine) -> Result<Self> {
        let listener = UnixListener::bind(run.path("docker.sock"))?;
        let labeller =
            Labeller { engine: engine.clone(), run: run.id.clone(), is_open: true.into() };
        let proxy = Self(Arc::new(labeller));
        let labeller = Arc::clone(&proxy.0);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let labeller = Arc::clone(&labeller);
                thread::spawn(move || labeller.serve(&client));
            }
        });
        Ok(proxy)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.is_open.store(false, SeqCst);
        // The engine finishes a creation for a side that has died, and a teardown must come after.
        // This and the listener each hold the labeller, and so does every connection.
        let deadline = Instant::now() + PATIENCE;
        while Arc::strong_count(&self.0) > 2 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Labeller {
    fn serve(&self, client: &UnixStream) -> io::Result<()> {
        let engine = &UnixStream::connect(&self.engine.socket)?;
        thread::scope(|scope| {
            scope.spawn(|| {
                (io::copy(&mut { engine }, &mut { client }), client.shutdown(Shutdown::Both))
            });
            let mut requests = BufReader::new(client);
            while let Ok(true) = self.forward(&mut requests, &mut { engine }) {}
            engine.shutdown(Shutdown::Write)
        })
    }

    /// Passes one request on, and tells whether another may follow.
    fn forward(&self, client: &mut impl BufRead, engine: &mut impl Write) -> Result<bool> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(client.read_line(&mut head)? > 0, "the client has gone");
        }
        ensure!(self.is_open.load(SeqCst), "the run is over");
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(head.as_bytes())?;
        let header = |name: &str| {
            let header = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(header.value).ok()
        };
        let target = request.path.context("the request has no target")?;
        let path = target.split('?').next().unwrap_or_default();
        let length = header("content-length").unwrap_or("0");
        let mut body = client.take(length.parse()?);
        if ["containers", "networks", "volumes"]
            .iter()
            .any(|it| path.ends_with(&format!("/{it}/create")))
        {
            let labelled = self.label(serde_json::from_reader(body)?).to_string();
            let is_length = |line: &&str| line.to_lowercase().starts_with("content-length:");
            let head: Vec<&str> = head.trim_end().lines().filter(|line| !is_length(line)).collect();
            let (head, length) = (head.join("\r\n"), labelled.len());
            write!(engine, "{head}\r\nContent-Length: {length}\r\n\r\n{labelled}")?;
            return Ok(true);
        }
        let labelled =
            if path.ends_with("/build") { self.label_build(target)? } else { target.into() };
        engine.write_all(head.replacen(target, &labelled, 1).as_bytes())?;
        io::copy(&mut body, engine)?;
        if header("transfer-encoding").is_some() {
            forward_chunks(client, engine)?;
        }
        if header("upgrade").is_some() {
            return Ok(io::copy(client, engine).map(|_| false)?);
        }
        Ok(true)
    }

    fn label(&self, mut creation: Value) -> Value {
        creation["Labels"][LABEL] = json!(self.run);
        // The engine would make an image's volumes itself, with no label.
        let image = creation["Image"].as_str().and_then(|it| self.engine.inspect("image", it).ok());
        let volumes = image.as_ref().and_then(|image| image["Config"]["Volumes"].as_object());
        for path in volumes.into_iter().flat_map(|volumes| volumes.keys()) {
            if has_mount_at(&creation["HostConfig"], path) {
                continue;
            }
            let mounts = &mut creation["HostConfig"]["Mounts"];
            let options = json!({ "Labels": { LABEL: self.run } });
            let volume = json!({ "Type": "volume", "Target": path, "VolumeOptions": options });
            *mounts = mounts.as_array().into_iter().flatten().cloned().chain([volume]).collect();
        }
        creation
    }

    fn label_build(&self, target: &str) -> Result<String> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (given, others): (Vec<_>, Vec<_>) =
            query.split('&').partition(|it| it.starts_with("labels="));
        let given = given
            .first()
            .map(|it| it["labels=".len()..].replace('+', " "))
            .filter(|it| !it.is_empty());
        let given = given.as_deref().unwrap_or("{}");
        let mut labels: Value = serde_json::from_str(&percent_decode_str(given).decode_utf8()?)?;
        labels[LABEL] = json!(self.run);
        let labels = labels.to_string();
        Ok(format!(
            "{path}?labels={}&{}",
            utf8_percent_encode(&labels, NON_ALPHANUMERIC),
            others.join("&")
        ))
    }
}

fn has_mount_at(host_config: &Value, path: &str) -> bool {
    let list = |key: &str| host_config[key].as_array().into_iter().flatten();
    let mut binds = list("Binds").filter_map(Value::as_str);
    list("Mounts").any(|mount| mount["Target"] == path)
        || binds.any(|bind| bind.split(':').nth(1) == Some(path))
}

fn forward_chunks(client: &mut impl BufRead, engine: &mut impl Write) -> Result<()> {
    loop {
        let mut line = String::new();
        client.read_line(&mut line)?;
        let size = u64::from_str_radix(line.trim(), 16)?;
        engine.write_all(line.as_bytes())?;
        io::copy(&mut client.take(size + "\r\n".len() as u64), engine)?;
        if size == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::Log;

    fn through(requests: &str) -> String {
        let engine = Engine { socket: "/absent".into() };
        let labeller = Labeller { engine, run: "r".to_owned(), is_open: true.into() };
        let (mut client, mut engine) = (requests.as_bytes(), Vec::new());
        while let Ok(true) = labeller.forward(&mut client, &mut engine) {}
        String::from_utf8(engine).unwrap()
    }

    #[test]
    fn a_creation_gets_the_label_even_after_other_requests() {
        let upload =
            "PUT /archive HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n\r\n\r\n\r\n0\r\n\r\n";
        let create = |length_and_body: &str| {
            format!("{upload}POST /v1.41/networks/create HTTP/1.1\r\n{length_and_body}")
        };
        assert_eq!(
            through(&create("content-length: 20\r\n\r\n{\"Labels\":{\"a\":\"b\"}}")),
            create(
                "Content-Length: 47\r\n\r\n{\"Labels\":{\"a\":\"b\",\"dev.rightsize.parity\":\"r\"}}"
            )
        );
    }

    #[test]
    fn it_ends_only_once_the_engine_has_answered_a_side_that_died() {
        let directory = tempfile::tempdir().unwrap();
        let log = Log::create(&directory.path().join("log")).unwrap();
        let run = Run::new(&log, directory.path().to_owned()).unwrap();
        let engine = Engine { socket: run.path("engine.sock") };
        let listener = UnixListener::bind(&engine.socket).unwrap();
        let proxy = Proxy::start(&run, &engine).unwrap();
        let mut side = UnixStream::connect(run.path("docker.sock")).unwrap();
        side.write_all(b"POST /volumes/create HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}").unwrap();
        drop(side);
        let (mut request, _) = listener.accept().unwrap();
        assert!(io::read_to_string(&request).unwrap().contains(&run.id));

        let ending = thread::spawn(|| drop(proxy));
        thread::sleep(Duration::from_millis(200));
        assert!(!ending.is_finished());
        request.write_all(b"HTTP/1.1 201 Created\r\n\r\n").unwrap();
        drop(request);
        ending.join().unwrap();
    }

    #[test]
    fn a_mount_is_seen_in_either_of_its_forms() {
        let host_config = json!({ "Binds": ["data:/a:rw"], "Mounts": [{ "Target": "/b" }] });
        let found = ["/a", "/b", "/c"].map(|path| has_mount_at(&host_config, path));
        assert_eq!(found, [true, true, false]);
    }

    #[test]
    fn a_build_gets_the_label_beside_its_own() {
        let sent = through("POST /build?t=x&labels=%7B%22a%22%3A%22b%22%7D HTTP/1.1\r\n\r\n");
        assert_eq!(
            percent_decode_str(&sent).decode_utf8().unwrap(),
            "POST /build?labels={\"a\":\"b\",\"dev.rightsize.parity\":\"r\"}&t=x HTTP/1.1\r\n\r\n"
        );
    }
}
