//! Downloads the pinned release, into the layout that the other rightsize libraries use.

use std::env::{self, consts::ARCH};
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ureq::{Agent, Body};

use crate::host::scale_timeout;
use crate::host::supervised::context::Context;
use crate::host::{self, Lock, bulk, http};
use crate::{Failure, Result};

pub(super) const VERSION: &str = "0.7.11";
const RELEASES: &str = "https://github.com/superradcompany/microsandbox/releases/download";
const LIBRARY: &str = "lib/libkrunfw.so.5.6.1";
const PROGRAM: &str = "bin/msb";

/// The SHA-256 of the library and of the program. A list from where they are downloaded would prove
/// nothing, so these are of the same files in the makers' Python package.
const CHECKSUMS: [&str; 2] = if cfg!(target_arch = "x86_64") {
    [
        "3854efcd3fe625528fa00207d97586d9790db8c436bb6881a43986604336d18e",
        "02230b0d0ccab4da487c96282ef06bc366a603f0b95201e999cf9e13df31767e",
    ]
} else {
    [
        "2cec662bc03134d426f312aa9d72bfbd19d876f6f39d36395cb4d34862194d4e",
        "ce6b85d71d73165d982745d3b85c425603157b8522f53f287b206a4f502de2d1",
    ]
};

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
    let release = Release { agent: http::agent(&url, &http::Trust::default())?, url };
    let [library, program] = CHECKSUMS;
    // The program comes last, so that whoever finds it finds the whole.
    for (asset, checksum, path) in [
        (format!("libkrunfw-linux-{ARCH}.so"), library, LIBRARY),
        (format!("msb-linux-{ARCH}"), program, PROGRAM),
    ] {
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
        let mut file = io::BufWriter::with_capacity(1 << 18, File::create(path)?);
        io::copy(&mut progress, &mut file).cannot(format_args!("download all of `{asset}`"))?;
        let file = file.into_inner().map_err(io::Error::from)?;
        let actual = bulk::sha256(File::open(path)?)?;
        if actual != checksum {
            return Err(Failure::other(format!(
                "the download of `{asset}` has the checksum {actual}, and not {checksum}"
            )));
        }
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
        host::say(&format!("downloading {asset}: {done}{total} MB"));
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
