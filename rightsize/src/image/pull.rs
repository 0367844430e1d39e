//! Pulling a missing image, once for all who need it, where the user can see it.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rightsize_backends::{Failure, FailureKind, ImageInfo, PullProgress, Reference, host};

use crate::Result;
use crate::connection::Connection;
use crate::engine::{self, lock};

const ATTEMPTS: u32 = 4;
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn ensure(connection: &'static Connection, name: &str) -> Result<ImageInfo> {
    let (backend, image) = (&connection.backend, super::parse(name)?);
    let failed = |failure| connection.failed(format!("pull `{name}`"), failure);
    if let Some(info) = backend.find_image(&image).await.map_err(failed)? {
        return Ok(info);
    }
    let _lock = engine::lock_file(super::lock_path(&host::sha256(image.to_string()))).await?;
    if let Some(info) = backend.find_image(&image).await.map_err(failed)? {
        return Ok(info);
    }
    fetch(connection, name, &image).await?;
    let info = backend.find_image(&image).await.map_err(failed)?;
    info.ok_or_else(|| failed(Failure::other("the pull ended without the image")))
}

/// Pulls the image, whether or not the backend has one of that name.
pub(crate) async fn fetch(connection: &Connection, name: &str, image: &Reference) -> Result<()> {
    let failed = |failure| connection.failed(format!("pull `{name}`"), failure);
    let progress = Progress::begin(name);
    let update = |now| *lock(&progress.latest) = now;
    for attempt in 1.. {
        match progress.report_during(connection.backend.pull_image(image, &update)).await {
            Ok(()) => break,
            Err(failure) if failure.kind == FailureKind::Transient && attempt < ATTEMPTS => {
                tokio::time::sleep(Duration::from_secs(1 << (attempt - 1))).await;
            }
            Err(failure) if failure.hint.is_some() => return Err(failed(failure)),
            Err(failure) => {
                let hint = "check the image's name and tag, and that its registry can be reached";
                return Err(failed(failure.with_hint(hint)));
            }
        }
    }
    progress.end();
    Ok(())
}

struct Progress<'a> {
    image: &'a str,
    began: Instant,
    latest: Mutex<PullProgress>,
}

impl<'a> Progress<'a> {
    fn begin(image: &'a str) -> Self {
        say(&format!("pulling {image}"));
        Self { image, began: Instant::now(), latest: Mutex::default() }
    }

    /// By the clock and not by the backend's events, so that a stalled download shows as one.
    async fn report_during<T>(&self, mut pull: impl Future<Output = T> + Unpin) -> T {
        loop {
            if let Ok(outcome) = tokio::time::timeout(REPORT_INTERVAL, &mut pull).await {
                return outcome;
            }
            let PullProgress { done, total } = *lock(&self.latest);
            let [done_mb, total_mb] = [done, total].map(|bytes| bytes as f64 / 1e6);
            say(&match total {
                0 => format!("pulling {}: waiting for the registry", self.image),
                _ => format!("pulling {}: {done_mb:.1} of {total_mb:.1} MB", self.image),
            });
        }
    }

    fn end(&self) {
        say(&format!("pulled {} in {:.1?}", self.image, self.began.elapsed()));
    }
}

/// Goes past the test harness's capture, or a long pull would look like a hung test.
fn say(message: &str) {
    let _ = io::stderr().write_all(format!("rightsize: {message}\n").as_bytes());
}
