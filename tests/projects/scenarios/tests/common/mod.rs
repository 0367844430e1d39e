//! The shared fixtures of two test binaries, and the tests that both of them have.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::{env, process};

use rightsize::modules::{Database, Postgres, Redis};
use rightsize::{BoxError, Container, Network, Resource, Wait, containers};
use scenarios::{BUSYBOX, await_notes, crashing, cue, note, notes, script, shell};

/// The one thing that differs between the two binaries.
const BINARY: &str = env!("CARGO_CRATE_NAME");

/// A resource of the user's own: the id of the process that started it.
struct Ticket {
    is_adoptable: bool,
}

impl Resource for Ticket {
    type Handle = u32;

    async fn start(self) -> Result<u32, BoxError> {
        Ok(process::id())
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(self.is_adoptable.then(|| "ticket".to_owned()))
    }

    async fn save(starter: &u32) -> Result<String, BoxError> {
        Ok(starter.to_string())
    }

    async fn adopt(self, saved: &str) -> Result<u32, BoxError> {
        Ok(saved.parse()?)
    }
}

/// A resource of the user's own that starts a container, which dies, and adopts only its name.
struct Broker;

impl Resource for Broker {
    type Handle = String;

    async fn start(self) -> Result<String, BoxError> {
        let container = script("echo done; exit 3").start().await?;
        note("containers", container.name());
        container.wait_for_exit().await?;
        let name = container.name().to_owned();
        std::mem::forget(container);
        Ok(name)
    }

    fn identity(&self) -> Result<Option<String>, BoxError> {
        Ok(Some("broker".to_owned()))
    }

    async fn save(name: &String) -> Result<String, BoxError> {
        Ok(name.clone())
    }

    async fn adopt(self, saved: &str) -> Result<String, BoxError> {
        Ok(saved.to_owned())
    }
}

async fn write_page(web: Container) -> Result<(), BoxError> {
    note("containers", web.name());
    note("starters", process::id());
    if env::var_os("STALL").is_some() && notes("starters").len() == 1 {
        cue();
    }
    shell(&web, "echo seeded >/tmp/page").await.map(drop)
}

async fn migrate(pg: Postgres) -> Result<(), BoxError> {
    let migration = env::var("MIGRATION")?;
    note("migrations", &migration);
    psql(&pg, &pg.internal_url()?, &migration).await.map(drop)
}

async fn psql(pg: &Container, url: &str, sql: &str) -> Result<String, BoxError> {
    let output = pg.exec(["psql", "-Atq", "-d", url, "-c", sql]).await?;
    assert_eq!(output.exit_code(), 0, "{}", output.stderr());
    Ok(output.stdout().trim_end().to_owned())
}

/// Ends with the process in `/tmp/pid`, since nothing inside a container can kill its first.
const SERVE_PAGES: &str =
    "httpd -h /tmp; echo serving pages; sleep 3600 & echo $! >/tmp/pid; echo done; wait $!; exit";

containers! {
    #[shared]
    Net: Network = Network::new();

    #[shared]
    Web(net: &Net): Container = script(SERVE_PAGES)
        .with_network(net)
        .with_exposed_port(80)
        .waiting_for(Wait::for_listening_port())
        .seed(write_page);

    Visitor(net: &Net): Container = script("").with_network(net);

    #[shared]
    Cache(net: &Net): Redis = Redis::builder().with_network(net);

    #[shared]
    Pg(net: &Net): Postgres =
        Postgres::builder().with_network(net).seed(migrate).with_seed_key(env::var("MIGRATION")?);

    Db(pg: &Pg): Database = pg.fork();

    #[shared]
    RunTicket: u32 = Ticket { is_adoptable: true };
    #[shared]
    ProcessTicket: u32 = Ticket { is_adoptable: false };

    #[shared]
    DeadBroker: String = Broker;

    #[shared]
    Broken: Container = crashing().with_command(["sh", "-c", "echo I was $(hostname); exit 3"]);

    #[shared]
    Same: Container = script("");
    #[shared]
    Twin: Container = script("");
    #[shared]
    ByImage: Container =
        script("").with_image(if BINARY == "sharing_first" { BUSYBOX } else { "redis:7-alpine" });
    #[shared]
    ByArguments: Container = script(&format!("echo {BINARY}"));
    #[shared]
    ByEnvironment: Container = script("").with_env("BINARY", BINARY);
    #[shared]
    ByFiles: Container = script("").with_copy_content(BINARY, "/binary");
    #[shared]
    ByDependency(_: &ByFiles): Container = script("");
}

