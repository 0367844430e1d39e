//! `rightsize::start`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rightsize::{Result, containers, start};

use super::{Journal, NoteOnDrop, Stoppable, Value};

static STARTS: AtomicU32 = AtomicU32::new(0);

containers! {
    Log: Journal = async { Journal::default() };
    Server(log: &Log): Stoppable = Stoppable(Journal::clone(log), "server");
    Db(log: &Log, _: &Server): Stoppable = Stoppable(Journal::clone(log), "db");
    App(log: &Log, _: &Db): NoteOnDrop = async { log.on_drop("app") };
    Broken(_: &Db): u32 = async { "none".parse()? };
    Bailing: u32 = async {
        anyhow::ensure!(async { "1".parse::<u32>() }.await? == 1, "unseen");
        match "none".parse() {
            Ok(number) => number,
            Err(_) => anyhow::bail!("it gives up"),
        }
    };
    Unsure: () = async { anyhow::ensure!(false, "it is not so") };

    #[shared]
    Once: u32 = Value(STARTS.fetch_add(1, Relaxed));
}

#[tokio::test]
async fn each_goes_with_the_last_clone_that_needs_it() -> Result<()> {
    let (log, app, server) = start::<(Log, App, Server)>().await?;
    let clone = app.clone();
    drop(app);
    assert_eq!(log.read(), "");
    drop(clone);
    assert_eq!(log.read(), "app db");
    drop(server);
    assert_eq!(log.read(), "app db server");
    Ok(())
}

#[test]
fn a_dependency_outlasts_its_own_last_clone() -> Result<()> {
    let (log, db, app) = rightsize::block_on(start::<(Log, Db, App)>())?;
    drop(db);
    assert_eq!(log.read(), "");
    drop(app);
    assert_eq!(log.read(), "app db server");
    Ok(())
}

#[rightsize::test]
async fn each_call_has_its_own_but_for_the_shared_ones(log: &Log, once: &Once) -> Result<()> {
    log.note("the test's");
    assert_eq!(start::<Log>().await?.read(), "");
    assert_eq!(*start::<(Once,)>().await?.0, **once);
    assert_eq!(STARTS.load(Relaxed), 1);
    Ok(())
}

#[test]
fn a_value_has_a_runtime_to_be_dropped_in() -> Result<()> {
    struct Spawner(Journal);

    impl Drop for Spawner {
        fn drop(&mut self) {
            tokio::spawn(async {});
            self.0.note("spawned");
        }
    }

    containers! {
        Client(log: &Log): Spawner = async { Spawner(Journal::clone(log)) };
    }

    let (log, _) = rightsize::block_on(start::<(Log, Client)>())?;
    assert_eq!(log.read(), "spawned");
    Ok(())
}

#[tokio::test]
async fn a_failure_names_its_fixture() {
    let error = start::<(App, Broken)>().await.err().unwrap().to_string();
    assert_eq!(error, "fixture `Broken` failed to start: invalid digit found in string");
    assert!(start::<Bailing>().await.err().unwrap().to_string().ends_with(": it gives up"));
    assert!(start::<Unsure>().await.err().unwrap().to_string().ends_with(": it is not so"));
}
