//! The worker of `cargo xtask bench pods`, inside `tests/environment/with-kubernetes`. It answers
//! each line of its input, which names a job, with a line of numbers.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use rightsize::{Container, ContainerBuilder, block_on};

const BUSYBOX: &str = "busybox:1.36";

fn main() -> Result<()> {
    for job in io::stdin().lines() {
        // The last pod must be gone. The node also looks at its pods once a second, and no
        // contender may always arrive at the same point of that.
        thread::sleep(Duration::from_millis(fastrand::u64(3000..4000)));
        match job?.split_whitespace().collect::<Vec<_>>()[..] {
            ["rightsize"] => println!("{}", with_rightsize()?),
            ["kubectl"] => println!("{}", with_kubectl()?),
            ["crowd", count] => crowd(count.parse()?)?,
            _ => bail!("there is no such job"),
        }
    }
    Ok(())
}

fn server() -> ContainerBuilder {
    Container::builder(BUSYBOX).with_command(["httpd", "-f"])
}

fn with_rightsize() -> Result<f64> {
    let began = Instant::now();
    let _container = block_on(server().start())?;
    Ok(milliseconds(began))
}

fn with_kubectl() -> Result<f64> {
    let (name, began) = (format!("peer-{:012x}", fastrand::u64(..1 << 48)), Instant::now());
    kubectl(&format!("run {name} --image {BUSYBOX} --restart Never -- httpd -f"))?;
    kubectl(&format!("wait --for condition=Ready --timeout 2m pod/{name}"))?;
    let time = milliseconds(began);
    kubectl(&format!("delete pod {name} --force --grace-period 0"))?;
    Ok(time)
}

fn kubectl(words: &str) -> Result<()> {
    let kubeconfig = Path::new(&env::var("CLUSTER_DIR")?).join("admin.kubeconfig");
    let output =
        Command::new("kubectl").env("KUBECONFIG", kubeconfig).args(words.split(' ')).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Prints the milliseconds and the API calls per pod, for `count` that start at once, until they
/// listen and until they are removed.
fn crowd(count: u32) -> Result<()> {
    let (before, began) = (calls()?, Instant::now());
    let pods = block_on(try_join_all((0..count).map(|_| server().with_exposed_port(80).start())))?;
    let time = milliseconds(began);
    block_on(try_join_all(pods.iter().map(Container::stop)))?;
    println!("{} {}", time / f64::from(count), (calls()? - before) / f64::from(count));
    Ok(())
}

fn calls() -> Result<f64> {
    let log = fs::read_to_string(Path::new(&env::var("CLUSTER_DIR")?).join("audit.log"))?;
    Ok(log.lines().count() as f64)
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
