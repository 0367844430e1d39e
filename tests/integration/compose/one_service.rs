//! `with_compose_service`.

use anyhow::Result;
use rightsize::modules::Postgres;
use rightsize::{ContainerBuilder, Plain, capabilities};
use tokio_postgres::NoTls;

use super::Project;
use crate::support::{assert_mentions, sh, unique};

#[tokio::test]
async fn a_files_postgres_starts_warm_and_has_forks() -> Result<()> {
    let project = Project::new(
        r#"
services:
  db:
    image: postgres:15-alpine
    command: postgres -c work_mem=7MB
    environment: { POSTGRES_USER: shop, POSTGRES_PASSWORD: secret, POSTGRES_DB: orders, RUN: $RUN }
    volumes: [data:/var/lib/postgresql/data, ./init:/docker-entrypoint-initdb.d:ro]
    ports: ["5432:5432"]
    network_mode: host
    depends_on: [absent]
    healthcheck: { test: "false" }
    profiles: [data]
volumes: { data: { external: true } }
"#,
    );
    let project = project.with("init/1.sql", "create table t as select 'seeded' word");
    let project = project.with(".env", &format!("RUN={}", unique("run")));
    let mut clusters = Vec::new();
    for _ in 0..2 {
        let server = Postgres::builder().with_compose_service(project.path(), "db").start().await?;
        let fork = server.fork().start().await?;
        let (client, connection) = tokio_postgres::connect(&fork.url(), NoTls).await?;
        tokio::spawn(connection);
        let facts = "select concat_ws(' ', word, current_setting('work_mem')), system_identifier from t, pg_control_system()";
        let row = client.query_one(facts, &[]).await?;
        assert_eq!(row.get::<_, &str>(0), "seeded 7MB");
        assert!(server.url().starts_with("postgres://shop:secret@"));
        clusters.push(row.get::<_, i64>(1));
    }
    assert_eq!(clusters[0] == clusters[1], capabilities().await?.changes);
    Ok(())
}

#[tokio::test]
async fn the_builders_own_settings_win_and_a_mistake_fails_the_start() -> Result<()> {
    let project =
        Project::new("\nservices: { app: { <<: *idle, environment: [A=file, B=file, C=file] } }");
    let builder = ContainerBuilder::<Plain>::default().with_env("A", "before");
    let app = builder.clone().with_compose_service(project.path(), "app").with_env("B", "after");
    assert_eq!(sh(&app.start().await?, "echo $A $B $C").await?, "before after file");
    let mistaken = builder.with_compose_service(project.path(), "web");
    assert_mentions(mistaken.start().await.unwrap_err(), ["no service `web`"]);
    Ok(())
}
