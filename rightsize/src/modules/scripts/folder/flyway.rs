//! Flyway's layout, and what its `migrate` does with it on an empty database.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::listing::File;
use super::order::natural_order;
use super::{Plan, Step};
use crate::modules::scripts::text;
use crate::{Error, Result};

const BEFORE_VERSIONED: [&str; 5] =
    ["beforevalidate", "aftervalidate", "createschema", "beforecreateschema", "beforemigrate"];
const AT_THE_END: [&str; 3] =
    ["aftermigrateapplied", "aftermigrate", "aftermigrateoperationfinish"];
const OTHER_EVENTS: [&str; 5] = [
    "afterconnect",
    "beforeeachmigrate",
    "aftereachmigrate",
    "afterversioned",
    "beforerepeatables",
];
/// They would fire, but not in a place where we can put them.
const REFUSED_EVENTS: [&str; 3] =
    ["beforeconnect", "beforeeachmigratestatement", "aftereachmigratestatement"];
/// The events of these never fire in a `migrate`.
const OTHER_COMMANDS: [&str; 8] =
    ["undo", "eachundo", "clean", "baseline", "repair", "info", "deploy", "validateerror"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Name<'a> {
    /// With a key that orders versions.
    Versioned(Vec<u8>),
    Baseline(Vec<u8>),
    Undo(Vec<u8>),
    Repeatable,
    Callback(&'a str),
    /// A callback of another command, or of a failure.
    IdleCallback,
    /// Flyway would pass it over in silence. It runs after the versions whose paths come before its own.
    Other,
}

pub(super) fn is_its_folder(files: &[&File]) -> bool {
    files.iter().any(|file| !matches!(name_of(file), Name::Other | Name::IdleCallback))
}

pub(super) fn plan<'a>(files: &[&'a File]) -> Result<Plan<'a>> {
    let named = |wanted: Name| {
        let mut found: Vec<_> = files.iter().copied().filter(|it| name_of(it) == wanted).collect();
        found.sort_by_cached_key(|file| description(file));
        found
    };
    let callbacks = |events: &[&str]| -> Vec<&'a File> {
        events.iter().flat_map(|event| named(Name::Callback(event))).collect()
    };
    let [connecting, before_each, after_each] =
        ["afterconnect", "beforeeachmigrate", "aftereachmigrate"].map(|it| callbacks(&[it]));
    let repeatables = named(Name::Repeatable);
    let before_repeatables: &[_] =
        if repeatables.is_empty() { &[] } else { &["beforerepeatables"] };
    let phases = [
        (callbacks(&BEFORE_VERSIONED), false),
        (versioned(files)?, true),
        (callbacks(&[&["afterversioned"], before_repeatables].concat()), false),
        (repeatables, true),
        (callbacks(&AT_THE_END), false),
    ];

    let mut plan = Plan { strays: callbacks(&REFUSED_EVENTS), ..Plan::default() };
    for file in connecting.iter().chain(&before_each).chain(&after_each) {
        Settings::of(file)?.refuse_placeholders(file)?;
    }
    for (phase, is_migration) in phases {
        let [before, after] =
            [&before_each, &after_each].map(|it| if is_migration { &it[..] } else { &[] });
        for file in phase {
            let session = connecting.iter().chain(before).chain([&file]).chain(after);
            let session = session.map(|file| &*file.path).collect();
            let settings = Settings::of(file)?;
            settings.refuse_placeholders(file)?;
            plan.steps.push(Step { file, session, wants_transaction: settings.in_transaction });
        }
    }
    // With nothing to undo, it is another tool's way up.
    let names: BTreeSet<_> = files.iter().map(|file| name_of(file)).collect();
    plan.strays.extend(files.iter().filter(|file| {
        matches!(name_of(file), Name::Undo(key) if !names.contains(&Name::Versioned(key.clone())))
    }));
    Ok(plan)
}

/// The last baseline, if there is one, and the versions above it.
fn versioned<'a>(files: &[&'a File]) -> Result<Vec<&'a File>> {
    let baselines = files.iter().filter_map(|&file| match name_of(file) {
        Name::Baseline(key) => Some((key, file)),
        _ => None,
    });
    let baseline = baselines.max_by(|one, other| one.0.cmp(&other.0));
    let is_pending = |key: &Vec<u8>| baseline.as_ref().is_none_or(|(last, _)| key > last);
    let (mut keyed, mut others, mut highest) = (Vec::from_iter(baseline.clone()), vec![], vec![]);
    for &file in files {
        match name_of(file) {
            Name::Versioned(key) => {
                highest = highest.max(key.clone());
                keyed.extend(is_pending(&key).then_some((key, file)));
            }
            Name::Baseline(key) => highest = highest.max(key),
            Name::Other => others.push((highest.clone(), file)),
            _ => {}
        }
    }
    keyed.sort_by(|one, other| one.0.cmp(&other.0));
    if let Some(pair) = keyed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let [one, other] = [pair[0].1, pair[1].1].map(|file| text::quoted(&file.path));
        let hint = "renumber one, or give each history a `with_init_path` of its own";
        return Err(Error::invalid(format!("{one} and {other} have the same version"), hint));
    }
    keyed.extend(others);
    keyed.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(keyed.into_iter().map(|(_, file)| file).collect())
}

