//! A service's `image` or `build`, and when that is pulled.

use std::path::Path;

use super::keys::{allow_only, refusal};
use super::workload::pairs;
use crate::compose::reader::{Node, Project};
use crate::{ContainerBuilder, Image, PullPolicy, Result};

const HONOURED: &str = "args context dockerfile dockerfile_inline no_cache platforms pull target";
const WITHOUT_EFFECT: &str = "cache_from cache_to labels provenance sbom tags";

pub(super) fn apply(
    mut builder: ContainerBuilder,
    project: &Project,
    service: &Node,
) -> Result<ContainerBuilder> {
    builder =
        service.text_of("platform").into_iter().fold(builder, ContainerBuilder::with_platform);
    let (name, policy) = (service.text_of("image"), service.get("pull_policy"));
    let pulls = name.is_some() && service.text_of("pull_policy") == Some("always");
    // An image of that name on the machine could be out of date, so it is built whenever the files say how.
    let build = service.get("build").or_else(|| project.build_of(name?)).filter(|_| !pulls);
    if let Some(build) = build {
        if let ([only], None) = (build.items_of("platforms"), service.get("platform")) {
            builder = builder.with_platform(only.text().unwrap_or_default());
        }
        builder = builder.with_image(built(build)?);
        return Ok(if build.is_on("pull") {
            builder.with_pull_policy(PullPolicy::Always)
        } else {
            builder
        });
    }
    builder = builder.with_image(name.unwrap_or_default());
    match policy.map(|policy| (policy, policy.text().unwrap_or_default())) {
        None | Some((_, "missing" | "build")) => Ok(builder),
        Some((_, "always")) => Ok(builder.with_pull_policy(PullPolicy::Always)),
        Some((_, "never")) => Ok(builder.with_pull_policy(PullPolicy::Never)),
        Some((policy, _)) => {
            Err(refusal(policy, "is not supported with a period", "give `always` or `missing`"))
        }
    }
}

fn built(build: &Node) -> Result<Image> {
    allow_only(build, &[HONOURED, WITHOUT_EFFECT].join(" "))?;
    let context = build.get("context").unwrap_or(build);
    let folder = Path::new(context.text().unwrap_or_default());
    if !folder.is_dir() {
        let problem = format!("names `{}`, which is no folder of this machine", context.shown());
        return Err(context.error(
            problem,
            "give a folder, or another image with `with_service` and `with_image`",
        ));
    }
    let mut image = Image::from_dockerfile(folder);
    match (build.text_of("dockerfile_inline"), build.text_of("dockerfile")) {
        (Some(text), _) => image = image.with_dockerfile_text(text),
        (None, None | Some("Dockerfile")) => {}
        (None, Some(file)) => image = image.with_dockerfile(folder.join(file)),
    }
    image = pairs(build, "args").fold(image, |it, (name, value)| it.with_build_arg(name, value));
    image = build.text_of("target").into_iter().fold(image, Image::with_target);
    Ok(if build.is_on("no_cache") { image.with_no_cache() } else { image })
}
