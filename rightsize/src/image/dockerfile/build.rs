//! Building an image, and getting it to the backend that is to run it.

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::Duration;

use rightsize_backends::oci::image_archive;
use rightsize_backends::{BuildSpec, Driver, Failure, FailureKind, ImageInfo, Platform, Reference};

use super::context::BuildContext;
use super::stages::Plan;
use crate::Result;
use crate::context::{Connection, context};
use crate::error::indented;
use crate::host::{self, Progress, json, runtime};
use crate::image::local::remove_predecessor;
use crate::image::{lock_path, pull};
use crate::spec::{Build, PullOptions, parse_reference};

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);

pub(in crate::image) async fn ensure(
    connection: &'static Connection,
    build: Build,
    options: PullOptions,
) -> Result<(String, ImageInfo)> {
    let (shown, text) = (build.to_string(), build.text()?);
    let failed = |failure| connection.failed(format!("build `{shown}`"), failure);
    let builder = builder_for(connection).await.map_err(failed)?;
    let own = Platform::new(&builder.backend.architecture().await.map_err(failed)?, None);
    let platform = options.platform.as_ref().unwrap_or(&own);
    let plan = Plan::of(&text, &build.arguments, build.target.as_deref(), [&own, platform])?;
    let (sent, base_ids) = provide_bases(&builder, &text, &plan, &options).await?;
    // The builder takes either line end, but would keep a CR in the script of a here-document.
    let sent = if plan.has_heredoc { sent.replace("\r\n", "\n") } else { sent };

    let lineage = build.lineage(platform);
    let record = |of: &Connection| lock_path(&lineage).with_extension(format!("{}.tag", of.name));
    let _lock = host::lock_file(lock_path(&lineage)).await?;
    let mut spec = BuildSpec::default();
    (spec.arguments, spec.target) = (build.arguments.clone(), build.target.clone());
    // The classic builder confuses platforms where one name holds several.
    let has_foreign_base =
        plan.bases.iter().flat_map(|it| &it.platform).any(|it| !it.accepts(&own));
    (spec.no_cache, spec.needs_buildkit) =
        (build.no_cache, plan.needs_buildkit || has_foreign_base);
    spec.platform = options.platform.clone();
    let is_unchanged = sent == text;
    let (files, digest) = runtime::run_blocking(move || {
        let files = BuildContext::gather(&build)?;
        build.digest(&text, &files).map(|digest| (files, digest))
    })
    .await?;
    let inputs = (digest, base_ids, platform, spec.no_cache.then(|| context().run_mark()));
    spec.tag = format!("rightsize/built:{}", &json::digest(&inputs)[..32]);
    let image = parse_reference(&spec.tag)?;
    if let Some(info) = connection.backend.find_image(&image).await.map_err(failed)? {
        return Ok((spec.tag, info));
    }

    if builder.backend.find_image(&image).await.map_err(failed)?.is_none() {
        let progress = Progress::begin("building", &shown, "sending the context");
        let archive;
        (archive, spec.dockerfile) =
            runtime::run_blocking(move || files.pack(&sent, is_unchanged)).await?;
        let built = progress.report_during(run_build(&builder, &spec, &archive, &progress));
        built.await.map_err(failed)?;
        progress.end("built");
        remove_predecessor(&builder, &record(&builder), &spec.tag).await;
    }
    if builder.name != connection.name {
        copy_image(&builder, connection, &image).await.map_err(failed)?;
        remove_predecessor(connection, &record(connection), &spec.tag).await;
    }
    let info = connection.backend.find_image(&image).await.map_err(failed)?;
    Ok((spec.tag, info.ok_or_else(|| failed(Failure::other("the build ended without the image")))?))
}

async fn run_build(
    builder: &Connection,
    spec: &BuildSpec,
    mut context: &File,
    progress: &Progress<'_>,
) -> Result<(), Failure> {
    let mut attempt = 1;
    loop {
        context.rewind()?;
        let update = |step: &str| progress.update(step);
        match builder.backend.build_image(spec, context.try_clone()?, &update).await {
            Err(failure) if failure.kind == FailureKind::Transient && attempt < ATTEMPTS => {
                tokio::time::sleep(FIRST_PAUSE * attempt).await;
            }
            outcome => return outcome,
        }
        attempt += 1;
    }
}

/// The backend in use if it can build, and otherwise the first that can.
async fn builder_for(connection: &Connection) -> Result<Connection, Failure> {
    if connection.backend.capabilities().image_builds {
        return Ok(Connection { name: connection.name, backend: Arc::clone(&connection.backend) });
    }
    let mut attempts = Vec::new();
    for driver in Driver::automatic().filter(|driver| driver.name() != connection.name) {
        match driver.connect().await {
            Ok(backend) if backend.capabilities().image_builds => {
                return Ok(Connection { name: driver.name(), backend });
            }
            Ok(_) => {}
            Err(failure) => attempts.push(format!("{}: {}", driver.name(), failure.message)),
        }
    }
    Err(Failure::unsupported(format!(
        "Dockerfiles without a backend that builds{}",
        indented(&attempts)
    ))
    .with_hint("start Docker or Podman, or use `Image::from_binary` or `Image::from_archive`"))
}

/// We pull them and not the builder, so that they get the logins, the mirror and the retries that
/// other images do. Gives the Dockerfile with the mirror's names, and the images' ids.
async fn provide_bases(
    builder: &Connection,
    text: &str,
    plan: &Plan,
    options: &PullOptions,
) -> Result<(String, Vec<String>)> {
    let (mut text, mut ids) = (text.to_owned(), Vec::new());
    for base in plan.bases.iter().rev() {
        let platform = base.platform.clone().or(options.platform.clone());
        let (name, info) =
            pull::ensure(builder, &base.name, &PullOptions { platform, ..*options }).await?;
        if name != base.name {
            text.replace_range(base.span.clone(), &name);
        }
        ids.push(info.id);
    }
    Ok((text, ids))
}

async fn copy_image(from: &Connection, to: &Connection, image: &Reference) -> Result<(), Failure> {
    let (saved, tag) = (from.backend.export_image(image).await?, image.familiar());
    // Each engine spells the name in its own way.
    let archive = runtime::run_blocking(move || image_archive::retag(&saved, &tag)).await?;
    to.backend.load_images(archive).await
}
