//! Each expected value is what Docker Compose 5.5 prints for the same files.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::{Project, Selection, Sources};

/// The project of a folder with these files, or the error. The folder is `/project` in both.
fn read(files: &[(&str, &str)]) -> Result<Json, String> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join("project").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let variables = [("SET", "value"), ("EMPTY", ""), ("SECRET", "hunter2")]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let sources = Sources {
        paths: vec![root.path().join("project")],
        profiles: Vec::new(),
        variables: variables.into(),
    };
    let without_root = |text: String| text.replace(root.path().to_str().unwrap(), "");
    match Project::read(&sources, Selection::Enabled).and_then(|project| project.to_json()) {
        Ok(json) => Ok(without_root(json.to_string()).parse().unwrap()),
        Err(error) => Err(without_root(error.to_string())),
    }
}

/// What becomes of one key of a service.
fn setting(key: &str, yaml: &str) -> Result<Json, String> {
    let file = format!("services:\n  app:\n    image: app\n    {key}: {yaml}\n");
    Ok(read(&[("compose.yaml", &file), ("other.yaml", "")])?["services"]["app"][key].take())
}

fn variable(yaml: &str) -> Result<Json, String> {
    Ok(setting("environment", &format!("\n      V: {yaml}"))?["V"].take())
}

fn from_env_file(text: &str) -> Result<Json, String> {
    let files = [
        ("compose.yaml", "services: { app: { image: app, env_file: app.env } }"),
        ("app.env", text),
    ];
    Ok(read(&files)?["services"]["app"]["environment"]["K"].take())
}