fn request(server: &Container, port: u16, request: &str) -> Result<String, BoxError> {
    let mut stream = TcpStream::connect((server.host(), server.mapped_port(port)?))?;
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response)
}

/// Its port, its output and `exec` all work, and it was seeded before anyone got it.
async fn browse(web: &Web) -> Result<(), BoxError> {
    note("webs", format!("{} {}", web.name(), web.mapped_port(80)?));
    note("processes", process::id());
    assert!(request(web, 80, "GET /page HTTP/1.0\r\n\r\n")?.ends_with("seeded\n"));
    assert!(web.logs().await?.contains("serving pages"));
    assert_eq!(shell(web, "cat /tmp/page").await?, "seeded");
    Ok(())
}

seq_macro::seq!(N in 0..3 {
    #[rightsize::test]
    async fn browses_~N(web: &Web) -> Result<(), BoxError> {
        browse(web).await
    }

    #[rightsize::test]
    fn needs_the_broken_one_~N(_: &Broken) {}
});

/// Runs before the `browses_` tests, by its name.
#[rightsize::test]
async fn awaits_its_cue(net: &Net, web: &Web) -> Result<(), BoxError> {
    note("networks", net.name());
    note("ready", process::id());
    cue();
    browse(web).await
}

/// Runs before the `browses_` tests, by its name.
#[rightsize::test]
async fn assassinates(web: &Web) -> Result<(), BoxError> {
    // The container may end before the command does.
    let _ = web.exec(["sh", "-c", "kill -9 $(cat /tmp/pid)"]).await;
    web.wait_for_exit().await?;
    Ok(())
}

#[rightsize::test]
fn needs_the_dead_broker(_: &DeadBroker) {}

/// Has no fixture, and runs between the `awaits_` and the `browses_` tests, by its name.
#[test]
fn between() {
    note("gap", "open");
    await_notes("gap", 2);
}

#[rightsize::test]
async fn cannot_disturb(web: &Web) {
    for outcome in [web.stop().await, web.pause().await, web.restart().await] {
        assert!(matches!(outcome, Err(rightsize::Error::Shared { .. })), "{outcome:?}");
    }
    browse(web).await.unwrap();
}

#[rightsize::test]
async fn joins_the_network(net: &Net, web: &Web, visitor: &Visitor) -> Result<(), BoxError> {
    note("networks", net.name());
    let fetch = format!("wget -qO- http://{}/page", web.internal_addr(80)?);
    assert_eq!(shell(visitor, &fetch).await?, "seeded");
    Ok(())
}

#[rightsize::test]
fn counts_in_redis(cache: &Cache) -> Result<(), BoxError> {
    note("caches", cache.url());
    note("counts", request(cache, 6379, "INCR count\r\nQUIT\r\n")?.lines().next().unwrap());
    Ok(())
}

#[rightsize::test]
fn shows_tickets(of_run: &RunTicket, of_process: &ProcessTicket) {
    note("tickets", **of_run);
    assert_eq!(**of_process, process::id());
}

#[rightsize::test]
fn compares(
    same: &Same,
    twin: &Twin,
    image: &ByImage,
    arguments: &ByArguments,
    environment: &ByEnvironment,
    files: &ByFiles,
    dependency: &ByDependency,
) {
    note("same", same.name());
    note("twin", twin.name());
    note("image", image.name());
    note("arguments", arguments.name());
    note("environment", environment.name());
    note("files", files.name());
    note("dependency", dependency.name());
}

seq_macro::seq!(N in 10..28 {
    #[rightsize::test]
    async fn forks_~N(pg: &Pg, db: &Db) -> Result<(), BoxError> {
        note("containers", pg.name());
        note("databases", db.name());
        let sql = "insert into orders default values; select orders from orders";
        note("rows", psql(pg, &db.internal_url()?, sql).await?.replace('\n', " "));
        Ok(())
    }
});
