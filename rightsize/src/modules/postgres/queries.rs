//! Sending the user's SQL, whose rows nobody wants and whose failure must be told in full.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};

use super::client::{Client, MESSAGE_LIMIT, field, frame};

pub(super) enum Request<'a> {
    /// Any number of statements.
    Query(&'a [u8]),
    /// It does nothing, and its answer comes in one packet with that of the next query.
    Probe,
}

pub(super) enum Outcome {
    Done,
    InTransaction,
    /// The connection is of no more use.
    Refused(Refusal),
}

pub(super) struct Refusal {
    /// As `psql` would print it.
    pub(super) message: String,
    /// Where in the query the fault is, counted from 1, if the server says.
    pub(super) character: Option<usize>,
    pub(super) statements_done: usize,
}

impl Client {
    /// In one packet.
    pub(super) async fn send_all(&mut self, requests: &[Request<'_>]) -> io::Result<()> {
        let frames = requests.iter().map(|request| match request {
            Request::Query(sql) => frame(b"Q", &[sql, &b"\0"[..]].concat()),
            // Closes the portal that has no name.
            Request::Probe => frame(b"C", b"P\0"),
        });
        self.stream.write_all(&frames.collect::<Vec<_>>().concat()).await
    }

    pub(super) async fn answers_probe(&mut self) -> bool {
        matches!(self.header().await, Ok((b'3', 0)))
    }

    /// Reads the answer to one query.
    pub(super) async fn outcome(&mut self) -> io::Result<Outcome> {
        let mut statements_done = 0;
        loop {
            let (tag, length) = self.header().await?;
            let mut start = vec![0; length.min(MESSAGE_LIMIT) as usize];
            self.stream.read_exact(&mut start).await?;
            if length > MESSAGE_LIMIT {
                copy(&mut (&mut self.stream).take((length - MESSAGE_LIMIT).into()), &mut sink())
                    .await?;
            }
            match tag {
                b'C' => statements_done += 1,
                b'E' => return Ok(Outcome::Refused(Refusal::new(&start, statements_done))),
                b'G' => {
                    let message = "only `psql` can send the rows of `copy … from stdin`".to_owned();
                    return Ok(Outcome::Refused(Refusal {
                        message,
                        character: None,
                        statements_done,
                    }));
                }
                b'Z' if start == b"I" => return Ok(Outcome::Done),
                b'Z' => return Ok(Outcome::InTransaction),
                _ => {}
            }
        }
    }
}

impl Refusal {
    fn new(fields: &[u8], statements_done: usize) -> Self {
        let parts = [("ERROR", b'M'), ("DETAIL", b'D'), ("HINT", b'H'), ("CONTEXT", b'W')];
        let parts = parts.map(|(label, code)| (label, field(fields, code)));
        let lines = parts.iter().filter(|(_, text)| !text.is_empty());
        let lines: Vec<_> = lines.map(|(label, text)| format!("{label}:  {text}")).collect();
        Self {
            message: lines.join("\n"),
            character: field(fields, b'P').parse().ok(),
            statements_done,
        }
    }
}
