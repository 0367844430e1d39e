//! Dependencies, readiness, restarts and failures.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use rightsize::{Error, Wait};
use tokio::sync::watch;

use super::Project;
use crate::support::{assert_mentions, sh};

#[tokio::test]
async fn a_service_starts_once_its_dependencies_are_healthy_or_done() -> Result<()> {
    let project = Project::new(
        r#"
services:
  db:
    image: postgres:15-alpine
    environment: { POSTGRES_PASSWORD: secret }
    volumes: [data:/var/lib/postgresql/data, ./init.sql:/docker-entrypoint-initdb.d/init.sql]
    # It passes all the while that the script runs, on a server that no other service can reach.
    healthcheck: { test: pg_isready -U postgres, interval: 1m }
  migrate: &job
    image: postgres:15-alpine
    command: psql -h db -U postgres -Atc "insert into t values (1)"
    environment: { PGPASSWORD: secret }
    depends_on: { db: { condition: service_healthy } }
  report:
    <<: *job
    command: psql -h db -U postgres -Atc "select count(*) from t"
    depends_on: { migrate: { condition: service_completed_successfully } }
volumes: { data: }
"#,
    );
    let project = project.with("init.sql", "select pg_sleep(1); create table t (n int)");
    let stack = project.builder().start().await?;
    let report = stack.service("report")?;
    assert_eq!((report.wait_for_exit().await?, &*report.logs().await?), (0, "1\n"));
    Ok(())
}

/// None of them could become healthy if it were started after another had.
#[tokio::test]
async fn services_start_at_once_where_they_can() -> Result<()> {
    let project = Project::new(
        r#"
services:
  one: { <<: *web, healthcheck: { test: wget -qO- other && wget -qO- later } }
  other: { <<: *web, healthcheck: { test: [CMD, wget, -qO-, one] } }
  later: { <<: *web, depends_on: [one] }
"#,
    );
    assert_eq!(project.builder().start().await?.services().count(), 3);
    Ok(())
}

#[tokio::test]
async fn a_service_is_ready_once_its_ports_listen_or_its_own_wait_passes() -> Result<()> {
    let project = Project::new(
        r#"
services:
  slow: { <<: *idle, command: sh -c 'sleep 1; httpd -f -h /www', ports: [80] }
  debugged: { <<: *web, ports: [80, 9229] }
  moved: { <<: *web, command: httpd -f -p 7000, healthcheck: { test: "true", interval: 1h } }
  worker: { <<: *idle, expose: [80], healthcheck: { test: "true", interval: 1s } }
"#,
    );
    let builder =
        project.builder().with_service("debugged", |it| it.waiting_for(Wait::for_http("/")));
    let builder =
        builder.with_service("moved", |it| it.with_startup_timeout(Duration::from_secs(120)));
    assert_eq!(sh(builder.start().await?.service("slow")?, "wget -qO- 127.0.0.1").await?, "hello");
    Ok(())
}

#[tokio::test]
async fn restart_retries_a_service_that_exits_before_it_is_ready() -> Result<()> {
    let project = Project::new(
        r#"
services:
  app:
    <<: *idle
    command: sh -c 'echo >>/runs; [ $$(wc -l </runs) = 3 ] || exit $CODE; httpd -f'
    ports: [80]
    restart: ${RESTART}
"#,
    );
    // A service that publishes a port is no job, whatever its exit code.
    for (policy, code, comes_up) in [
        ("unless-stopped", "0", true),
        ("on-failure:2", "1", true),
        ("on-failure:1", "1", false),
        ("no", "0", false),
    ] {
        let builder =
            project.builder().with_variable("RESTART", policy).with_variable("CODE", code);
        let outcome = builder.start().await;
        assert_eq!(outcome.is_ok(), comes_up, "{policy}: {outcome:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_failure_names_its_service_and_removes_the_others() -> Result<()> {
    let project = Project::new(
        r#"
services:
  db: *web
  migrate: { <<: *idle, command: sh -c 'echo no such table; exit 3', depends_on: { db: { condition: service_healthy } } }
  app: { <<: *idle, depends_on: { migrate: { condition: service_completed_successfully } } }
"#,
    );
    let (sender, seen) = mpsc::channel();
    let note = async move |container| Ok(sender.send(container)?);
    let builder = (project.builder().with_service("db", |it| it.seed(note.clone())))
        .with_service("app", |it| it.seed(note));
    let error = builder.start().await.unwrap_err();
    assert!(
        matches!(&error, Error::Service { cause, .. } if matches!(**cause, Error::Exited { .. }))
    );
    assert_mentions(error, ["service `migrate`", "compose.yaml:5", "code 3", "no such table"]);
    let [db] = &Vec::from_iter(seen.try_iter())[..] else {
        panic!("only `db` should have started")
    };
    assert!(!db.is_running().await?);
    Ok(())
}

#[tokio::test]
async fn a_check_that_never_passes_shows_what_it_said() {
    let project = Project::new(
        "
services:
  db: { <<: *web, healthcheck: { test: echo still recovering; exit 1 } }
",
    );
    let limit = Duration::from_secs(3);
    let error =
        project.builder().with_service("db", |it| it.with_startup_timeout(limit)).start().await;
    assert_mentions(error.unwrap_err(), ["service `db`", "its health check", "still recovering"]);
}

#[tokio::test]
async fn a_service_that_dies_while_the_rest_come_up_fails_the_start() {
    let project = Project::new(
        r#"
services:
  early: { <<: *idle, command: "sh -c 'httpd; until [ -e /tmp/end ]; do sleep 0.1; done; echo gave up; exit 4'", ports: [80] }
  late: { <<: *idle, depends_on: { early: { condition: service_healthy } } }
"#,
    );
    let (sender, early) = watch::channel(None);
    let note = async move |container| Ok(sender.send(Some(container))?);
    let builder = project.builder().with_service("early", |it| it.seed(note));
    let builder = builder.with_service("late", |it| {
        it.seed(async move |_| {
            let early = early.borrow().clone().unwrap();
            early.copy_content_to("", "/tmp/end").await?;
            Ok(early.wait_for_exit().await.map(drop)?)
        })
    });
    assert_mentions(builder.start().await.unwrap_err(), ["service `early`", "code 4", "gave up"]);
}

#[tokio::test]
async fn nothing_starts_until_every_image_is_there() {
    let project = Project::new(
        "
services:
  db: *web
  app: { image: absent:1, pull_policy: never, depends_on: [db] }
",
    );
    let (sender, seen) = mpsc::channel();
    let builder =
        project.builder().with_service("db", |it| it.seed(async move |_| Ok(sender.send(())?)));
    assert_mentions(builder.start().await.unwrap_err(), ["service `app`", "absent:1"]);
    assert_eq!(seen.try_iter().count(), 0);
}
