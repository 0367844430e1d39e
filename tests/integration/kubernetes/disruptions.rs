//! An API server that throttles, and connections that drop. A proxy before the real one does both.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{env, fs};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::sync::Notify;

use super::cluster::Namespace;
use super::process::{Program, tell};
use super::*;
use crate::support::shell;

const THROTTLED: &[u8] =
    b"HTTP/1.1 429 Too Many Requests\r\nretry-after: 1\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

struct Proxy {
    kubeconfig: tempfile::NamedTempFile,
    arrivals: Arc<Mutex<Vec<Instant>>>,
    cut: Arc<Notify>,
    _upstream: tokio::process::Child,
}

impl Proxy {
    /// It turns this many connections away first.
    async fn start(refusals: usize) -> Outcome<Self> {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["proxy", "--port=0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut upstream = kubectl.kill_on_drop(true).spawn()?;
        let greeting =
            BufReader::new(upstream.stdout.as_mut().unwrap()).lines().next_line().await?;
        let address = greeting.unwrap().rsplit(' ').next().unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let kubeconfig = tempfile::NamedTempFile::new()?;
        let (real, ours) =
            ("https://10.250.0.1:6443", format!("http://{}", listener.local_addr()?));
        fs::write(&kubeconfig, fs::read_to_string(env::var("KUBECONFIG")?)?.replace(real, &ours))?;
        let proxy =
            Self { kubeconfig, arrivals: Arc::default(), cut: Arc::default(), _upstream: upstream };
        let (arrivals, cut) = (Arc::clone(&proxy.arrivals), Arc::clone(&proxy.cut));
        tokio::spawn(async move {
            for count in 0.. {
                let (client, _) = listener.accept().await.unwrap();
                arrivals.lock().unwrap().push(Instant::now());
                match count < refusals {
                    true => tokio::spawn(refuse(client)),
                    false => tokio::spawn(pass_on(client, address.clone(), Arc::clone(&cut))),
                };
            }
        });
        Ok(proxy)
    }
}

async fn refuse(mut client: TcpStream) -> Outcome {
    let mut head = BufReader::new(&mut client).lines();
    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    Ok(client.write_all(THROTTLED).await?)
}

async fn pass_on(mut client: TcpStream, address: String, cut: Arc<Notify>) -> Outcome {
    let mut server = TcpStream::connect(address).await?;
    tokio::select! { _ = copy_bidirectional(&mut client, &mut server) => {}, () = cut.notified() => {} }
    Ok(())
}

#[test]
#[ignore = "it needs the test cluster"]
fn throttling_is_waited_out_and_dropped_streams_are_resumed() -> Outcome {
    let Some(program) = Program::of(async {
        let script = "for n in 1 2 3; do printf \"$n\\n$n\"; until [ -e /$n ]; do sleep 0.1; done; done; exit 9";
        let container = shell(script).start().await?;
        tell(container.name());
        let follow = async {
            let mut stream = container.follow_output().await?;
            while let Some(line) = stream.next_line().await? {
                tell(line);
            }
            Ok(())
        };
        tell(tokio::try_join!(container.wait_for_exit(), follow)?.0);
        Ok(())
    }) else {
        return Ok(());
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let proxy = runtime.block_on(Proxy::start(2))?;
    let mut watcher = program.env("KUBECONFIG", proxy.kubeconfig.path()).spawn();
    let pod = watcher.hear();
    for (step, line) in [(1, "1"), (2, "12"), (3, "23")] {
        assert_eq!(watcher.hear(), line);
        proxy.cut.notify_waiters();
        // The last one ends the container, which may end this too.
        let _ = Namespace::usual().attempt(["exec", &pod, "--", "touch", &format!("/{step}")]);
    }
    assert_eq!([watcher.hear(), watcher.hear()], ["3", "9"]);
    watcher.finish();
    let arrivals = proxy.arrivals.lock().unwrap();
    assert!(arrivals[2] - arrivals[0] >= Duration::from_secs(2), "`retry-after` was not honoured");
    Ok(())
}
