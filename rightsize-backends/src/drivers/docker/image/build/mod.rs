//! Builds go past bollard, which reads BuildKit's progress only with a gRPC stack.

mod protobuf;
mod session;
mod transcript;

use std::fs::File;
use std::io;

use futures_util::TryStreamExt;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::header::CONTENT_TYPE;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use self::session::Session;
use self::transcript::Transcript;
use crate::drivers::docker::Docker;
use crate::drivers::docker::container::files;
use crate::oci::docker_config;
use crate::{BuildSpec, Failure, Result};

#[derive(Clone, Copy, PartialEq)]
enum Builder {
    Classic,
    BuildKit,
    BuildKitWithSession,
}

impl Docker {
    pub(crate) async fn build(
        &self,
        spec: &BuildSpec,
        context: File,
        report: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<()> {
        let mut query = self.query(spec)?;
        let builder = self.builder_for(spec).await?;
        query.extend((builder != Builder::Classic).then(|| ("version", "2".to_owned())));
        let is_old_buildkit =
            builder != Builder::Classic && is_before(&self.info().await?.server_version, [23, 0]);
        let (body, _session) = if builder == Builder::BuildKitWithSession {
            let session = Session::open(&self.transport, context).await?;
            query.extend(session.query());
            (bollard::body_full(Default::default()), Some(session))
        } else {
            (bollard::body_try_stream(files::read(context)), None)
        };
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let request = Request::post(format!("/build?{query}"))
            .header(CONTENT_TYPE, "application/x-tar")
            .body(body)
            .map_err(|_| Failure::other("the build arguments are longer than 64 kB"))?;
        let response = self.transport.send(request).await?;
        let status = response.status();
        let body = response.into_body().into_data_stream().map_err(io::Error::other);
        let (mut lines, mut transcript) = (StreamReader::new(body).lines(), Transcript::default());
        while let Some(line) = lines.next_line().await? {
            match transcript.record(&line, report) {
                Err(failure) if is_old_buildkit => return Err(suggest_upgrade(failure)),
                recorded => recorded?,
            }
        }
        if status.is_success() {
            Ok(())
        } else {
            Err(Failure::other(format!("the engine answered {status}")))
        }
    }

    /// BuildKit cannot keep a Dockerfile that we add out of `COPY . .`. So it is only for what the
    /// classic builder cannot do. Podman has one builder for everything.
    async fn builder_for(&self, spec: &BuildSpec) -> Result<Builder> {
        let has_containerd = !self.is_podman && self.stores_in_containerd().await?;
        // There the classic builder adds its layers to the image of the engine's own platform.
        let needs_buildkit = spec.needs_buildkit || has_containerd && spec.platform.is_some();
        let version = &self.info().await?.server_version;
        Ok(if self.is_podman || !needs_buildkit {
            Builder::Classic
        } else if has_containerd && loses_context(version) {
            Builder::BuildKitWithSession
        } else {
            Builder::BuildKit
        })
    }

    fn query(&self, spec: &BuildSpec) -> Result<Vec<(&'static str, String)>> {
        let mut arguments = docker_config::proxy_variables(&self.endpoint)?;
        arguments.extend(spec.arguments.clone());
        let fields = [
            ("t", Some(spec.tag.clone())),
            ("dockerfile", Some(spec.dockerfile.clone())),
            ("buildargs", Some(serde_json::json!(arguments).to_string())),
            ("target", spec.target.clone()),
            ("platform", spec.platform.as_ref().map(ToString::to_string)),
            ("nocache", spec.no_cache.then(|| "1".to_owned())),
            ("forcerm", Some("1".to_owned())),
        ];
        Ok(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

fn suggest_upgrade(failure: Failure) -> Failure {
    if !failure.message.contains("dockerfile parse error") {
        return failure;
    }
    failure.with_hint(
        "here-documents and `--link` need Docker 23 or later, or the first line \
         `# syntax=docker/dockerfile:1`",
    )
}

/// Before Docker 27.5, BuildKit on the containerd store looks for a request's body on the network:
/// <https://github.com/moby/moby/issues/47717>.
fn loses_context(version: &str) -> bool {
    is_before(version, [27, 5])
}

fn is_before(version: &str, major_and_minor: [u32; 2]) -> bool {
    let numbers = version.split(['.', '-', '+']).map(|number| number.parse().unwrap_or(u32::MAX));
    numbers.take(2).lt(major_and_minor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_engines_without_the_fix_get_a_session() {
        let versions = ["24.0.9", "26.1.5+dfsg1", "27.4.1", "27.5.0", "29.0.0-rc.1", "dev"];
        assert_eq!(versions.map(loses_context), [true, true, true, false, false, false]);
    }
}
