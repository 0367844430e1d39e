//! The work that prepares a new container, in stages after each of which it can be cached.

use super::hooks::{origins, project};
use super::{Hook, ModuleHooks, Plan};
use crate::container::run_user_code;
use crate::host::json;
use crate::spec::SeedKey;
use crate::{Container, Error, Result};

pub(super) struct SetUp {
    /// Never empty.
    pub(super) stages: Vec<Stage>,
    /// What runs in every container, after the stages.
    pub(super) uncached: Vec<Hook>,
}

pub(super) struct Stage {
    pub(super) kind: StageKind,
    pub(super) hooks: Vec<Hook>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StageKind {
    /// What the image does before it is ready, such as `initdb`.
    Boot,
    /// The module's own set-up, such as init scripts.
    Initialize,
    KeyedSeeds,
}

impl Plan {
    pub(super) fn set_up(&self) -> SetUp {
        let ModuleHooks { initialize, finish, started, .. } = self.module.clone();
        let request = &self.request;
        let mut keyed: Vec<Hook> = request.seeds.iter().map(|seed| seed.hook.clone()).collect();
        let mut uncached = keyed.split_off(request.keyed_seeds);

        let mut stages = vec![Stage { kind: StageKind::Boot, hooks: Vec::new() }];
        // Without either, a state from before it would serve no other start.
        if request.spec.caching.module_identity.is_some() || !request.warm_rehearsals.is_empty() {
            stages.push(Stage { kind: StageKind::Initialize, hooks: Vec::new() });
        }
        last_hooks(&mut stages).push(initialize);
        if !keyed.is_empty() {
            stages.push(Stage { kind: StageKind::KeyedSeeds, hooks: keyed });
        }
        if uncached.is_empty() { last_hooks(&mut stages) } else { &mut uncached }.push(finish);
        uncached.push(started);
        SetUp { stages, uncached }
    }

    /// For each stage, a key that holds all that has shaped the container by its end. It reads
    /// files, so it may give other keys later.
    pub(super) fn stage_keys(&self) -> Result<Vec<String>> {
        let Self { connection, request, module, image, fixture_path, .. } = self;
        let backend = (connection.name, connection.backend.endpoint());
        let is_built_in = module.type_name.starts_with("rightsize::");
        let code = (env!("CARGO_PKG_VERSION"), module.type_name, (!is_built_in).then(project));
        let mut key = json::digest(&(backend, code, request.boot_key(&image.info.id)?));
        let mut keys = Vec::new();
        for Stage { kind, hooks } in self.set_up().stages {
            let facts = match kind {
                StageKind::Boot => String::new(),
                StageKind::Initialize => {
                    json::text(&((module.identity)()?, origins(&request.warm_rehearsals)))
                }
                StageKind::KeyedSeeds => {
                    let seed_keys = request.spec.caching.seed_keys.iter().map(SeedKey::text);
                    let seeds = origins(&request.seeds[..request.keyed_seeds]);
                    json::text(&(
                        seed_keys.collect::<Result<Vec<_>>>()?,
                        project(),
                        fixture_path,
                        seeds,
                    ))
                }
            };
            key = json::digest(&(key, facts, hooks.len()));
            keys.push(key.clone());
        }
        Ok(keys)
    }
}

fn last_hooks(stages: &mut [Stage]) -> &mut Vec<Hook> {
    &mut stages.last_mut().expect("the boot is a stage").hooks
}

pub(super) async fn run_hooks(container: &Container, hooks: &[Hook]) -> Result<()> {
    for hook in hooks {
        let (hook, subject) = (hook.clone(), container.clone());
        let outcome = run_user_code(move || hook(subject)).await;
        outcome.map_err(|cause| Error::Seed { container: container.instance().label(), cause })?;
    }
    Ok(())
}
