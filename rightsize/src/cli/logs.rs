//! `rightsize logs`.

use std::collections::VecDeque;

use futures_util::TryStreamExt;
use rightsize_backends::{Chunk, LogRange};

use super::{Outcome, backends, records, write};

pub(super) async fn print(name: &str, follow: bool, tail: Option<usize>) -> Outcome {
    let container = records::find(name)?;
    let (name, backend) = (&container.name, backends::connect(&container.backend).await?.backend);
    // How much of each stream the tail has dealt with.
    let mut to_skip = [0, 0];
    if let Some(lines) = tail {
        let (mut chunks, mut tail) = (backend.logs(name, LogRange::All).await?, Tail::new(lines));
        while let Some(chunk) = chunks.try_next().await? {
            to_skip[chunk.0 as usize] += chunk.1.len();
            tail.push(&chunk);
        }
        tail.lines.iter().flatten().try_for_each(|(stream, bytes)| write(*stream, bytes))?;
        if !follow {
            return Ok(());
        }
    }
    let range = if follow { LogRange::Follow } else { LogRange::All };
    let mut chunks = backend.logs(name, range).await?;
    while let Some((stream, bytes)) = chunks.try_next().await? {
        let skipped = to_skip[stream as usize].min(bytes.len());
        to_skip[stream as usize] -= skipped;
        write(stream, &bytes[skipped..])?;
    }
    Ok(())
}

/// The last lines that a terminal would show. Both streams may have a part in one.
struct Tail {
    lines: VecDeque<Vec<Chunk>>,
    limit: usize,
}

impl Tail {
    fn new(limit: usize) -> Self {
        Self { lines: VecDeque::new(), limit }
    }

    fn push(&mut self, (stream, bytes): &Chunk) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let piece = (*stream, bytes.slice_ref(piece));
            let is_open =
                |line: &&mut Vec<Chunk>| line.last().is_some_and(|it| !it.1.ends_with(b"\n"));
            match self.lines.back_mut().filter(is_open) {
                Some(line) => line.push(piece),
                None => self.lines.push_back(vec![piece]),
            }
            if self.lines.len() > self.limit {
                self.lines.pop_front();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rightsize_backends::Stream;

    use super::*;

    #[test]
    fn the_tail_is_the_same_however_the_output_is_cut() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let output: Vec<u8> =
                (0..random.usize(..30)).map(|_| b"ab\n"[random.usize(..3)]).collect();
            let mut tail = Tail::new(random.usize(..5));
            for chunk in output.chunks(random.usize(1..8)) {
                tail.push(&(Stream::Stdout, chunk.to_vec().into()));
            }
            let lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').collect();
            let kept = tail.lines.iter().flatten().flat_map(|(_, bytes)| bytes.to_vec());
            assert!(kept.eq(lines[lines.len().saturating_sub(tail.limit)..].concat()), "{seed}");
        }
    }
}
