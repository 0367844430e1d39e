//! Scripts that an editor has saved in a way that Linux cannot run. A copy is never changed, so these
//! are refused.

use std::fs::File;
use std::io::{self, Read};

use super::files::{Content, Entry};
use crate::Error;

/// As much of the first line as the kernel reads.
const FIRST_LINE_LIMIT: usize = 256;

pub(super) fn refusal(guest_path: &str, entry: &Entry) -> io::Result<Option<Error>> {
    let path = format!("{guest_path}{}", entry.suffix);
    let mut start = Vec::new();
    match entry.content {
        _ if entry.mode & 0o111 == 0 && !is_named_as_script(&path) => {}
        Content::Bytes(bytes) => start.extend(bytes.iter().take(FIRST_LINE_LIMIT)),
        Content::Path(source, kind) if kind.is_file() => {
            File::open(source)?.take(FIRST_LINE_LIMIT as u64).read_to_end(&mut start)?;
        }
        Content::Path(..) => {}
    }
    // On Windows each file counts as executable, and may be meant for an interpreter's command line.
    let is_program = cfg!(unix) && entry.mode & 0o111 != 0;
    Ok(flaw(&path, &start, is_program).map(|flaw| {
        Error::invalid(
            format!("the script that is copied to `{path}` {flaw}, so it cannot run"),
            "save it as UTF-8 with LF line ends and no byte-order mark; `*.sh text eol=lf` in \
             `.gitattributes` keeps it so",
        )
    }))
}

fn flaw(path: &str, start: &[u8], is_program: bool) -> Option<&'static str> {
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let start = String::from_utf8_lossy(start);
    let unmarked = start.trim_start_matches('\u{feff}');
    // A later line may hold a carriage return on purpose.
    let line = unmarked.split('\n').next()?;
    let is_script = is_named_as_script(path)
        || line.starts_with("#!") && (is_program || line.split(['/', ' ', '\r']).any(is_shell));
    if !is_script {
        None
    } else if is_utf16 {
        Some("is UTF-16")
    } else if line.contains('\0') {
        None
    } else if line.ends_with('\r') {
        Some("has CRLF line ends")
    } else {
        (unmarked != start).then_some("begins with a byte-order mark")
    }
}

/// `.ash` and `.dash` are the endings of other kinds of file too.
fn is_named_as_script(path: &str) -> bool {
    [".sh", ".bash", ".ksh", ".zsh"].iter().any(|ending| path.ends_with(ending))
}

fn is_shell(word: &str) -> bool {
    matches!(word, "sh" | "ash" | "bash" | "dash" | "ksh" | "zsh")
}