#[track_caller]
fn assert_refused(outcome: Result<Json, String>, facts: &[&str]) {
    let error = outcome.unwrap_err();
    facts
        .iter()
        .for_each(|fact| assert!(error.contains(fact), "`{fact}` is missing from: {error}"));
    assert!(error.contains("\nhint: ") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_value_without_quotes_is_a_number_or_a_date_where_it_can_be() {
    for (written, value) in [
        ("yes", "yes"),
        ("22:22", "22:22"),
        ("True", "true"),
        ("0755", "493"),
        ("089", "89"),
        ("0x1F", "31"),
        ("1_000", "1000"),
        ("1e3", "1000"),
        ("1.10", "1.1"),
        ("'1.10'", "1.10"),
        ("!!str 1.10", "1.10"),
        ("100000000.0", "1e+08"),
        ("0.00001", "1e-05"),
        ("2001-01-01", "2001-01-01 00:00:00 +0000 UTC"),
        ("2001-13-01", "2001-13-01"),
        ("2001-1-1t1:2:3.50+02:00", "2001-01-01 01:02:03.5 +0200 +0200"),
    ] {
        assert_eq!(variable(written), Ok(json!(value)), "{written}");
    }
    assert_eq!(
        setting("environment", "{ SET: , UNSET_HERE: ~ }"),
        Ok(json!({ "SET": "value", "UNSET_HERE": null }))
    );
}

#[test]
fn variables_have_defaults_alternatives_and_messages() {
    for (written, value) in [
        ("$SET-${SET}", "value-value"),
        ("$$ a$ $1 $(x)", "$$ a$$ $$1 $$(x)"),
        ("a${UNSET_HERE}", "a"),
        ("${EMPTY:-x}${EMPTY-y}", "x"),
        ("${SET:+x}${EMPTY:+y}${EMPTY+z}", "xz"),
        ("${UNSET_HERE:-${EMPTY:-z}}", "z"),
        ("${SET:-${UNSET_HERE:?unused}}", "value"),
        ("${EMPTY:-{a}}b}", "{a}b}"),
        ("$COMPOSE_PROJECT_NAME", "project"),
    ] {
        assert_eq!(variable(written), Ok(json!(value)), "{written}");
    }
    for written in ["${SET", "${}", "${SECRET/a/b}"] {
        assert_refused(variable(written), &["compose.yaml:5: `services.app.environment.V`", "$$"]);
    }
    assert_refused(variable("${EMPTY:?give it $SECRET}"), &["`EMPTY`: give it"]);
}

#[test]
fn an_env_file_has_quotes_comments_and_variables() {
    for (text, value) in [
        ("export K = v", "v"),
        ("K: v", "v"),
        ("K=v # c", "v"),
        ("K=v#c", "v#c"),
        ("K= # c", "# c"),
        ("K=1\nK=2", "2"),
        ("\u{feff}# c\r\n\r\nK=v\r\n", "v"),
        ("# c\rK=v\rL=w\r", "v"),
        ("K='a\r\nb'\r\n", "a\nb"),
        (r#"K="a\n$SET\$""#, "a\nvalue$$"),
        (r"K='a\n$SET'", r"a\n$$SET"),
        (r"K=a\n$SET", r"a\nvalue"),
        ("K='a\nb'", "a\nb"),
        ("A=1\nSET=2\nK=$A$SET", "1value"),
    ] {
        assert_eq!(from_env_file(text), Ok(json!(value)), "{text}");
    }
    assert_refused(from_env_file("A='a\nb'\nK=\"hunter2"), &["app.env:3:", "never closed"]);
    assert_refused(from_env_file("\nmy hunter2"), &["app.env:2:", "NAME=value"]);
}

#[test]
fn short_forms_become_long_ones() {
    let port = |published: &str, target| json!({ "mode": "ingress", "protocol": "tcp", "published": published, "target": target });
    for (key, written, value) in [
        ("ports", "[22:22]", json!([port("22", 22)])),
        ("ports", "[8000-8001:80-81]", json!([port("8000", 80), port("8001", 81)])),
        ("ports", "[8000-8002:80]", json!([port("8000-8002", 80)])),
        (
            "ports",
            "['[::1]::53/UDP']",
            json!([{ "mode": "ingress", "protocol": "udp", "host_ip": "::1", "target": 53 }]),
        ),
        (
            "volumes",
            "[./a/../b:/c/:ro]",
            json!([{ "type": "bind", "source": "/project/b", "target": "/c", "read_only": true, "bind": {} }]),
        ),
        ("volumes", "[/data]", json!([{ "type": "volume", "target": "/data", "volume": {} }])),
        ("command", r#"a "b c" d\ e '\n' f#g """#, json!(["a", "b c", "d e", r"\n", "f#g", ""])),
        (
            "healthcheck",
            "{ test: a | b, interval: 90s, timeout: 0.5s }",
            json!({ "test": ["CMD-SHELL", "a | b"], "interval": "1m30s", "timeout": "500ms" }),
        ),
        ("stop_grace_period", "1w1.5s", json!("168h0m1.5s")),
        ("mem_limit", "1.5Gb", json!("1610612736")),
        ("extra_hosts", "{ b: '[::1]', a: 192.0.2.1 }", json!(["a=192.0.2.1", "b=::1"])),
        ("build", "app", json!({ "context": "/project/app", "dockerfile": "Dockerfile" })),
    ] {
        assert_eq!(setting(key, written), Ok(value), "{key}: {written}");
    }
}

#[test]
fn a_mistake_has_its_file_line_and_key_and_no_value_of_a_variable() {
    for (key, written, fact) in [
        ("ports", "[8000:80-82]", "no mapping of ports"),
        ("ports", "[$SECRET]", "`$SECRET`"),
        ("ports", "", "is empty"),
        ("stop_grace_period", "'10'", "a duration"),
        ("stop_grace_period", "1m 30s", "a duration"),
        ("mem_limit", "$SECRET", "a size"),
        ("shm_size", "$EMPTY", "set the variable"),
        ("user", "1000", "quotes"),
        ("Port", "[80]", "write `ports`"),
        ("command", "echo $SECRET > file", "no shell"),
        ("command", "echo '$SECRET", "never closed"),
        ("env_file", "$SECRET.env", "`$SECRET.env`"),
        ("depends_on", "[$SECRET]", "no service"),
        ("networks", "[$SECRET]", "declare it"),
        ("volumes", "['$SECRET:/a']", "declare it"),
        ("volumes", "['$EMPTY:/a']", "no mount"),
        ("extends", "{ file: other.yaml, service: $SECRET }", "not in that file"),
    ] {
        assert_refused(
            setting(key, written),
            &[&format!("/project/compose.yaml:4: `services.app.{key}"), fact],
        );
    }
    assert_refused(setting("image", "again"), &["compose.yaml:4:", "twice, first in line 3"]);
    assert_refused(setting("labels", "\n\ta: b"), &["compose.yaml:5:", "not valid YAML"]);
    assert_refused(read(&[("compose.yaml", "# nothing")]), &["compose.yaml:1:", "empty"]);
    assert_refused(read(&[("notes.yaml", "")]), &["`/project` has no Compose file"]);
}

#[test]
fn a_later_file_is_merged_by_each_keys_rule() {
    let base = "services: { app: { image: a, command: [a, a], ports: [80], dns: a, user: a, labels: { A: 1, B: 2 },
        environment: [A=1, B=2], volumes: [./a:/a, ./b:/b] } }";
    let later = "services: { app: { command: [b, b], ports: [80, 81], dns: !override b, user: !reset , labels: { A: !reset },
        environment: { A: !reset , B: 3 }, volumes: [./c:/a] } }";
    let app = read(&[("docker-compose.yml", base), ("compose.override.yaml", later)]).unwrap()["services"]["app"].take();
    let each = |list: &str, field: &str| {
        Json::from_iter(app[list].as_array().unwrap().iter().map(|it| it[field].clone()))
    };
    assert_eq!(each("ports", "target"), json!([80, 81]));
    assert_eq!(each("volumes", "source"), json!(["/project/c", "/project/b"]));
    let rest = ["command", "dns", "user", "labels", "environment"].map(|key| &app[key]);
    assert_eq!(json!(rest), json!([["b", "b"], ["b"], null, { "B": "2" }, { "A": "1", "B": "3" }]));
}

