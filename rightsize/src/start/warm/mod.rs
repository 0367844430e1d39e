//! Warm starts: a container's files, cached as they are after a stage of its set-up.
//!
//! A state is used only where it is known to equal a cold start. Whatever cannot be shown costs
//! time, and never fails the start.

mod cache;
mod capture;
mod files;
mod inventory;
mod twin;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rightsize_backends::{EngineOption, FailureKind, Layer};

pub(super) use self::cache::CachedState;
#[cfg(feature = "cli")]
pub(crate) use self::cache::evict;
use self::capture::capture;
pub(super) use self::files::Baseline;
pub use self::twin::Twins;
use super::boot::{Naming, Origin, Preload, Starting};
use super::set_up::StageKind;
use super::{Plan, Request};
use crate::container::run_user_code;
use crate::error::Chain;
use crate::host::{self, HeldLock, runtime, scale_timeout, settings};
use crate::spec::Storage;
use crate::{Container, Error, Result};

/// How long to wait for another start's set-up, rather than repeat it.
const PATIENCE: Duration = Duration::from_secs(60);

/// A rehearsal may take this long, and some times as long as the real set-up. On a twin whose clock
/// stands still, a script may never end.
const REHEARSAL_TIME: Duration = Duration::from_secs(30);

/// Whether a container still holds all that its set-up has done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fitness {
    Sound,
    Spoilt,
}

/// Why a state is not cached.
enum Refusal {
    /// This time only.
    Passing(String),
    /// This time only, and nobody knows whether this container is fit to run again.
    Unexamined(String),
    /// It would be the same next time.
    Lasting(String),
    /// It would be the same next time, and the halt has harmed this container.
    Spoilt(String),
}

impl Refusal {
    fn not_read(error: impl Display) -> Self {
        Self::Unexamined(format!("its files cannot be packed: {error}"))
    }

    fn not_written(error: impl Display) -> Self {
        Self::Passing(format!("its state cannot be written: {error}"))
    }
}

/// What one start takes from the cache, and what it leaves there.
pub(super) struct WarmStart<'a> {
    plan: &'a Plan,
    /// One for each stage, or none if the container is never cached.
    keys: Vec<String>,
    /// The state to start from, and how many stages it holds.
    restored: Option<(CachedState, usize)>,
    /// Set while this start is to cache a state.
    goal: Option<Goal>,
    /// Why the next start will not be wholly warm either.
    obstacle: Option<String>,
    has_found_damage: bool,
}

struct Goal {
    /// How many stages the state is to hold.
    stages: usize,
    /// Other starts that want the same state wait for it.
    _claim: HeldLock,
}

impl<'a> WarmStart<'a> {
    pub(super) async fn look_up(plan: &'a Plan) -> Result<Self> {
        let obstacle = obstacle(plan).map(str::to_owned);
        let mut warm = Self {
            plan,
            keys: Vec::new(),
            restored: None,
            goal: None,
            obstacle,
            has_found_damage: false,
        };
        if warm.obstacle.is_none() {
            warm.keys = warm.current_keys().await?;
            warm.find_or_claim().await;
        }
        Ok(warm)
    }

    pub(super) fn restored_stages(&self) -> usize {
        self.restored.as_ref().map_or(0, |(_, stages)| *stages)
    }

    /// Gives a ready container, or `None` if the cached state has failed and has been set aside.
    pub(super) async fn boot(&mut self, naming: &Naming) -> Result<Option<Starting>> {
        let Some((state, _)) = &self.restored else {
            return self.boot_from(Origin::Image, naming).await.map(Some);
        };
        let booted = match self.layer_of(state) {
            Some(layer) => self.boot_on_layer(state, &layer, naming).await,
            None => self.boot_on_copy(state, naming).await,
        };
        match booted {
            Some(Err(error)) if may_have_caused(&error) => {
                state.discard();
                self.go_cold("it did not start from its cached state, which is discarded");
            }
            Some(booted) => return booted.map(Some),
            None if self.has_found_damage => self.go_cold("its cached state is damaged"),
            None => {
                state.discard();
                (self.has_found_damage, self.goal) = (true, None);
                self.find_or_claim().await;
            }
        }
        Ok(None)
    }

