//! Registries with a password.

use base64::prelude::{BASE64_URL_SAFE, Engine as _};
use serde_json::{Value, json};

use super::fake::Engine;
use super::runs::mark;
use super::support::{Expect, Home, Pulled, can_build, context, on_docker};
use crate::support::{BUSYBOX, Registry, assert_mentions, assert_omits, unique, write_script};

const CONFIG: &str = ".docker/config.json";
const HUB: &str = "https://index.docker.io/v1/";

fn logged_in(registry: &str) -> Value {
    json!({ "auths": { registry: { "auth": Registry::LOGIN } } })
}

fn private_image() -> Option<(Registry, Pulled)> {
    let registry = Registry::start_private()?;
    registry.push_busybox("app", &mark("private"));
    let image = Pulled(format!("{}/app:1", registry.address()));
    Some((registry, image))
}

fn install_helper(home: &Home, script: &str) {
    write_script(&home.path("bin/docker-credential-test"), &format!("server=$(cat)\n{script}"));
}

#[test]
fn a_login_is_read_wherever_it_is_kept() {
    let Some((registry, image)) = private_image() else { return };
    let login = logged_in(registry.address());
    for place in [CONFIG, "run/containers/auth.json", "DOCKER_AUTH_CONFIG"] {
        let home = Home::new();
        home.write(place, format!("\u{feff}{login:#}\r\n"));
        let mut run = home.marker_of(&image.0);
        run.envs((!place.ends_with(".json")).then(|| (place, login.to_string())));
        assert_mentions(
            run.env("RIGHTSIZE_PULL", "always").succeeds(),
            ["pulled", "marker: private"],
        );
    }
}

#[test]
fn a_denial_fails_at_once_and_another_registrys_login_is_not_sent() {
    let (Some((registry, image)), home) = (private_image(), Home::new()) else { return };
    let remedy = format!("docker login {}", registry.address());
    for other in [HUB, "127.0.0.1", "127.0.0.1:1"] {
        home.write(CONFIG, logged_in(other));
        let output = home.marker_of(&image.0).fails();
        assert_mentions(&output, ["denied", "log in with", &remedy]);
        assert_omits(&output, ["trying again"]);
    }
    let stale = json!({ "username": Registry::USER, "password": "an old secret" });
    home.write(CONFIG, json!({ "auths": { registry.address(): stale } }));
    let output = home.marker_of(&image.0).fails();
    assert_mentions(&output, ["denied", "renew your login", &remedy]);
    assert_omits(&output, ["trying again", "old secret"]);
}

#[test]
fn a_credential_helper_is_asked_and_its_faults_are_named_but_not_quoted() {
    let (Some((registry, image)), home) = (private_image(), Home::new()) else { return };
    home.write(CONFIG, json!({ "auths": { registry.address(): {} }, "credsStore": "test" }));
    assert_mentions(
        home.marker_of(&image.0).fails(),
        ["`docker-credential-test` could not be run"],
    );

    install_helper(&home, "echo a secret; echo a secret >&2; exit 1");
    let output = home.marker_of(&image.0).fails();
    assert_mentions(&output, ["`docker-credential-test` failed"]);
    assert_omits(&output, ["a secret"]);

    let answer = json!({ "Username": Registry::USER, "Secret": Registry::PASSWORD });
    let address = registry.address();
    install_helper(
        &home,
        &format!("echo WARNING >&2; [ $1-$server = get-{address} ] && echo '{answer}'"),
    );
    let output = home.marker_of(&image.0).env("RUST_LOG", "trace").succeeds();
    assert_mentions(&output, ["marker: private"]);
    assert_omits(&output, [Registry::PASSWORD, "WARNING"]);
}

#[test]
fn a_public_image_comes_despite_a_broken_helper() {
    let (Some(registry), home) = (Registry::start(), Home::new()) else { return };
    registry.push_busybox("app", &mark("public"));
    let image = Pulled(format!("{}/app:1", registry.address()));
    home.write(CONFIG, json!({ "credsStore": "absent" }));
    assert_mentions(home.marker_of(&image.0).succeeds(), ["marker: public"]);
}

#[test]
fn a_short_name_is_pulled_with_the_hubs_login_unless_a_mirror_stands_in() {
    if on_docker(&[]) {
        let (home, engine) = (Home::new(), Engine::speaking(["1.24", "1.41"]));
        home.write(CONFIG, logged_in(HUB));
        let login_sent = |mirror| {
            let mut pull = home.rightsize("pull redis:7");
            pull.env("DOCKER_HOST", &engine.address).env("RIGHTSIZE_MIRROR", mirror).fails();
            let request = engine.last_request();
            let header = request.lines().find_map(|line| line.strip_prefix("x-registry-auth: "))?;
            Some(serde_json::from_slice::<Value>(&BASE64_URL_SAFE.decode(header).unwrap()).unwrap())
        };
        let login = login_sent("").unwrap();
        assert_eq!([&login["password"], &login["serveraddress"]], [Registry::PASSWORD, HUB]);
        assert_eq!(login_sent("mirror.example"), None);
        assert_mentions(engine.last_request(), ["fromImage=mirror.example%2Flibrary%2Fredis"]);
    }
}

#[test]
fn a_mirror_gives_the_hubs_images_to_containers_and_to_builds() {
    let (Some(registry), home, name) = (Registry::start_private(), Home::new(), unique("app"))
    else {
        return;
    };
    registry.push_busybox(&format!("hub/library/{name}"), &mark("mirrored"));
    home.write(CONFIG, logged_in(registry.address()));
    let mirror = format!("{}/hub", registry.address());
    let _image = Pulled(format!("{mirror}/library/{name}:1"));
    let marker = |image: &str| home.marker_of(image).env("RIGHTSIZE_MIRROR", &mirror).succeeds();
    if can_build() {
        let dockerfile = format!(
            "ARG TAG=1\nFROM {name}:$TAG\nCOPY . /c\nRUN echo $(cat /tmp/marker; ls -A /c) >/tmp/marker"
        );
        let context = context("mirrored", &[("Dockerfile", &dockerfile)]);
        assert_mentions(marker(context.to_str().unwrap()), ["marker: mirrored Dockerfile\n"]);
    }
    assert_mentions(marker(&format!("{name}:1")), ["marker: mirrored\n"]);
    drop(registry);
    assert_omits(marker(BUSYBOX), ["pulling"]);
}
