//! Sending the user's SQL, whose rows nobody wants and whose failure must be told in full.

use std::io;

use tokio::io::{AsyncReadExt, copy, sink};

use super::client::{Client, MESSAGE_LIMIT, field};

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
    /// Runs the parts of `sql` as one query, of any number of statements.
    pub(super) async fn run(&mut self, sql: &[&[u8]]) -> io::Result<Outcome> {
        self.send_parts(sql).await?;
        self.outcome(&mut 0).await
    }

    /// Like [`run`](Self::run), with the statement `check` first. `None` if that has not succeeded, and so
    /// nothing has run.
    pub(super) async fn run_if(
        &mut self,
        check: &str,
        sql: &[&[u8]],
    ) -> io::Result<Option<Outcome>> {
        let mut statements_done = 0;
        let outcome = match self.send_parts(&[&[check.as_bytes()], sql].concat()).await {
            Ok(()) => self.outcome(&mut statements_done).await,
            Err(error) => Err(error),
        };
        if statements_done == 0 {
            return Ok(None);
        }
        let mut outcome = outcome?;
        if let Outcome::Refused(Refusal { character, statements_done, .. }) = &mut outcome {
            *character = character.map(|it| it.saturating_sub(check.len()));
            *statements_done -= 1;
        }
        Ok(Some(outcome))
    }

    async fn send_parts(&mut self, sql: &[&[u8]]) -> io::Result<()> {
        self.write(b"Q", &[sql, &[b"\0"]].concat().concat()).await
    }

    async fn outcome(&mut self, statements_done: &mut usize) -> io::Result<Outcome> {
        loop {
            let (tag, length) = self.header().await?;
            let mut start = vec![0; length.min(MESSAGE_LIMIT) as usize];
            self.stream.read_exact(&mut start).await?;
            if length > MESSAGE_LIMIT {
                copy(&mut (&mut self.stream).take((length - MESSAGE_LIMIT).into()), &mut sink())
                    .await?;
            }
            match tag {
                b'C' => *statements_done += 1,
                b'E' => return Ok(Outcome::Refused(Refusal::new(&start, *statements_done))),
                b'G' => {
                    let message = "only `psql` can send the rows of `copy … from stdin`".to_owned();
                    let statements_done = *statements_done;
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