    /// Caches the container as it is now, if that is due and can be done.
    pub(super) async fn stage_done(
        &mut self,
        stage: usize,
        kind: StageKind,
        time: Duration,
        starting: &Starting,
    ) -> Fitness {
        let Some(Goal { stages, .. }) = self.goal else { return Fitness::Sound };
        let cached = async {
            if kind == StageKind::Initialize {
                self.rehearse(starting.container(), REHEARSAL_TIME + time * 5).await?;
            }
            // Only after the first stage can the workload's own files be told from the set-up's.
            // Twins start from it too, and so do later starts whose set-up has changed.
            if kind == StageKind::Boot || stage + 1 == stages {
                self.cache(stage, kind, starting).await?;
            }
            Ok(())
        };
        let (reason, is_lasting, fitness) = match cached.await {
            Ok(()) => {
                self.goal.take_if(|goal| goal.stages == stage + 1);
                return Fitness::Sound;
            }
            Err(Refusal::Passing(reason)) => (reason, false, Fitness::Sound),
            Err(Refusal::Unexamined(reason)) => (reason, false, Fitness::Spoilt),
            Err(Refusal::Lasting(reason)) => (reason, true, Fitness::Sound),
            Err(Refusal::Spoilt(reason)) => (reason, true, Fitness::Spoilt),
        };
        if is_lasting {
            cache::refuse(&self.keys[stage], &reason);
        }
        self.give_up(&reason);
        fitness
    }

    /// Caches nothing from here on.
    pub(super) fn give_up(&mut self, reason: &str) {
        if self.goal.take().is_some() {
            self.obstacle = Some(reason.to_owned());
        }
    }

    /// Completes a sentence about the container.
    pub(super) fn summary(&self) -> String {
        let why = match &self.obstacle {
            Some(obstacle) => obstacle.lines().next().unwrap_or_default(),
            None if self.has_found_damage => "its cached state was damaged",
            None if self.restored_stages() > 0 => "its scripts or seeds were not cached yet",
            None => "this set-up was not cached yet",
        };
        match self.restored_stages() {
            0 => format!("started cold: {why}"),
            stages if stages < self.keys.len() => format!("started partly warm: {why}"),
            _ if self.plan.request.has_unkeyed_seed() => {
                "started warm, and ran the seeds that have no key".to_owned()
            }
            _ => "started warm".to_owned(),
        }
    }

    /// A container that is yet to be cached needs a copy, since its changes would leave a layer out.
    fn layer_of(&self, state: &CachedState) -> Option<Layer> {
        let Plan { connection, request, .. } = self.plan;
        let may = request.spec.caching.allows_layer && connection.backend.capabilities().layers;
        if may && self.goal.is_none() { state.as_layer().ok() } else { None }
    }

    /// Gives `None` if the state is damaged. That is looked for only before it is unpacked.
    async fn boot_on_layer(
        &self,
        state: &CachedState,
        layer: &Layer,
        naming: &Naming,
    ) -> Option<Result<Starting>> {
        let (backend, wanted) = (Arc::clone(&self.plan.connection.backend), layer.clone());
        let is_unpacked = runtime::run_cancellable(async move { backend.has_layer(&wanted).await });
        if !is_unpacked.await && !state.is_intact().await {
            return None;
        }
        Some(self.boot_from(Origin::Layer(layer), naming).await)
    }

    /// Gives `None` if the state is damaged.
    async fn boot_on_copy(&self, state: &CachedState, naming: &Naming) -> Option<Result<Starting>> {
        // The checksum takes less time than the boot, and so costs none beside it.
        let is_intact = state.is_intact().shared();
        tokio::select! {
            false = is_intact.clone() => None,
            booted = self.boot_from(Origin::Copy(state), naming) => is_intact.await.then_some(booted),
        }
    }

    async fn boot_from(&self, origin: Origin<'_>, naming: &Naming) -> Result<Starting> {
        let preload = Preload { origin, takes_baseline: self.goal.is_some() };
        self.plan.boot_and_wait(naming, preload).await
    }

    async fn current_keys(&self) -> Result<Vec<String>> {
        let plan = self.plan.clone();
        runtime::run_blocking(move || plan.stage_keys()).await
    }

    async fn find_or_claim(&mut self) {
        let mut claim = None;
        loop {
            let stages = self.find();
            if self.restored_stages() == stages {
                return;
            }
            // Whoever held the claim may have cached the state, or found that it cannot be.
            if let Some(goal) = claim.take().filter(|goal: &Goal| goal.stages == stages) {
                self.goal = Some(goal);
                return;
            }
            match self.claim(&self.keys[stages - 1]).await {
                Ok(lock) => claim = Some(Goal { stages, _claim: lock }),
                Err(reason) => {
                    self.obstacle = Some(reason);
                    return;
                }
            }
        }
    }

