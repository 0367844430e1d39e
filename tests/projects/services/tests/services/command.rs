//! `rightsize run` with the optional modules.

use std::process::Command;

use anyhow::Result;

#[test]
fn each_module_sets_its_variables_and_takes_a_port() -> Result<()> {
    let modules = [
        ("mariadb", "DATABASE_URL=mysql://"),
        ("mongodb", "MONGODB_URI=mongodb://"),
        ("valkey", "REDIS_URL=redis://"),
        ("memcached", "MEMCACHED_URL=memcache://"),
        ("rabbitmq", "AMQP_URL=amqp://"),
        ("nats", "NATS_URL=nats://"),
        ("minio", "AWS_ENDPOINT_URL=http://"),
    ];
    // Below those that rightsize and the system choose.
    let ports = fastrand::u16(13_000..19_000)..;
    let mut run = Command::new(env!("CARGO_BIN_EXE_rightsize-cli"));
    run.arg("run");
    for ((module, _), port) in modules.iter().zip(ports.clone()) {
        run.args([format!("--{module}"), format!("--port={module}={port}")]);
    }
    let output = run.args(["--", "env"]).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let variables = String::from_utf8(output.stdout)?;
    for ((module, start), port) in modules.iter().zip(ports) {
        let is_it = |line: &str| line.starts_with(start) && line.contains(&format!(":{port}"));
        assert!(variables.lines().any(is_it), "{module}");
    }
    assert!(variables.contains("AWS_SECRET_ACCESS_KEY=minioadmin"));
    Ok(())
}
