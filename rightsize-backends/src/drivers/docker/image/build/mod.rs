//! Builds go past bollard, which reads BuildKit's progress only with a gRPC stack.

mod protobuf;
mod transcript;

use std::fs::File;
use std::io;

use futures_util::TryStreamExt;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::header::CONTENT_TYPE;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use self::transcript::Transcript;
use crate::drivers::docker::Docker;
use crate::drivers::docker::container::files;
use crate::{BuildSpec, Failure, Result};

impl Docker {
    pub(crate) async fn build(
        &self,
        spec: &BuildSpec,
        context: File,
        report: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<()> {
        let request = Request::post(format!("/build?{}", self.query(spec)))
            .header(CONTENT_TYPE, "application/x-tar")
            .body(bollard::body_try_stream(files::read(context)))
            .map_err(|_| Failure::other("the build arguments are longer than 64 kB"))?;
        let response = self.transport.send(request).await?;
        let status = response.status();
        let body = response.into_body().into_data_stream().map_err(io::Error::other);
        let (mut lines, mut transcript) = (StreamReader::new(body).lines(), Transcript::default());
        while let Some(line) = lines.next_line().await? {
            transcript.record(&line, report)?;
        }
        if status.is_success() {
            Ok(())
        } else {
            Err(Failure::other(format!("the engine answered {status}")))
        }
    }

    fn query(&self, spec: &BuildSpec) -> String {
        // Without a session, BuildKit cannot keep a Dockerfile that we add out of `COPY . .`. So it
        // is only for what the classic builder cannot do. Podman has one builder for everything.
        let buildkit = spec.needs_buildkit && !self.is_podman;
        let fields = [
            ("t", Some(spec.tag.clone())),
            ("dockerfile", Some(spec.dockerfile.clone())),
            ("buildargs", Some(serde_json::json!(spec.arguments).to_string())),
            ("target", spec.target.clone()),
            ("platform", spec.platform.as_ref().map(ToString::to_string)),
            ("nocache", spec.no_cache.then(|| "1".to_owned())),
            ("version", buildkit.then(|| "2".to_owned())),
            ("forcerm", Some("1".to_owned())),
        ];
        let set = fields.into_iter().filter_map(|(key, value)| Some((key, value?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(set).finish()
    }
}