#[test]
fn extended_and_included_files_have_their_own_folders() {
    let main = "include: [db/compose.yaml]
services:
  app: { extends: { file: common/base.yaml, service: web }, environment: [B=own], links: [db] }
  tool: { image: tool, profiles: [tools], env_file: absent.env, volumes: [tools:/a] }
volumes: { tools: }";
    let project = read(&[
        ("compose.yaml", main),
        (
            "common/base.yaml",
            "services: { web: { extends: root, environment: [A=base, B=base] }, root: { build: . } }",
        ),
        (
            "db/compose.yaml",
            "services: { db: { image: 'db:$TAG-$SET', secrets: [key] } }\nsecrets: { key: { file: key } }",
        ),
        ("db/.env", "TAG=7\nSET=loses"),
    ]);
    let defaults = json!({ "command": null, "entrypoint": null, "networks": { "default": null } });
    let service = |mut own: Json| {
        own.as_object_mut().unwrap().extend(defaults.as_object().unwrap().clone());
        own
    };
    let expected = json!({
        "name": "project",
        "networks": { "default": { "name": "project_default", "ipam": {} } },
        "secrets": { "key": { "name": "project_key", "file": "/project/db/key" } },
        "services": {
            "app": service(json!({
                "build": { "context": "/project/common", "dockerfile": "Dockerfile" },
                "depends_on": { "db": { "condition": "service_started", "required": true, "restart": true } },
                "environment": { "A": "base", "B": "own" },
                "links": ["db"],
            })),
            "db": service(json!({ "image": "db:7-value", "secrets": [{ "source": "key", "target": "/run/secrets/key" }] })),
        },
    });
    assert_eq!(project, Ok(expected));
}

