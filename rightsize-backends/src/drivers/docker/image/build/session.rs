//! A BuildKit session that does one thing: it hands the build its context.
//!
//! The engine upgrades a connection of ours to HTTP/2, and is then the client of our gRPC services.

use std::fs::File;
use std::future::poll_fn;
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use h2::server::SendResponse;
use hyper::header::{CONNECTION, CONTENT_TYPE, UPGRADE};
use hyper::upgrade::Upgraded;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::task::JoinSet;

use super::protobuf;
use crate::drivers::docker::container::files;
use crate::drivers::docker::engine::Transport;
use crate::host::random_hex;
use crate::{Failure, Result};

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

const OK: u16 = 0;
const UNIMPLEMENTED: u16 = 12;

/// A `HealthCheckResponse`.
const SERVING: Bytes = Bytes::from_static(&[0x08, 0x01]);

/// Dropping it ends the session.
pub(super) struct Session {
    id: String,
    _server: JoinSet<Outcome>,
}

impl Session {
    pub(super) async fn open(transport: &Transport, context: File) -> Result<Self> {
        let id = format!("rightsize{}", random_hex(16));
        let request = Request::post("/session")
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "h2c")
            .header("x-docker-expose-session-uuid", &id)
            .body(bollard::body_full(Default::default()))
            .map_err(Failure::other)?;
        let connection = hyper::upgrade::on(transport.send(request).await?).await;
        let connection = connection.map_err(|error| {
            Failure::other(format!("the engine opens no BuildKit session: {error}"))
        })?;
        let mut server = JoinSet::new();
        server.spawn(serve(connection, context));
        Ok(Self { id, _server: server })
    }

    /// What a build must be told in order to ask for the context.
    pub(super) fn query(&self) -> [(&'static str, String); 2] {
        [("session", self.id.clone()), ("remote", format!("http://buildkit-session/{}", self.id))]
    }
}

async fn serve(connection: Upgraded, context: File) -> Outcome {
    let mut calls = h2::server::handshake(TokioIo::new(connection)).await?;
    let (mut context, mut answers) = (Some(context), JoinSet::new());
    while let Some((request, respond)) = calls.accept().await.transpose()? {
        let path = request.uri().path();
        if path == "/grpc.health.v1.Health/Check" {
            answers.spawn(answer(respond, stream::iter([Ok(SERVING)]), OK));
        } else if let Some(context) = context.take_if(|_| path == "/moby.upload.v1.Upload/Pull") {
            let messages = files::read(context).map_ok(|bytes| protobuf::message(1, &bytes).into());
            answers.spawn(answer(respond, messages, OK));
        } else {
            answers.spawn(answer(respond, stream::empty(), UNIMPLEMENTED));
        }
    }
    Ok(())
}

async fn answer(
    mut respond: SendResponse<Bytes>,
    messages: impl Stream<Item = std::io::Result<Bytes>>,
    status: u16,
) -> Outcome {
    let head = Response::builder().header(CONTENT_TYPE, "application/grpc").body(())?;
    let (mut body, mut messages) = (respond.send_response(head, false)?, pin!(messages));
    while let Some(message) = messages.try_next().await? {
        // It is not compressed, and has this length.
        let mut rest =
            Bytes::from([&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat());
        while !rest.is_empty() {
            body.reserve_capacity(rest.len());
            let room =
                poll_fn(|task| body.poll_capacity(task)).await.ok_or("the call has ended")??;
            body.send_data(rest.split_to(room.min(rest.len())), false)?;
        }
    }
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", status.into());
    Ok(body.send_trailers(trailers)?)
}
