//! Output cut into lines, in bounded memory.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::ops::RangeInclusive;

use futures_util::StreamExt;
use rightsize_backends::{Chunk, Chunks, Failure};

/// A longer line is passed on in pieces of this size.
const LINE_LIMIT: usize = 4 << 20;

pub(super) const ESCAPE: char = '\x1b';

/// Reads lines from both streams, each when it is complete. They keep their line breaks.
pub(super) struct LineReader {
    /// `None` once the output has ended.
    chunks: Option<Chunks>,
    current: Option<Chunk>,
    partial: [Vec<u8>; 2],
    to_skip: [u64; 2],
    /// How much of each stream has been skipped or given out.
    pub(super) position: [u64; 2],
}

impl LineReader {
    pub(super) fn new(chunks: Chunks) -> Self {
        Self::skipping(chunks, [0, 0])
    }

    /// Leaves out this many bytes at the start of each stream.
    pub(super) fn skipping(chunks: Chunks, to_skip: [u64; 2]) -> Self {
        Self {
            chunks: Some(chunks),
            current: None,
            partial: Default::default(),
            to_skip,
            position: to_skip,
        }
    }

    /// Cancelling this loses nothing.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        loop {
            if let Some(line) = self.complete_line() {
                return Ok(Some(line));
            }
            let Some(chunks) = &mut self.chunks else {
                let unfinished = self.partial.iter().position(|it| !it.is_empty());
                return Ok(unfinished.map(|stream| self.take_line(stream)));
            };
            match chunks.next().await.transpose()? {
                Some((stream, bytes)) => {
                    let to_skip = &mut self.to_skip[stream as usize];
                    let skipped = (*to_skip).min(bytes.len() as u64);
                    *to_skip -= skipped;
                    self.current = Some((stream, bytes.slice(skipped as usize..)));
                }
                None => self.chunks = None,
            }
        }
    }

    fn complete_line(&mut self) -> Option<Vec<u8>> {
        let (stream, bytes) = self.current.as_mut()?;
        let stream = *stream as usize;
        let partial = &mut self.partial[stream];
        let room = (LINE_LIMIT - partial.len()) as u64;
        let count = (&bytes[..]).take(room).read_until(b'\n', partial).expect("slices cannot fail");
        *bytes = bytes.slice(count..);
        (partial.ends_with(b"\n") || partial.len() == LINE_LIMIT).then(|| self.take_line(stream))
    }

    fn take_line(&mut self, stream: usize) -> Vec<u8> {
        self.position[stream] += self.partial[stream].len() as u64;
        std::mem::take(&mut self.partial[stream])
    }
}

/// A line without its line break.
pub(super) fn text(line: &[u8]) -> Cow<'_, str> {
    let line = line.strip_suffix(b"\n").map_or(line, |it| it.strip_suffix(b"\r").unwrap_or(it));
    String::from_utf8_lossy(line)
}

/// Without the escape sequences by which a terminal colours text, moves its cursor or makes a link.
pub(super) fn without_colours(line: &str) -> String {
    let mut parts = line.split(ESCAPE);
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let after_first_in = |text: &'_ str, range: RangeInclusive<char>| {
            text.split_once(|it| range.contains(&it)).map_or(0, |(_, rest)| rest.len())
        };
        let kept = match part.split_at_checked(1) {
            Some(("[", parameters)) => after_first_in(parameters, '@'..='~'),
            // It ends with a bell, or with the next escape.
            Some(("]", command)) => after_first_in(command, '\x07'..='\x07'),
            _ => after_first_in(part, '0'..='~'),
        };
        plain += &part[part.len() - kept..];
    }
    plain
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use rightsize_backends::Stream;

    use super::*;

    fn lines(chunks: Vec<(Stream, Vec<u8>)>, to_skip: [u64; 2]) -> Vec<Vec<u8>> {
        let chunks = stream::iter(chunks).map(|(stream, bytes)| Ok((stream, bytes.into())));
        let mut reader = LineReader::skipping(chunks.boxed(), to_skip);
        std::iter::from_fn(|| reader.next().now_or_never().unwrap().unwrap()).collect()
    }

    #[test]
    fn each_streams_lines_are_the_same_however_the_output_is_cut() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut written = [Vec::<u8>::new(), Vec::new()];
            let mut chunks = Vec::new();
            for _ in 0..rng.usize(..12) {
                let (stream, letter) =
                    rng.choice([(Stream::Stdout, b'o'), (Stream::Stderr, b'e')]).unwrap();
                let pieces: [&[u8]; 2] = [&[letter], &[letter, b'\n']];
                let bytes = (0..rng.usize(..4)).flat_map(|_| rng.choice(pieces).unwrap().to_vec());
                let bytes: Vec<u8> = bytes.collect();
                written[stream as usize].extend(&bytes);
                chunks.push((stream, bytes));
            }
            let (stdout, stderr): (Vec<_>, Vec<_>) =
                lines(chunks, [0, 0]).into_iter().partition(|line| line[0] == b'o');
            for (lines, written) in [stdout, stderr].iter().zip(&written) {
                assert!(lines.iter().eq(written.split_inclusive(|&byte| byte == b'\n')));
            }
        }
    }

    #[test]
    fn only_the_text_of_a_coloured_line_is_left() {
        let codes = [
            "\x1b[0m",
            "\x1b[38;5;208m",
            "\x1b[2K",
            "\x1b(B",
            "\x1b]8;;http://a\x1b\\",
            "\x1b]0;t\x07",
        ];
        let mut rng = fastrand::Rng::with_seed(27);
        for _ in 0..200 {
            let plain = "port=8080 [é] m";
            let coloured: String =
                plain.chars().map(|it| format!("{}{it}", rng.choice(codes).unwrap())).collect();
            assert_eq!(without_colours(&coloured), plain);
        }
    }

    #[test]
    fn earlier_output_is_skipped_and_an_endless_line_is_cut() {
        let chunks =
            vec![(Stream::Stdout, b"old\n".to_vec()), (Stream::Stdout, vec![0; LINE_LIMIT + 3])];
        let lengths: Vec<usize> = lines(chunks, [5, 0]).iter().map(Vec::len).collect();
        assert_eq!(lengths, [LINE_LIMIT, 2]);
    }
}
