//! Reads an answer as far as a wait needs it, in bounded memory.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader, Take};

/// What is read of one answer.
const SIZE_LIMIT: u64 = 8 << 20;
const LINE_LIMIT: u64 = 64 << 10;

/// The first byte of such a record.
const TLS_ALERT: u8 = 21;

pub(super) struct Response<R> {
    pub(super) status: u16,
    rest: BufReader<Take<R>>,
}

impl<R: AsyncRead + Unpin> Response<R> {
    /// Reads up to the status line of the final answer, or of an interim one that is `expected`.
    pub(super) async fn read(stream: R, expected: u16) -> io::Result<Self> {
        let mut response = Self { status: 0, rest: BufReader::new(stream.take(SIZE_LIMIT)) };
        loop {
            response.status = response.status_line().await?;
            if response.status == expected || !matches!(response.status, 100 | 102..200) {
                return Ok(response);
            }
            response.framing().await?;
        }
    }

    async fn status_line(&mut self) -> io::Result<u16> {
        let line = self.line().await?;
        match line[..] {
            [] => Err(io::Error::other("connections are closed without an answer")),
            [TLS_ALERT, ..] => Err(io::Error::other("it answers in TLS, which needs `with_tls`")),
            _ => {
                let mut parsed = httparse::Response::new(&mut []);
                let status = parsed.parse(&line).ok().and(parsed.code);
                status.ok_or_else(|| io::Error::other("the answer is not HTTP"))
            }
        }
    }

    /// Returns as soon as all of them have come, since a stream of events never ends.
    pub(super) async fn has_in_body(mut self, texts: &[String]) -> io::Result<bool> {
        let (is_chunked, mut left) = self.framing().await?;
        let (mut missing, mut window) = (texts.to_vec(), Vec::new());
        let overlap = texts.iter().map(String::len).max().unwrap_or_default();
        loop {
            missing.retain(|text| !String::from_utf8_lossy(&window).contains(text));
            window.drain(..window.len().saturating_sub(overlap));
            if missing.is_empty() {
                return Ok(true);
            }
            if is_chunked && left == 0 {
                left = self.chunk_size().await?;
            }
            window.reserve(LINE_LIMIT as usize);
            match (&mut self.rest).take(left).read_buf(&mut window).await {
                Ok(0) => return Ok(false),
                Ok(length) => left -= length as u64,
                // Many servers end a connection of TLS without saying so.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    /// Reads the headers. Gives whether the body comes in chunks, and otherwise its length.
    async fn framing(&mut self) -> io::Result<(bool, u64)> {
        let (mut is_chunked, mut length) = (false, u64::MAX);
        loop {
            let line = String::from_utf8_lossy(&self.line().await?).to_lowercase();
            match line.split_once(':') {
                Some(("transfer-encoding", value)) => is_chunked = value.contains("chunked"),
                Some(("content-length", value)) => length = value.trim().parse().unwrap_or(length),
                None if line.trim().is_empty() => {
                    return Ok((is_chunked, if is_chunked { 0 } else { length }));
                }
                _ => {}
            }
        }
    }

    async fn chunk_size(&mut self) -> io::Result<u64> {
        let mut line = self.line().await?;
        // The end of the chunk before.
        if line == b"\r\n" {
            line = self.line().await?;
        }
        match httparse::parse_chunk_size(&line) {
            Ok(httparse::Status::Complete((_, size))) => Ok(size),
            _ => Ok(0),
        }
    }

    async fn line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.rest).take(LINE_LIMIT).read_until(b'\n', &mut line).await.map(|_| line)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn finds(text: &str, answer: &[u8]) -> bool {
        let search =
            async { Response::read(answer, 200).await?.has_in_body(&[text.to_owned()]).await };
        search.now_or_never().unwrap().unwrap()
    }

    #[test]
    fn text_is_found_however_the_body_is_cut_into_chunks() {
        let (body, mut rng) = (r#"{"status":"prêt"}"#.as_bytes(), fastrand::Rng::with_seed(6));
        for _ in 0..300 {
            let mut answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n".to_vec();
            for chunk in body.chunks(rng.usize(1..20)).chain([&b""[..]]) {
                answer
                    .extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            assert!(finds(r#"":"prêt""#, &answer) && !finds("Chunked", &answer));
        }
    }

    #[test]
    fn an_interim_answer_is_passed_over_unless_it_is_expected() {
        let answer = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204 None\r\n\r\n";
        let status = |expected| {
            Response::read(&answer[..], expected).now_or_never().unwrap().unwrap().status
        };
        assert_eq!([200, 103].map(status), [204, 103]);
    }

    #[test]
    fn a_body_ends_with_its_length_or_its_connection() {
        assert!(!finds("up", b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndownup"));
        assert!(finds("up", b"HTTP/1.0 200 OK\n\ndownup"));
    }
}
