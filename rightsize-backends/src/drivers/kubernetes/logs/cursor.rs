//! Resuming a log whose stream has dropped.

use std::io::BufRead;
use std::mem;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

/// Takes the time off each line, and drops what an earlier stream has delivered.
///
/// Lines may share a time, and the two streams' times may be out of order. So a place in the log is
/// the newest time so far, and a count of bytes from the first line that has it.
#[derive(Default)]
pub(crate) struct Cursor {
    /// Of one width, so that it compares as text.
    newest: Vec<u8>,
    delivered: usize,
    /// That count in the current stream, once it has come to that line.
    seen: Option<usize>,
    part: Part,
}

enum Part {
    Time(Vec<u8>),
    Text,
    /// The node's own complaint, which has no time and ends the stream.
    Trailer,
}

impl Default for Part {
    fn default() -> Self {
        Self::Time(Vec::new())
    }
}

impl Cursor {
    /// Gets ready for a new stream, and gives a time early enough for it to begin at.
    pub(crate) fn rewind(&mut self) -> Option<Timestamp> {
        (self.seen, self.part) = Default::default();
        let newest: Timestamp = str::from_utf8(&self.newest).ok()?.trim_end().parse().ok()?;
        newest.checked_sub(Duration::from_secs(2)).ok()
    }

    pub(crate) fn advance(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut output = Vec::with_capacity(input.len());
        while !input.is_empty() {
            self.part = match mem::take(&mut self.part) {
                Part::Time(time) => self.read_time(time, cut(&mut input, b' ')),
                Part::Text => self.read_text(cut(&mut input, b'\n'), &mut output),
                Part::Trailer => {
                    input = &[];
                    Part::Trailer
                }
            };
        }
        output
    }

    fn read_time(&mut self, mut time: Vec<u8>, more: &[u8]) -> Part {
        time.extend_from_slice(more);
        match time[..] {
            [b'0'..=b'9', .., b' '] => {}
            [b'0'..=b'9', ..] => return Part::Time(time),
            _ => return Part::Trailer,
        }
        if time > self.newest {
            (self.newest, self.delivered, self.seen) = (time, 0, Some(0));
        } else if time == self.newest {
            self.seen.get_or_insert(0);
        }
        Part::Text
    }

    fn read_text(&mut self, text: &[u8], output: &mut Vec<u8>) -> Part {
        if let Some(seen) = &mut self.seen {
            output.extend_from_slice(text.get(self.delivered - *seen..).unwrap_or_default());
            *seen += text.len();
            self.delivered = self.delivered.max(*seen);
        }
        if text.ends_with(b"\n") { Part::default() } else { Part::Text }
    }
}

/// Takes all up to and with `delimiter`, or else all.
fn cut<'a>(input: &mut &'a [u8], delimiter: u8) -> &'a [u8] {
    let all = *input;
    &all[..input.skip_until(delimiter).expect("slices cannot fail")]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_arrives_once_wherever_streams_are_cut() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let (mut log, mut text) = (String::new(), String::new());
            for index in 0..12 {
                let line = format!("{}\n", "1 a".repeat(random.usize(..3)));
                let second = index / 2 + random.usize(..3);
                log += &format!("2026-01-01T00:00:{second:02}.000000000Z {line}");
                text += &line;
            }
            let (mut cursor, mut output) = (Cursor::default(), Vec::new());
            for end in [random.usize(..log.len()), random.usize(..log.len()), log.len()] {
                cursor.rewind();
                for chunk in log.as_bytes()[..end].chunks(random.usize(1..50)) {
                    output.extend(cursor.advance(chunk));
                }
            }
            assert_eq!(String::from_utf8(output).unwrap(), text);
        }
    }

    #[test]
    fn a_rotated_log_goes_on_and_the_nodes_complaint_is_not_output() {
        let mut cursor = Cursor::default();
        assert_eq!(
            cursor.advance(b"2026-01-01T00:00:09.000000000Z old\nfailed to watch"),
            b"old\n"
        );
        assert_eq!(cursor.rewind().unwrap().to_string(), "2026-01-01T00:00:07Z");
        assert_eq!(cursor.advance(b"2026-01-01T00:00:10.000000000Z new\n"), b"new\n");
    }
}
