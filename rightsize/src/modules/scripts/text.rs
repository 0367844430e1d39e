//! A script's text, from the bytes in which it was saved.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::{Error, Result};

/// For one script with all that it includes, which is held in memory.
pub(super) const SIZE_LIMIT: usize = 2 << 30;

/// The bytes of a file, unpacked if its name ends with `.gz`.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let is_packed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
    let reader: Box<dyn Read> =
        if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    reader.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).map_err(Error::io("read", path))?;
    check_size(&quoted(path), bytes.len()).map(|()| bytes)
}

pub(super) fn check_size(origin: &str, size: usize) -> Result<()> {
    if size > SIZE_LIMIT {
        let problem = format!("{origin} comes to more than {} GiB", SIZE_LIMIT >> 30);
        return Err(Error::invalid(
            problem,
            "copy it in with `with_copy_file`, and load it in a seed",
        ));
    }
    Ok(())
}

/// What errors call a file.
pub(super) fn quoted(path: &Path) -> String {
    format!("`{}`", path.display())
}

/// The SQL, as a client can read it.
pub(super) fn sql<'a>(origin: &str, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    if bytes.starts_with(b"PGDMP") {
        let problem = format!("{origin} is an archive of `pg_dump`, and no SQL");
        return Err(Error::invalid(
            problem,
            "dump it with `--format=plain`, or restore it in a seed",
        ));
    }
    if bytes.contains(&0) {
        return Err(Error::invalid(format!("{origin} is not UTF-8 text"), "save it as UTF-8 SQL"));
    }
    let mut sql = Cow::from(without_mark(bytes));
    // The mark that ends rows counts only with its line's end, which an editor may have trimmed.
    if sql.ends_with(b"\n\\.") {
        let line_end = if sql.ends_with(b"\r\n\\.") { "\r\n" } else { "\n" };
        sql.to_mut().extend(line_end.bytes());
    }
    Ok(sql)
}

/// Without a byte-order mark.
pub(super) fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// SQL cut into words and the text between them. Strings and comments are cut too, since a string
/// may hold a function's body.
pub(in crate::modules) fn pieces(sql: &[u8]) -> impl Iterator<Item = &[u8]> {
    sql.chunk_by(|&one, &next| is_in_word(one) == is_in_word(next))
}

/// In lower case.
pub(in crate::modules) fn words(sql: &[u8]) -> impl Iterator<Item = String> {
    let words = pieces(sql).filter(|piece| is_in_word(piece[0]));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase())
}

/// Without the lines that are only a comment, whose prose may look like SQL.
pub(in crate::modules) fn without_comments(sql: &[u8]) -> Vec<u8> {
    let lines = sql.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| !line.trim_ascii_start().starts_with(b"--")).collect::<Vec<_>>().concat()
}

pub(super) fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}
