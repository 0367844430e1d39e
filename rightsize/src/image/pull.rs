//! Pulling an image, once for all who need it.

use std::time::Duration;

use rightsize_backends::{Failure, FailureKind, ImageInfo, Platform, PullPolicy, PullProgress};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::context::{Connection, context};
use crate::host::{self, Progress, json, settings};
use crate::spec::{PullOptions, parse_reference};

/// Between attempts.
const PAUSE_SECONDS: [u64; 4] = [1, 2, 4, 8];

/// How the last pull of an image ended.
#[derive(Serialize, Deserialize)]
struct Outcome {
    nonce: String,
    run: String,
    failure: Option<Failure>,
}

/// The name under which an image is pulled.
pub(crate) fn mirrored(name: &str) -> Result<String> {
    let image = parse_reference(name)?;
    let mirrored = settings().mirror.as_ref().and_then(|mirror| image.mirrored(mirror));
    Ok(mirrored.map_or_else(|| name.to_owned(), |image| image.to_string()))
}

/// Gives the backend's name for the image, which may be the mirror's.
pub(super) async fn ensure(
    connection: &Connection,
    written: &str,
    options: &PullOptions,
) -> Result<(String, ImageInfo)> {
    let name = mirrored(written)?;
    let failed = |failure| connection.failed(format!("pull `{name}`"), failure);
    let find = async |name: &str| {
        let info = options.find(connection, &parse_reference(name)?).await.map_err(failed)?;
        Result::<_>::Ok(info.map(|info| (name.to_owned(), info)))
    };
    if options.policy != PullPolicy::Always {
        // The mirror's comes first, since a backend whose nodes pull for themselves has every name.
        for known in [&name, written] {
            if let Some(found) = find(known).await? {
                return Ok(found);
            }
        }
    }
    if options.policy == PullPolicy::Never {
        let platform = options.platform.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
        return Err(failed(
            Failure::other(format!(
                "the backend lacks it{platform}, and the pull policy is `never`"
            ))
            .with_hint("pull or load it first, or change `RIGHTSIZE_PULL` or `with_pull_policy`"),
        ));
    }

    let image = parse_reference(&name)?.to_string();
    let key = (connection.name, connection.backend.endpoint(), image, &options.platform);
    let lock_path = super::lock_path(&json::digest(&key));
    let record = lock_path.with_extension("json");
    let earlier = json::read(&record).map(|it: Outcome| it.nonce);
    let _lock = host::lock_file(lock_path).await?;
    let is_current = match json::read(&record) {
        // Those who have waited for a pull share its failure, and do not each try in their turn.
        Some(Outcome { nonce, failure: Some(failure), .. }) if Some(&nonce) != earlier.as_ref() => {
            return Err(failed(failure));
        }
        Some(Outcome { run, failure: None, .. }) if run == context().run_mark() => true,
        _ => options.policy == PullPolicy::Missing,
    };
    if is_current && let Some(found) = find(&name).await? {
        return Ok(found);
    }
    let failure = fetch(connection, &name, options.platform.as_ref()).await.err();
    let outcome = Outcome { nonce: host::random_hex(16), run: context().run_mark(), failure };
    json::write(&record, &outcome)?;
    outcome.failure.map_or(Ok(()), Err).map_err(failed)?;
    // Not by platform: an engine that keeps several under one name describes only its own.
    let info = connection.backend.find_image(&parse_reference(&name)?).await.map_err(failed)?;
    let info = info.ok_or_else(|| failed(Failure::other("the pull ended without the image")))?;
    let mark = super::foreign_mark(connection, &info);
    let _ = match (&options.platform, &info.platform) {
        (Some(_), Some(platform)) if !super::is_own(connection, platform).await => {
            std::fs::write(mark, "")
        }
        _ => std::fs::remove_file(mark),
    };
    Ok((name, info))
}

/// Pulls the image, whether or not the backend has one of that name.
pub(crate) async fn fetch(
    connection: &Connection,
    name: &str,
    platform: Option<&Platform>,
) -> Result<(), Failure> {
    let (backend, image) = (&connection.backend, name.parse()?);
    let progress = Progress::begin("pulling", name, "waiting for the registry");
    let update = |PullProgress { done, total }| {
        if total > 0 {
            progress.update(&format!("{:.1} of {:.1} MB", done as f64 / 1e6, total as f64 / 1e6));
        }
    };
    let mut pauses = PAUSE_SECONDS.into_iter().map(Duration::from_secs);
    loop {
        let pull = match platform {
            Some(platform) => backend.pull_image_for(&image, platform, &update),
            None => backend.pull_image(&image, &update),
        };
        let Err(mut failure) = progress.report_during(pull).await else { break };
        let Some(pause) = pauses.next().filter(|_| failure.kind == FailureKind::Transient) else {
            let hint = "check the image's name and tag, and that its registry can be reached";
            failure.hint.get_or_insert_with(|| hint.to_owned());
            return Err(failure);
        };
        progress.report(&format!("{}; trying again in {pause:?}", failure.message));
        tokio::time::sleep(pause).await;
    }
    progress.end("pulled");
    Ok(())
}
