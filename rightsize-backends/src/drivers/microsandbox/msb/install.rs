//! Downloads the pinned release, into the layout that the other rightsize libraries use.

use std::env::{self, consts::ARCH};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ureq::{Agent, Body};

use crate::host::scale_timeout;
use crate::host::supervised::context::Context;
use crate::host::{self, Hashing, Lock, http};
use crate::{Failure, Result};

pub(super) const VERSION: &str = "0.7.11";
const RELEASES: &str = "https://github.com/superradcompany/microsandbox/releases/download";
const LIBRARY: &str = "lib/libkrunfw.so.5.6.1";
const PROGRAM: &str = "bin/msb";

const LARGEST_ASSET: u64 = 1 << 30;
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(30 * 60);
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

pub(super) fn existing() -> Option<PathBuf> {
    installed(&directory())
}

pub(super) fn pinned_release() -> Result<PathBuf> {
    let mirror = env::var("RIGHTSIZE_MSB_MIRROR").unwrap_or_default();
    let releases = Some(mirror.trim().trim_end_matches('/')).filter(|url| !url.is_empty());
    install(releases.unwrap_or(RELEASES), &directory()).map_err(|failure| {
        failure.with_hint(format!(
            "try again, name a copy of the releases in `RIGHTSIZE_MSB_MIRROR`, \
             or install msb {VERSION} and name it in `MSB_PATH`"
        ))
    })
}

fn directory() -> PathBuf {
    host::cache_dir().join("msb").join(VERSION)
}

fn installed(directory: &Path) -> Option<PathBuf> {
    Some(directory.join(PROGRAM)).filter(|it| it.is_file() && directory.join(LIBRARY).is_file())
}

fn install(releases: &str, directory: &Path) -> Result<PathBuf> {
    let _lock = Lock::acquire(&directory.join("install.lock"))
        .cannot(format_args!("install msb in `{}`", directory.display()))?;
    if let Some(program) = installed(directory) {
        return Ok(program);
    }
    let url = format!("{releases}/v{VERSION}");
    let release = Release { agent: http::agent(http::is_loopback(&url)), url };
    let checksums = release.get("checksums.sha256")?.read_to_string();
    let checksums = checksums.cannot("download `checksums.sha256`")?;
    // The program comes last, so that whoever finds it finds the whole.
    for (asset, path) in
        [(format!("libkrunfw-linux-{ARCH}.so"), LIBRARY), (format!("msb-linux-{ARCH}"), PROGRAM)]
    {
        let unlisted = || Failure::other(format!("`checksums.sha256` does not list `{asset}`"));
        let checksum = checksum_of(&asset, &checksums).ok_or_else(unlisted)?;
        // Under a fixed name, so that what a kill leaves is overwritten.
        let (unfinished, path) = (directory.join("download.part"), directory.join(path));
        release.download(&asset, checksum, &unfinished).inspect_err(|_| {
            let _ = fs::remove_file(&unfinished);
        })?;
        host::create_parent(&path)?;
        fs::rename(unfinished, path)?;
    }
    Ok(directory.join(PROGRAM))
}

/// Reads what `sha256sum` writes.
fn checksum_of<'a>(asset: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let (checksum, name) = line.trim().split_once(char::is_whitespace)?;
        (name.trim_start().trim_start_matches('*') == asset).then_some(checksum)
    })
}

struct Release {
    agent: Agent,
    /// It may hold a password, so no message shows it.
    url: String,
}

impl Release {
    fn get(&self, asset: &str) -> Result<Body> {
        let request = self.agent.get(format!("{}/{asset}", self.url)).config();
        let request = request
            .http_status_as_error(true)
            .timeout_recv_body(Some(scale_timeout(LONGEST_DOWNLOAD)));
        let response = request.build().call().map_err(|error| match error {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the mirror is no URL".to_owned(),
            error => error.to_string(),
        });
        Ok(response.cannot(format_args!("download `{asset}` of msb {VERSION}"))?.into_body())
    }

    fn download(&self, asset: &str, checksum: &str, path: &Path) -> Result<()> {
        let body = self.get(asset)?;
        let total = body.content_length();
        let mut progress = Progress::begin(asset, total, body.into_reader().take(LARGEST_ASSET));
        let mut file = Hashing::new(io::BufWriter::with_capacity(1 << 18, File::create(path)?));
        io::copy(&mut progress, &mut file).cannot(format_args!("download all of `{asset}`"))?;
        let (file, actual) = file.finish();
        if !actual.eq_ignore_ascii_case(checksum) {
            return Err(Failure::other(format!(
                "the download of `{asset}` has the checksum {actual}, and not {checksum:.64}"
            )));
        }
        let file = file.into_inner().map_err(io::Error::from)?;
        file.set_permissions(Permissions::from_mode(0o755))?;
        progress.report();
        Ok(file.sync_all()?)
    }
}

/// A reader that tells the user how far it has come.
struct Progress<'a, R> {
    reader: R,
    asset: &'a str,
    done: u64,
    total: Option<u64>,
    reported: Instant,
}

impl<'a, R> Progress<'a, R> {
    fn begin(asset: &'a str, total: Option<u64>, reader: R) -> Self {
        let mut progress = Self { reader, asset, done: 0, total, reported: Instant::now() };
        progress.report();
        progress
    }

    fn report(&mut self) {
        let megabytes = |bytes: u64| format!("{:.1}", bytes as f64 / 1e6);
        let total = self.total.map(|total| format!(" of {}", megabytes(total))).unwrap_or_default();
        let (asset, done) = (self.asset, megabytes(self.done));
        // Past the test harness's capture, or a long download would look like a hung test.
        let line = format!("rightsize: downloading {asset}: {done}{total} MB\n");
        let _ = io::stderr().write_all(line.as_bytes());
        self.reported = Instant::now();
    }
}

impl<R: Read> Read for Progress<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.done += read as u64;
        if self.reported.elapsed() >= REPORT_INTERVAL {
            self.report();
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_checksums_however_they_were_saved() {
        let checksums = "\u{feff}AA  msb-linux\r\n\r\nbb *msb\r\ncc\tlib.so";
        let found = ["msb-linux", "msb", "lib.so", "lib"].map(|it| checksum_of(it, checksums));
        assert_eq!(found, [Some("AA"), Some("bb"), Some("cc"), None]);
    }
}
