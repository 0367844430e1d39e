use std::collections::HashMap;

use bollard::auth::DockerCredentials;
use bollard::query_parameters::CreateImageOptionsBuilder;
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;

use crate::drivers::docker::Docker;
use crate::oci::docker_config::{self, Login};
use crate::{Failure, FailureKind, Platform, PullProgress, Reference, Result, host};

/// The engine passes a registry's answer on in words alone.
const THROTTLED: &[&str] = &["toomanyrequests", "too many requests", "http 429"];
const INTERRUPTED: &[&str] = &[
    "http status: 5",
    "internal server error",
    "bad gateway",
    "service unavailable",
    "timeout",
    "timed out",
    "deadline exceeded",
    "connection reset",
    "broken pipe",
    "unexpected eof",
    ": eof",
];
const DENIED: &[&str] =
    &["unauthorized", "denied", "forbidden", "no basic auth", "authentication required"];
const UNKNOWN: &[&str] = &["manifest unknown", "name unknown", "not found"];

impl Docker {
    pub(crate) async fn pull(
        &self,
        image: &Reference,
        platform: Option<&Platform>,
        report: &(dyn Fn(PullProgress) + Send + Sync),
    ) -> Result<()> {
        let registry = image.registry().to_owned();
        let login = host::blocking(move || Login::find(&registry)).await;
        let options = CreateImageOptionsBuilder::new()
            .from_image(&format!("{}/{}", image.registry(), image.repository()))
            .tag(image.version())
            .platform(&platform.map(ToString::to_string).unwrap_or_default())
            .build();
        let credentials = login.credential.as_ref().map(|it| credentials(it, image.registry()));
        let events = self.api.create_image(Some(options), None, credentials);
        let mut events = events.map_err(|error| sort(error.into(), image, &login));
        let mut layers: HashMap<String, PullProgress> = HashMap::new();
        while let Some(event) = events.try_next().await? {
            let layer = layers.entry(event.id.unwrap_or_default()).or_default();
            match (event.status.as_deref(), event.progress_detail) {
                (Some("Downloading"), Some(detail)) => {
                    layer.done = detail.current.unwrap_or_default().max(0) as u64;
                    layer.total = detail.total.unwrap_or_default().max(0) as u64;
                }
                (Some("Download complete"), _) => layer.done = layer.total,
                _ => {}
            }
            report(PullProgress {
                done: layers.values().map(|layer| layer.done).sum(),
                total: layers.values().map(|layer| layer.total).sum(),
            });
        }
        Ok(())
    }
}

fn credentials(credential: &DockerCredential, registry: &str) -> DockerCredentials {
    let serveraddress = Some(docker_config::server(registry).to_owned());
    let anonymous = DockerCredentials { serveraddress, ..Default::default() };
    match credential {
        DockerCredential::IdentityToken(token) => {
            DockerCredentials { identitytoken: Some(token.clone()), ..anonymous }
        }
        DockerCredential::UsernamePassword(user, password) => DockerCredentials {
            username: Some(user.clone()),
            password: Some(password.clone()),
            ..anonymous
        },
    }
}

fn sort(failure: Failure, image: &Reference, login: &Login) -> Failure {
    // The image's name may hold any word.
    let repository = image.repository().trim_start_matches("library/");
    let words = failure.message.to_lowercase().replace(&format!("{repository}:"), "");
    let words =
        words.replace(&format!("/{repository}"), "").replace(&format!("for {repository},"), "");
    let says = |signatures: &[&str]| signatures.iter().any(|signature| words.contains(signature));
    let as_kind = |kind| Failure::new(kind, &failure.message);
    if says(THROTTLED) {
        as_kind(FailureKind::Transient)
            .with_hint("log in with `docker login`, or set `RIGHTSIZE_MIRROR`")
    } else if says(INTERRUPTED) {
        as_kind(FailureKind::Transient)
    } else if says(DENIED) {
        Failure::other(format!("the registry denied access: {}", failure.message))
            .with_hint(login.remedy(image.registry()))
    } else if says(UNKNOWN) {
        as_kind(FailureKind::NotFound).with_hint("check the name and the tag")
    } else {
        failure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_in_the_images_name_is_not_the_registrys_answer() {
        for (message, kind) in [
            ("manifest for r.example/timeout:1 not found: manifest unknown", FailureKind::NotFound),
            ("Head \"https://r.example/v2/timeout/manifests/1\": unauthorized", FailureKind::Other),
            (
                "Get \"https://r.example/v2/\": net/http: TLS handshake timeout",
                FailureKind::Transient,
            ),
        ] {
            let image = "r.example/timeout:1".parse().unwrap();
            assert_eq!(sort(Failure::other(message), &image, &Login::default()).kind, kind);
        }
    }
}
