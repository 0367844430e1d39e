//! The WebSockets of `exec` and of port forwarding. A message's first byte names its channel.

use std::io;
use std::pin::Pin;

use bytes::{Buf, Bytes};
use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, StreamExt, future};
use kube::client::Connection;
use tokio::io::{AsyncRead, AsyncReadExt};

const CHUNK: usize = 1 << 16;

/// Where a command's input goes, or a forwarded connection's data.
const INPUT: u8 = 0;
/// A message here closes the channel that it names.
const CLOSE: u8 = 255;

pub(crate) struct Sender(Pin<Box<dyn Sink<Bytes, Error = io::Error> + Send>>);

/// Each message with its channel, until the connection closes or breaks.
pub(crate) type Receiver = BoxStream<'static, (u8, Bytes)>;

pub(crate) fn split(connection: Connection) -> (Sender, Receiver) {
    let (sink, messages) = connection.into_stream().split();
    let sink = sink.sink_map_err(io::Error::other).with(|it: Bytes| future::ok(it.into()));
    let messages = messages.scan((), |(), message| future::ready(message.ok()));
    let messages = messages.filter_map(|message| {
        let mut data = if message.is_binary() { message.into_data() } else { Bytes::new() };
        future::ready(data.try_get_u8().ok().map(|channel| (channel, data)))
    });
    (Sender(Box::pin(sink)), messages.boxed())
}

impl Sender {
    /// Sends all that `source` gives, as it comes.
    pub(crate) async fn send(&mut self, mut source: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut message = vec![INPUT; 1 + CHUNK];
        while let length @ 1.. = source.read(&mut message[1..]).await? {
            self.0.send(Bytes::copy_from_slice(&message[..=length])).await?;
        }
        Ok(())
    }

    /// Ends a command's input.
    pub(crate) async fn finish(&mut self) -> io::Result<()> {
        self.0.send(Bytes::from_static(&[CLOSE, INPUT])).await
    }
}