#[test]
fn cycles_and_bombs_are_refused_at_once() {
    let doubling =
        |line: fn(usize, usize) -> String| (1..60).map(|n| line(n, n - 1)).collect::<String>();
    let aliases =
        "x-0: &0 a\n".to_owned() + &doubling(|n, last| format!("x-{n}: &{n} [*{last}, *{last}]\n"));
    let variables = "V0=a\n".to_owned() + &doubling(|n, last| format!("V{n}=$V{last}$V{last}\n"));
    let ranges = format!("services: {{ a: {{ ports: [{}] }} }}", "1-65535,".repeat(99));
    let (large, deep) = ("#".repeat(3 << 20), format!("x-a: {}{}", "[".repeat(99), "]".repeat(99)));
    let nested = format!("x-a: {}{}", "${A:-".repeat(99_999), "}".repeat(99_999));
    for (text, other, fact) in [
        (&*aliases, "", "more than 64 MiB"),
        ("services: {}", &*variables, "more than 64 MiB"),
        (&ranges, "", "more than 64 MiB"),
        (&large, "", "larger than 2 MiB"),
        (&"---\nx-a: 1\n".repeat(501), "", "more than 500 documents"),
        (&deep, "", "64 deep"),
        (&nested, "", "64 deep"),
        ("x-a: &a [*a]", "", "its own anchor"),
        ("services: { a: { extends: b }, b: { extends: a } }", "", "`a` → `b` → `a`"),
        ("services: { a: { extends: { file: ./compose.yaml, service: a } } }", "", "`a` → `a`"),
        ("include: [../project/compose.yaml]", "", "`include` makes a cycle"),
        (
            "services: { a: { image: i, depends_on: [b] }, b: { image: i, links: [c] }, c: { image: i, depends_on: [b] } }",
            "",
            "`b` → `c` → `b`",
        ),
    ] {
        let began = Instant::now();
        assert_refused(read(&[("compose.yaml", text), (".env", other)]), &[fact]);
        assert!(began.elapsed() < Duration::from_secs(20), "{fact}");
    }
}

const SETTINGS: [&str; 16] = [
    "command: sh -c 'echo $$A \"b c\"'",
    "entrypoint: []",
    "environment: [A=$SET, B, 'C=$$']",
    "labels: { a: 1.50, b: }",
    "ports: [80, '1-2:3-4', '127.0.0.1::5/udp']",
    "volumes: [./a:/a:ro, data:/b, /cache]",
    "depends_on: [base]",
    "links: ['base:b']",
    "healthcheck: { test: 'true', interval: 1d, retries: 0 }",
    "build: { context: a, args: [SET] }",
    "secrets: [key]",
    "networks: { back: { aliases: [b] } }",
    "mem_limit: 1.5g",
    "ulimits: { nofile: 9 }",
    "extra_hosts: ['a:192.0.2.1']",
    "extends: base",
];

fn random_file(random: &mut fastrand::Rng) -> String {
    let mut file = "volumes: { data: }\nnetworks: { back: }\nsecrets: { key: { file: key } }\nservices:\n  base:\n    image: base\n".to_owned();
    for name in ["a", "b", "c"] {
        file += &format!("  {name}:\n    image: |-\n      {name}\n");
        file.extend(SETTINGS.iter().filter(|_| random.bool()).map(|line| format!("    {line}\n")));
    }
    file
}

#[test]
fn a_project_is_the_same_from_windows_merged_with_itself_and_as_it_is_printed() {
    for seed in 0..100 {
        let file = random_file(&mut fastrand::Rng::with_seed(seed));
        let project = read(&[("compose.yaml", &file)]).unwrap();
        let of_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
        for files in [
            &[("compose.yaml", &*of_windows)][..],
            &[("compose.yaml", &file), ("compose.override.yaml", &file)],
            &[("compose.yaml", &project.to_string())],
        ] {
            assert_eq!(read(files).as_ref(), Ok(&project), "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_with_its_place() {
    let marks = [
        "$", "${", "}", "[", "{", ":", "'", "\"", "&a ", "*a", "!reset ", "\n", " ", "-", "é",
        "<<: ", "\\", "99999",
    ];
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut file = random_file(&mut random);
        let start = random.usize(..file.len() - 2);
        file.replace_range(start..start + random.usize(..3), random.choice(marks).unwrap());
        if let Err(error) = read(&[("compose.yaml", &file)]) {
            assert!(
                error.starts_with("/project/compose.yaml:") && error.contains("\nhint: "),
                "seed {seed}: {error}"
            );
        }
    }
}
