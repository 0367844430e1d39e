//! Whose a reused container is. Each test has a cache of its own, and runs [`one_run`] as its runs.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use rightsize::modules::Postgres;
use rightsize::{BoxError, Container, ContainerBuilder};
use tempfile::TempDir;

use crate::modules::sql;
use crate::support::{assert_mentions, backend, free_port, not_applicable, shell, unique};

pub(crate) fn web(id: &str) -> ContainerBuilder {
    shell("httpd -f -h /www").with_env("ID", id).with_exposed_port(80).with_reuse()
}

#[rightsize::test]
#[ignore = "the other tests run it"]
async fn one_run() -> Result<(), BoxError> {
    let id = env::var("ID")?;
    let (name, port, found) = if env::var("FORK").is_ok() {
        let postgres = Postgres::builder().with_env("ID", id).with_reuse().start().await?;
        // Nobody drops a shared one either.
        std::mem::forget(postgres.fork().start().await?);
        let open =
            "select count(*) from pg_database where datname like 'rz_fork_%' and datallowconn";
        (postgres.name().to_owned(), postgres.mapped_port(5432)?, sql(&postgres.url(), open).await?)
    } else {
        let mut builder = web(&id);
        if let Ok(folder) = env::var("COPY") {
            builder = builder.with_copy_file(folder, "/seed");
        }
        if let Ok(port) = env::var("PORT") {
            builder = builder.with_fixed_port(port.parse()?, 80);
        }
        if let Ok(value) = env::var("LATE") {
            builder = builder.with_mapped_ports(move |it, _| it.with_env("LATE", &value));
        }
        if let Ok(text) = env::var("SEED") {
            let seed =
                |web: Container| async move { Ok(web.copy_content_to(text, "/seed").await?) };
            builder = builder.seed(seed).with_seed_key("v1");
        }
        let web = builder.start().await?;
        let seed =
            web.exec(["sh", "-c", "cat /seed /seed/*; printf %s $LATE"]).await?.stdout().to_owned();
        (web.name().to_owned(), web.mapped_port(80)?, seed)
    };
    println!("\nreused: {name} {port} {found}");
    Ok(())
}

#[derive(Debug, PartialEq)]
pub(crate) struct Reused {
    pub(crate) name: String,
    pub(crate) port: u16,
    /// What its seed has left, or how many forks it has.
    found: String,
}

/// Dropping it removes the containers that its runs have left for reuse.
pub(crate) struct Cache {
    directory: TempDir,
    pub(crate) id: String,
}

impl Cache {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), id: unique("reuse") }
    }

    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    fn output(&self, variables: &[(&str, &str)]) -> Output {
        let mut run = Command::new(env::current_exe().unwrap());
        run.args(["reuse::one_run", "--exact", "--ignored", "--nocapture"]);
        run.env("RIGHTSIZE_CACHE_DIR", self.path()).env("RIGHTSIZE_RUN", "process");
        run.env("RIGHTSIZE_REUSE", "true").env("ID", &self.id).envs(variables.iter().copied());
        run.output().unwrap()
    }

    pub(crate) fn run(&self, variables: &[(&str, &str)]) -> Reused {
        let output = self.output(variables);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let stdout = String::from_utf8(output.stdout).unwrap();
        let line = stdout.lines().find_map(|line| line.strip_prefix("reused: ")).unwrap();
        let [name, port, found] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        Reused { name: name.to_owned(), port: port.parse().unwrap(), found: found.to_owned() }
    }

    /// The command, with this cache.
    pub(crate) fn rightsize(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rightsize-cli"));
        command.args(arguments).env("RIGHTSIZE_CACHE_DIR", self.path());
        command
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let records = fs::read_dir(self.path().join("reuse")).into_iter().flatten().flatten();
        let backend = |record: fs::DirEntry| {
            let record: serde_json::Value =
                serde_json::from_slice(&fs::read(record.path()).ok()?).ok()?;
            record["backend"].as_str().map(str::to_owned)
        };
        for backend in records.filter_map(backend).collect::<std::collections::BTreeSet<_>>() {
            let mut prune = self.rightsize(&["prune", "--reused", "--keep-images"]);
            let _ = prune.env("RIGHTSIZE_BACKEND", backend).output();
        }
    }
}

#[test]
fn each_backend_has_its_own_record_of_one_definition() {
    if backend() != "native" || !crate::engines::can_build() {
        return not_applicable("it needs the native backend beside Docker");
    }
    let cache = Cache::new();
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("file"), "copied").unwrap();
    let copy = ("COPY", folder.path().to_str().unwrap());
    let on_both =
        || ["native", "docker"].map(|name| cache.run(&[("RIGHTSIZE_BACKEND", name), copy]));
    let first = on_both();
    assert_ne!(first[0].port, first[1].port);
    assert_eq!(first[0].found, "copied");
    assert_eq!(on_both(), first);
}

#[test]
fn two_projects_with_one_seed_key_each_have_their_own_container() {
    let cache = Cache::new();
    let in_both =
        || ["one", "other"].map(|it| cache.run(&[("CARGO_MANIFEST_DIR", it), ("SEED", it)]));
    let first = in_both();
    assert_eq!([&first[0].found, &first[1].found], ["one", "other"]);
    assert_eq!(in_both(), first);
}

#[test]
fn the_forks_of_ended_runs_do_not_pile_up_on_a_reused_server() {
    let cache = Cache::new();
    // The last run's may still be on its way out.
    let counts = [(); 5].map(|()| cache.run(&[("FORK", "1")]).found);
    assert!(counts.iter().all(|count| count == "1" || count == "2"), "{counts:?}");
}

#[test]
fn a_container_is_replaced_when_what_it_got_with_its_ports_has_changed() {
    let cache = Cache::new();
    let [first, same, changed] = ["a", "a", "b"].map(|value| cache.run(&[("LATE", value)]));
    assert_eq!((&first, &*changed.found), (&same, "b"));
}

#[test]
fn a_fixed_port_that_an_earlier_definition_holds_is_traced_to_its_container() {
    let (cache, port) = (Cache::new(), free_port(8_500..9_000).to_string());
    let (old, changed) = (cache.run(&[("PORT", &port)]), [("PORT", &*port), ("ID", "changed")]);
    let complaint = String::from_utf8(cache.output(&changed).stderr).unwrap();
    assert_mentions(complaint, [&*old.name, "`rightsize prune --reused`"]);

    assert!(
        cache.rightsize(&["prune", "--reused", "--keep-images"]).output().unwrap().status.success()
    );
    assert_eq!(cache.run(&changed).port, old.port);
}
