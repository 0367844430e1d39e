//! A workload's output. The API merges its two streams, so all of it counts as stdout.

mod cursor;

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{AsyncBufReadExt, StreamExt, TryStreamExt};
use kube::api::LogParams;
use tokio::time::timeout;

use self::cursor::Cursor;
use super::cluster::api::{Api, Kind, answer};
use super::pod::manifest::WORKLOAD;
use super::pod::watch::Outage;
use crate::{Chunks, Failure, FailureKind, LogRange, Result, Stream};

type Body = BoxStream<'static, Result<Bytes>>;

/// How long to wait for news of an exit, when a stream has ended, before asking for another.
const PAUSE: Duration = Duration::from_millis(500);

pub(crate) async fn stream(api: &Api, pod: &str, range: LogRange) -> Result<Chunks> {
    let body = match range {
        LogRange::All => request(api, pod, LogParams::default()).await?,
        LogRange::Tail(lines) => {
            request(api, pod, LogParams { tail_lines: Some(lines as i64), ..LogParams::default() })
                .await?
        }
        LogRange::Follow => {
            let follower = Follower::new(api.clone(), pod.to_owned());
            let next =
                async |mut follower: Follower| Ok(follower.next().await?.map(|it| (it, follower)));
            stream::try_unfold(follower, next).boxed()
        }
    };
    Ok(body.map_ok(|bytes| (Stream::Stdout, bytes)).boxed())
}

async fn request(api: &Api, pod: &str, options: LogParams) -> Result<Body> {
    let options = LogParams { container: Some(WORKLOAD.to_owned()), ..options };
    let request = api.requests(Kind::Pod).logs(pod, &options)?;
    let reader = Box::pin(answer(api.client.request_stream(request)).await?);
    let chunks = stream::try_unfold(reader, |mut reader| async move {
        let bytes = Bytes::copy_from_slice(reader.fill_buf().await?);
        reader.consume_unpin(bytes.len());
        std::io::Result::Ok((!bytes.is_empty()).then_some((bytes, reader)))
    });
    let dropped =
        |error| Failure::new(FailureKind::Transient, format!("the log broke off: {error}"));
    Ok(chunks.map_err(dropped).boxed())
}

/// A stream ends for many reasons, so only one that began after the exit is known to be whole.
struct Follower {
    api: Api,
    pod: String,
    body: Option<Body>,
    has_exited: bool,
    cursor: Cursor,
    outage: Outage,
}

impl Follower {
    fn new(api: Api, pod: String) -> Self {
        let (cursor, outage) = Default::default();
        Self { api, pod, body: None, has_exited: false, cursor, outage }
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            match self.read().await {
                Ok(Some(bytes)) if bytes.is_empty() => {}
                Ok(end_or_bytes) => return Ok(end_or_bytes),
                Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
                Err(failure) => self.outage.endure(failure).await?,
            }
        }
    }

    /// It may give no bytes, short of the end.
    async fn read(&mut self) -> Result<Option<Bytes>> {
        let mut body = match self.body.take() {
            Some(body) => body,
            None => {
                let (follow, since_time) = (!self.has_exited, self.cursor.rewind());
                let options =
                    LogParams { follow, since_time, timestamps: true, ..Default::default() };
                let body = request(&self.api, &self.pod, options).await?;
                self.outage = Outage::default();
                body
            }
        };
        let Some(bytes) = body.try_next().await? else {
            if self.has_exited {
                return Ok(None);
            }
            self.has_exited =
                timeout(PAUSE, self.api.exit(&self.pod)).await.ok().transpose()?.is_some();
            return Ok(Some(Bytes::new()));
        };
        self.body = Some(body);
        Ok(Some(self.cursor.advance(&bytes).into()))
    }
}
