//! Hashing and unpacking of whole images.
//!
//! Tests are built without optimisation, and so are their libraries, which then take ten times as
//! long as the machine's own programs. So such a build uses those where it finds them.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::process::{Command, Stdio};

use super::{Hashing, scratch_file};

const BUFFER: usize = 1 << 20;

/// In lowercase hexadecimal.
#[allow(dead_code, reason = "the drivers that need it may be off")]
pub(crate) fn sha256(mut input: impl Read) -> io::Result<String> {
    if let Some(printed) = filter(&["sha256sum"], &mut input, Stdio::piped()) {
        return Ok(String::from_utf8_lossy(&printed?).chars().take(64).collect());
    }
    let mut hashing = Hashing::new(io::sink());
    io::copy(&mut BufReader::with_capacity(BUFFER, input), &mut hashing)?;
    Ok(hashing.finish().1)
}

pub(crate) fn gunzip(input: impl Read) -> io::Result<File> {
    unpack("gzip", input, |input, output| {
        let decoder = flate2::bufread::MultiGzDecoder::new(input);
        io::copy(&mut BufReader::with_capacity(BUFFER, decoder), output).map(drop)
    })
}

/// Gives a scratch file with what `program`, or else `library`, makes of the input.
pub(crate) fn unpack<R: Read>(
    program: &str,
    mut input: R,
    library: impl FnOnce(BufReader<R>, &mut File) -> io::Result<()>,
) -> io::Result<File> {
    let mut output = scratch_file()?;
    match filter(&[program, "-dc"], &mut input, output.try_clone()?.into()) {
        Some(outcome) => outcome.map(|_| output),
        None => library(BufReader::with_capacity(BUFFER, input), &mut output).map(|()| output),
    }
}

/// `None`, with the input unread, if the library is to do the work.
fn filter(words: &[&str], input: &mut impl Read, output: Stdio) -> Option<io::Result<Vec<u8>>> {
    if !cfg!(all(debug_assertions, unix)) {
        return None;
    }
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped());
    let mut child = command.spawn().ok()?;
    let fed = io::copy(&mut BufReader::with_capacity(BUFFER, input), &mut child.stdin.take()?);
    Some(child.wait_with_output().and_then(|output| {
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
        }
        fed.map(|_| output.stdout)
    }))
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use super::*;

    #[test]
    fn a_program_and_the_library_agree() {
        let bytes: Vec<u8> = (0..300_000u32).map(|number| (number % 251) as u8).collect();
        assert_eq!(sha256(&bytes[..]).unwrap(), super::super::sha256(&bytes));

        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(&bytes).unwrap();
        let packed = packer.finish().unwrap();
        let copy =
            |mut input: BufReader<&[u8]>, output: &mut File| io::copy(&mut input, output).map(drop);
        for mut file in
            [gunzip(&packed[..]).unwrap(), unpack("no-such-program", &bytes[..], copy).unwrap()]
        {
            let mut unpacked = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut unpacked)).unwrap();
            assert!(unpacked == bytes);
        }
        assert!(gunzip(&packed[..packed.len() / 2]).is_err());
    }
}
