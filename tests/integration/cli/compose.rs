use std::fs;

use serde_json::{Value, json};

use super::support::{Cache, Expect};
use crate::support::{assert_mentions, free_port};

#[test]
fn config_prints_the_files_of_this_folder_or_one_above() {
    let cache = Cache::new();
    fs::create_dir(cache.path("below")).unwrap();
    let services =
        "services: { app: { image: 'app:$TAG' }, tool: { image: tool, profiles: [tools] } }";
    fs::write(cache.path("compose.yaml"), services).unwrap();
    fs::write(cache.path("compose.override.yaml"), "services: { app: { user: me } }").unwrap();
    let config = |arguments: &str| {
        let mut command = cache.rightsize(&format!("compose {arguments}"));
        let printed = command.current_dir(cache.path("below")).env("TAG", "7").succeeds();
        let services = serde_json::from_str::<Value>(&printed).unwrap()["services"].take();
        json!([services["app"]["image"], services["app"]["user"], services["tool"]["image"]])
    };
    assert_eq!(config("config"), json!(["app:7", "me", null]));
    assert_eq!(config("config -f ../compose.yaml --profile tools"), json!(["app:7", null, "tool"]));
    assert_eq!(config("-f ../compose.yaml config --format json"), json!(["app:7", null, null]));
    assert_mentions(
        cache.rightsize("compose config -f absent.yaml").exits_with(1),
        ["absent.yaml"],
    );
    assert_mentions(cache.rightsize("compose up").exits_with(2), ["run --compose"]);
}

#[test]
fn run_has_a_stack_on_its_own_ports_for_as_long_as_the_command() {
    let cache = Cache::new();
    let port = free_port(6_500..7_000);
    let web =
        format!("{{ image: 'busybox:1.36', command: httpd -f -h /www, ports: ['{port}:80'] }}");
    fs::write(cache.path("compose.yaml"), format!("services: {{ web: {web} }}")).unwrap();
    let script = format!(r#"curl -s --noproxy '*' 127.0.0.1:{port}; "$0" exec web -- echo inside"#);
    let mut run = cache.rightsize("run --compose compose.yaml -- sh -c");
    assert_eq!(
        run.args([&script, env!("CARGO_BIN_EXE_rightsize-cli")]).succeeds(),
        "hello\ninside\n"
    );
    assert!(cache.json("ps").is_empty());
}