fn name_of(file: &File) -> Name<'_> {
    let head = file.stem().split_once("__").map_or(file.stem(), |(head, _)| head);
    match (head.split_at_checked(1), head.get(1..).and_then(version_key)) {
        (Some(("v", _)), Some(key)) => Name::Versioned(key),
        (Some(("b", _)), Some(key)) if head != file.stem() => Name::Baseline(key),
        (Some(("u", _)), Some(key)) if head != file.stem() => Name::Undo(key),
        (Some(("r", "")), _) if head != file.stem() => Name::Repeatable,
        _ => callback(head),
    }
}

fn callback(event: &str) -> Name<'_> {
    if [&BEFORE_VERSIONED[..], &AT_THE_END, &OTHER_EVENTS, &REFUSED_EVENTS]
        .concat()
        .contains(&event)
    {
        return Name::Callback(event);
    }
    let subject = event.strip_prefix("before").or(event.strip_prefix("after")).unwrap_or_default();
    let is_idle = subject.chars().all(char::is_alphabetic)
        && (subject.ends_with("error") || OTHER_COMMANDS.iter().any(|it| subject.starts_with(it)));
    if is_idle { Name::IdleCallback } else { Name::Other }
}

/// `1_2`, `01.2` and `1.2.0` are one version.
fn version_key(version: &str) -> Option<Vec<u8>> {
    let mut parts: Vec<_> = version.split(['.', '_']).collect();
    if !parts.iter().all(|part| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit())) {
        return None;
    }
    while parts.len() > 1 && parts.last().is_some_and(|part| part.bytes().all(|it| it == b'0')) {
        parts.pop();
    }
    Some(natural_order(&format!("v{}_", parts.join("."))))
}

/// In the case in which it is written, which counts in Flyway's order.
fn description(file: &File) -> String {
    let name = file.path.file_stem().unwrap_or_default().to_string_lossy();
    name.split_once("__").map_or("", |(_, description)| description).replace('_', " ")
}

/// What a script's `.conf` file says.
struct Settings {
    in_transaction: bool,
    has_placeholders: bool,
}

impl Settings {
    fn of(file: &File) -> Result<Self> {
        let path = PathBuf::from(format!("{}.conf", file.path.display()));
        let text = if path.exists() { fs::read_to_string(&path) } else { Ok(String::new()) };
        let text = text.map_err(Error::io("read", &path))?;
        let mut settings = Self { in_transaction: true, has_placeholders: true };
        for line in text.trim_start_matches('\u{feff}').lines().filter(|it| !it.starts_with('#')) {
            let Some((key, value)) = line.split_once('=') else { continue };
            match (key.trim(), &*value.trim().to_lowercase()) {
                ("executeInTransaction", value) => settings.in_transaction = value == "true",
                ("placeholderReplacement", value) => settings.has_placeholders = value == "true",
                ("encoding", "utf-8") | ("shouldExecute", "true") => {}
                (key, _) => return Err(needs_flyway(&path, &format!("setting `{key}`"))),
            }
        }
        Ok(settings)
    }

    fn refuse_placeholders(&self, file: &File) -> Result<()> {
        if self.has_placeholders
            && let Some(name) = placeholder_in(&String::from_utf8_lossy(&text::read(&file.path)?))
        {
            return Err(needs_flyway(&file.path, &format!("placeholder `${{{name}}}`")));
        }
        Ok(())
    }
}

fn needs_flyway(path: &Path, what: &str) -> Error {
    Error::invalid(format!("{} has Flyway's {what}", text::quoted(path)), "run Flyway in a seed")
}

/// The first that is not in a line's comment, where it would change nothing.
fn placeholder_in(sql: &str) -> Option<&str> {
    let is_name = |name: &&str| {
        !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_.:-".contains(it))
    };
    let lines = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
    let openings = lines.flat_map(|line| line.split("${").skip(1));
    openings.filter_map(|rest| Some(rest.split_once('}')?.0)).find(is_name)
}