    /// Opens the latest state that there is, and gives how many stages may be cached.
    fn find(&mut self) -> usize {
        let mut refusals = self.keys.iter().map(|key| cache::refusal(key)).zip(0..);
        let refused = refusals.find(|(reason, _)| reason.is_some());
        let cacheable;
        (self.obstacle, cacheable) = refused.unwrap_or((None, self.keys.len()));
        let open = |stage: usize| Some((CachedState::open(&self.keys[stage])?, stage + 1));
        self.restored = (0..cacheable).rev().find_map(open);
        cacheable
    }

    async fn claim(&self, key: &str) -> Result<HeldLock, String> {
        let path = cache::lock_path(key).map_err(|error| error.to_string())?;
        let lock = host::lock_unless_held_up(path, PATIENCE).await;
        lock.map_err(|error| error.to_string())?.map_err(|holder| {
            let name = &self.plan.timings_row;
            host::say(&format!(
                "{holder} holds the warm state of `{name}`, and is stopped or slow; starting cold"
            ));
            format!("{holder} held its state")
        })
    }

    async fn cache(
        &self,
        stage: usize,
        kind: StageKind,
        starting: &Starting,
    ) -> Result<(), Refusal> {
        if self.current_keys().await.ok().as_ref() != Some(&self.keys) {
            return Err(Refusal::Passing("a file of its set-up has changed meanwhile".to_owned()));
        }
        let baseline = starting.baseline.as_ref().expect("a start with a goal takes one");
        let baseline = baseline.as_ref().map_err(|error| Refusal::Passing(error.to_string()))?;
        capture(&self.plan.request, (kind, &self.keys[stage]), starting.container(), baseline).await
    }

    async fn rehearse(&self, server: &Container, limit: Duration) -> Result<(), Refusal> {
        for rehearsal in &self.plan.request.warm_rehearsals {
            let (rehearse, server) = (rehearsal.hook.clone(), server.clone());
            let twins = Twins::of(self.plan, &self.keys[0]);
            let rehearsal = run_user_code(move || rehearse(server, twins));
            let outcome = runtime::run_cancellable(async move {
                tokio::time::timeout(scale_timeout(limit), rehearsal).await
            });
            let outcome =
                outcome.await.unwrap_or(Err("its set-up does not end when it is rehearsed".into()));
            outcome.map_err(|reason| Refusal::Lasting(Chain(&*reason).to_string()))?;
        }
        Ok(())
    }

    fn go_cold(&mut self, reason: &str) {
        (self.restored, self.goal, self.obstacle) = (None, None, Some(reason.to_owned()));
    }
}

/// Why this container neither starts from a state nor leaves one.
fn obstacle(Plan { connection, request, image, .. }: &Plan) -> Option<&'static str> {
    let Request { spec, port_hooks, may_await_set_up_output, restart_rule, .. } = request;
    // Named in full, so that a new kind of storage must be judged here.
    let Storage { mounts, copies: _, volumes, anonymous_volumes: _, tmpfs, unsynced_volumes: _ } =
        &spec.storage;
    let has_option = |is_it: fn(&EngineOption) -> bool| spec.engine_options.iter().any(is_it);
    let can = connection.backend.capabilities();
    let obstacles = [
        (spec.caching.warm_directories.is_empty(), "neither it nor its module asks to be cached"),
        (!settings().warm, "`RIGHTSIZE_WARM` is off"),
        (settings().warm_limit_bytes == 0, "`RIGHTSIZE_WARM_LIMIT_MB` is 0"),
        (!(can.restart && can.changes), "this backend cannot capture all of a container's changes"),
        (image.is_checkpoint, "it is restored from a checkpoint"),
        (!mounts.is_empty(), "no key can stand for what a mount holds"),
        (
            !volumes.is_empty() || has_option(|it| matches!(it, EngineOption::Volume(..))),
            "no key can stand for what a volume holds",
        ),
        (!spec.networking.host_access.is_empty(), "no key can stand for what the host answers"),
        (!port_hooks.is_empty(), "no key can stand for `with_mapped_ports`"),
        (!tmpfs.is_empty() || spec.limits.tmpfs_root_mb.is_some(), "a halt would empty its tmpfs"),
        (has_option(|it| matches!(it, EngineOption::ReadOnlyRoot)), "its root is read-only"),
        (restart_rule.is_some() || spec.may_complete, "it may exit before it is ready"),
        (*may_await_set_up_output, "it waits for a line that only its set-up may write"),
    ];
    obstacles.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

fn may_have_caused(error: &Error) -> bool {
    match error {
        Error::Backend { failure, .. } => failure.kind == FailureKind::Other,
        _ => matches!(error, Error::Exited { .. } | Error::WaitTimeout { .. }),
    }
}
