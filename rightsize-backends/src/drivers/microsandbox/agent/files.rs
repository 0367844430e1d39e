//! The guest's files, as its root sees them.

use std::io::{self, Cursor, Read};

use serde::{Deserialize, Serialize};

use super::{Agent, Data};

/// How much of a file goes in one message.
const CHUNK: u64 = 2 << 20;
const ENTRIES_AT_ONCE: u32 = 512;

#[derive(Serialize)]
enum Operation<'a> {
    Stat { path: &'a str, follow_symlink: bool },
    SetStat { path: &'a str, follow_symlink: bool, attrs: Attributes },
    ReadLink { path: &'a str },
    Symlink { target: &'a str, link_path: &'a str },
    Mkdir { path: &'a str, mode: Option<u32> },
    Remove { path: &'a str },
    RemoveDir { path: &'a str, recursive: bool },
    Copy { src: &'a str, dst: &'a str },
    OpenFile { path: &'a str, options: OpenOptions },
    OpenDir { path: &'a str },
    CloseHandle { handle: u64 },
    Read { handle: u64, offset: u64, len: u64 },
    Write { handle: u64, offset: u64, len: u64 },
    ReadDir { handle: u64, limit: u32 },
}

#[derive(Default, Serialize)]
struct OpenOptions {
    read: bool,
    write: bool,
    append: bool,
    create: bool,
    truncate: bool,
    create_new: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Attributes {
    pub(crate) mode: Option<u32>,
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
    pub(crate) mtime: Option<i64>,
}

#[derive(Deserialize)]
struct Response {
    error: Option<String>,
    data: Option<Answer>,
}

#[derive(Deserialize)]
enum Answer {
    Stat(Entry),
    List(Vec<Entry>),
    Handle(u64),
    Path(String),
}

#[derive(Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    pub(crate) mode: u32,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) mtime: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    File,
    Dir,
    Symlink,
    #[serde(other)]
    Other,
}

/// Takes the answer that an operation must have.
macro_rules! answer {
    ($variant:ident, $call:expr) => {
        match $call? {
            Some(Answer::$variant(answer)) => Ok(answer),
            _ => Err(io::Error::other("the microVM's agent gave an answer of the wrong kind")),
        }
    };
}

impl Agent {
    /// Describes what `path` leads to.
    pub(crate) fn metadata(&mut self, path: &str) -> io::Result<Entry> {
        answer!(Stat, self.call(Operation::Stat { path, follow_symlink: true }))
    }

    pub(crate) fn symlink_metadata(&mut self, path: &str) -> io::Result<Entry> {
        answer!(Stat, self.call(Operation::Stat { path, follow_symlink: false }))
    }

    /// A change of owner comes after that of the mode, and clears the set-id bits.
    pub(crate) fn set(&mut self, path: &str, follow: bool, attrs: Attributes) -> io::Result<()> {
        self.call(Operation::SetStat { path, follow_symlink: follow, attrs }).map(drop)
    }

    pub(crate) fn read_link(&mut self, path: &str) -> io::Result<String> {
        answer!(Path, self.call(Operation::ReadLink { path }))
    }

    pub(crate) fn symlink(&mut self, target: &str, link_path: &str) -> io::Result<()> {
        self.call(Operation::Symlink { target, link_path }).map(drop)
    }

    /// `mode` is for the last directory, whether or not that is new.
    pub(crate) fn create_dir_all(&mut self, path: &str, mode: Option<u32>) -> io::Result<()> {
        self.call(Operation::Mkdir { path, mode }).map(drop)
    }

    pub(crate) fn remove_file(&mut self, path: &str) -> io::Result<()> {
        self.call(Operation::Remove { path }).map(drop)
    }

    pub(crate) fn remove_dir_all(&mut self, path: &str) -> io::Result<()> {
        self.call(Operation::RemoveDir { path, recursive: true }).map(drop)
    }

    pub(crate) fn copy(&mut self, src: &str, dst: &str) -> io::Result<()> {
        self.call(Operation::Copy { src, dst }).map(drop)
    }

    pub(crate) fn read_dir(&mut self, path: &str) -> io::Result<Vec<Entry>> {
        let handle = answer!(Handle, self.call(Operation::OpenDir { path }))?;
        let mut entries = Vec::new();
        loop {
            let more = Operation::ReadDir { handle, limit: ENTRIES_AT_ONCE };
            let more = answer!(List, self.call(more))?;
            let is_last = more.len() < ENTRIES_AT_ONCE as usize;
            entries.extend(more);
            if is_last {
                return self.call(Operation::CloseHandle { handle }).map(|_| entries);
            }
        }
    }

    /// Lends a reader of the file to `consume`.
    pub(crate) fn read<T>(
        &mut self,
        path: &str,
        consume: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<T> {
        let options = OpenOptions { read: true, ..OpenOptions::default() };
        let handle = answer!(Handle, self.call(Operation::OpenFile { path, options }))?;
        let mut reader = Reader { agent: self, handle, next: Some(0), chunk: Cursor::default() };
        let consumed = consume(&mut reader)?;
        self.call(Operation::CloseHandle { handle }).map(|_| consumed)
    }

    /// The start of a text file, which is all of one in `/proc` or `/sys`.
    pub(crate) fn read_to_string(&mut self, path: &str) -> io::Result<String> {
        self.read(path, |file| io::read_to_string(file.take(4 * CHUNK)))
    }

    pub(crate) fn write(&mut self, path: &str, mut content: impl Read) -> io::Result<()> {
        let options =
            OpenOptions { write: true, create: true, truncate: true, ..Default::default() };
        let handle = answer!(Handle, self.call(Operation::OpenFile { path, options }))?;
        let (mut offset, mut chunk) = (0, Vec::new());
        while let len @ 1.. = (&mut content).take(CHUNK).read_to_end(&mut chunk)? as u64 {
            self.begin(Operation::Write { handle, offset, len })?;
            for data in [&chunk[..], &[]] {
                self.sender.send("core.fs.data", &Data { data })?;
            }
            self.end(&mut Vec::new())?;
            offset += len;
            chunk.clear();
        }
        self.call(Operation::CloseHandle { handle }).map(drop)
    }

    fn call(&mut self, operation: Operation<'_>) -> io::Result<Option<Answer>> {
        self.begin(operation).and_then(|()| self.end(&mut Vec::new()))
    }

    fn begin(&mut self, op: Operation<'_>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Request<'a> {
            op: Operation<'a>,
        }
        self.request("core.fs.request", &Request { op })
    }

    fn end(&mut self, data: &mut Vec<u8>) -> io::Result<Option<Answer>> {
        loop {
            let message = self.receive()?;
            match &*message.kind {
                "core.fs.data" if data.len() as u64 <= CHUNK => data.extend(message.data()?),
                "core.fs.response" => {
                    let Response { error, data } = message.parse()?;
                    return error.map_or(Ok(data), |error| Err(guest_error(error)));
                }
                _ => return Err(message.unexpected()),
            }
        }
    }
}

struct Reader<'a> {
    agent: &'a mut Agent,
    handle: u64,
    /// Where the next chunk starts, if there can be one.
    next: Option<u64>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.chunk.read(buffer)?;
        let Some(offset) = self.next.filter(|_| read == 0 && !buffer.is_empty()) else {
            return Ok(read);
        };
        let mut chunk = Vec::new();
        self.agent.begin(Operation::Read { handle: self.handle, offset, len: CHUNK })?;
        self.agent.end(&mut chunk)?;
        self.next = (chunk.len() as u64 == CHUNK).then_some(offset + CHUNK);
        self.chunk = Cursor::new(chunk);
        self.chunk.read(buffer)
    }
}

/// The agent sends errors as text, such as `stat: No such file or directory (os error 2)`.
fn guest_error(text: String) -> io::Error {
    let number = || text.strip_suffix(')')?.rsplit_once("(os error ")?.1.parse().ok();
    number().map_or_else(|| io::Error::other(text.clone()), io::Error::from_raw_os_error)
}
