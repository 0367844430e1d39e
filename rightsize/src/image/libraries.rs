//! What an ELF program needs beside itself.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use elf::endian::AnyEndian;
use elf::{ElfStream, abi};

use crate::context::context;
use crate::{Error, Result};

pub(super) const LIBRARY_DIRECTORY: &str = "/lib";

/// Before version 2.34, glibc opens these to resolve names, though no program lists them.
const RESOLVERS: [&str; 3] = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"];

pub(super) struct Elf {
    pub(super) architecture: &'static str,
    /// `None` for a static program.
    interpreter: Option<String>,
}

impl Elf {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io("read", path))?;
        Self::parse(&file).ok_or_else(|| unsupported(path, "is not a Linux ELF program"))
    }

    fn parse(mut file: &File) -> Option<Self> {
        let elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
        let runs = matches!(elf.ehdr.e_type, abi::ET_EXEC | abi::ET_DYN) && elf.ehdr.e_entry != 0;
        if !runs || !matches!(elf.ehdr.osabi, abi::ELFOSABI_SYSV | abi::ELFOSABI_LINUX) {
            return None;
        }
        let architecture = match elf.ehdr.e_machine {
            abi::EM_X86_64 => "x86_64",
            abi::EM_AARCH64 => "aarch64",
            abi::EM_386 => "x86",
            abi::EM_ARM => "arm",
            abi::EM_RISCV => "riscv64",
            abi::EM_PPC64 => "powerpc64",
            abi::EM_S390 => "s390x",
            _ => "another processor",
        };
        let mut interpreter = None;
        if let Some(segment) = elf.segments().iter().find(|it| it.p_type == abi::PT_INTERP) {
            file.seek(SeekFrom::Start(segment.p_offset)).ok()?;
            let name = BufReader::new(file.take(4096)).split(0).next()?.ok()?;
            interpreter = Some(String::from_utf8(name).ok()?);
        }
        Some(Self { architecture, interpreter })
    }

    /// Each file's path in the image, and here. The program's own loader says which they are.
    pub(super) fn libraries(&self, program: &Path) -> Result<Vec<(String, PathBuf)>> {
        let Some(interpreter) = &self.interpreter else { return Ok(Vec::new()) };
        let listing =
            Command::new(interpreter).arg("--list").arg(program).stdin(Stdio::null()).output();
        let listing = listing.map_err(|_| {
            unsupported(
                program,
                &format!("needs the loader `{interpreter}`, which does not run here"),
            )
        })?;
        if !listing.status.success() {
            let reason = String::from_utf8_lossy(&listing.stderr);
            return Err(unsupported(
                program,
                &format!("cannot be loaded here ({})", reason.trim()),
            ));
        }
        let mut files = vec![(interpreter.clone(), PathBuf::from(interpreter))];
        for (name, path) in String::from_utf8_lossy(&listing.stdout).lines().filter_map(listed) {
            if name == "libc.so.6" {
                let resolvers = RESOLVERS.map(|name| (in_image(name), path.with_file_name(name)));
                files.extend(resolvers.into_iter().filter(|(_, path)| path.exists()));
            }
            files.push((in_image(name), path.to_owned()));
        }
        Ok(files)
    }
}

/// Reads `name => path (address)`, or `path (address)` for a library that is asked for by path.
fn listed(line: &str) -> Option<(&str, &Path)> {
    let (entry, _address) = line.trim().rsplit_once(" (")?;
    let (name, path) = entry.split_once(" => ").unwrap_or((entry, entry));
    path.contains('/').then(|| (name, Path::new(path)))
}

fn in_image(name: &str) -> String {
    if name.starts_with('/') { name.to_owned() } else { format!("{LIBRARY_DIRECTORY}/{name}") }
}

fn unsupported(program: &Path, reason: &str) -> Error {
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    Error::Unsupported {
        backend: context().existing_connection().map_or("any", |connection| connection.name),
        feature: format!("`{}`, which {reason}", program.display()),
        hint: format!("cross-compile a static Linux program, as with `--target {target}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_loaders_listing() {
        let listing = "\tlinux-vdso.so.1 (0x7ffd)\n\tlibz.so.1 => /my (old) libs/libz.so.1 (0x7f1)\n\
                       \t/lib64/ld-linux-x86-64.so.2 (0x7f2)";
        let found: Vec<_> = listing.lines().filter_map(listed).collect();
        let loader = "/lib64/ld-linux-x86-64.so.2";
        assert_eq!(
            found,
            [("libz.so.1", Path::new("/my (old) libs/libz.so.1")), (loader, Path::new(loader))]
        );
    }
}
