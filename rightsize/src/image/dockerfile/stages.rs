//! What a Dockerfile needs: which images, and which builder.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rightsize_backends::{Platform, Reference};

use super::syntax::{self, Instruction};
use super::variables::Variables;
use crate::{Error, Result};

pub(super) struct Plan {
    /// In the order of the text.
    pub(super) bases: Vec<Base>,
    pub(super) needs_buildkit: bool,
    pub(super) has_heredoc: bool,
}

/// An image that is named in a Dockerfile, or else a stage.
#[derive(Clone)]
pub(super) struct Base {
    pub(super) name: String,
    pub(super) span: Range<usize>,
    pub(super) platform: Option<Platform>,
}

struct Stage {
    name: Option<String>,
    parent: Option<Base>,
    /// What it copies from or mounts.
    sources: Vec<Base>,
}

impl Plan {
    /// `platforms` are the builder's and the image's.
    pub(super) fn of(
        text: &str,
        arguments: &BTreeMap<String, String>,
        target: Option<&str>,
        platforms: [&Platform; 2],
    ) -> Result<Self> {
        let (instructions, variables) =
            (syntax::instructions(text), Variables::automatic(platforms));
        let is_modern = variables.any_is_in(text) || instructions.iter().any(is_modern);
        let stages = stages(text, &instructions, arguments, variables);
        let last = target_among(&stages, target)?;
        let (mut bases, mut needed, mut pending) = (Vec::new(), BTreeSet::new(), vec![last]);
        while let Some(index) = pending.pop() {
            if !needed.insert(index) {
                continue;
            }
            // A stage's parent can only be an earlier stage.
            let parent = stages[index].parent.iter().map(|it| (it, &stages[..index]));
            for (base, visible) in
                parent.chain(stages[index].sources.iter().map(|it| (it, &*stages)))
            {
                match position(visible, &base.name) {
                    Some(stage) => pending.push(stage),
                    None => bases.push(base.clone()),
                }
            }
        }

        let frontend = syntax::directive(text, "syntax");
        let is_custom = frontend.is_some_and(|name| !name.contains("docker/dockerfile"));
        // The classic builder would also run the stages that are not needed.
        let needs_buildkit = is_modern || is_custom || (0..last).any(|it| !needed.contains(&it));
        bases.extend(frontend.filter(|_| needs_buildkit).map(|name| Base {
            name: name.to_owned(),
            span: syntax::span(text, name),
            platform: Some(platforms[0].clone()),
        }));
        bases.retain(|base| base.name != "scratch" && base.name.parse::<Reference>().is_ok());
        bases.sort_by_key(|base| base.span.start);
        let has_heredoc = instructions.iter().any(|instruction| instruction.has_heredoc);
        Ok(Self { bases, needs_buildkit, has_heredoc })
    }
}

fn is_modern(instruction: &Instruction) -> bool {
    let is_classic = |(flag, _): &(&str, &str)| matches!(*flag, "from" | "chown");
    let takes_new_flags = matches!(&*instruction.keyword, "RUN" | "COPY" | "ADD");
    takes_new_flags && (instruction.has_heredoc || !instruction.flags.iter().all(is_classic))
}

fn stages(
    text: &str,
    instructions: &[Instruction],
    arguments: &BTreeMap<String, String>,
    mut variables: Variables,
) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    for Instruction { keyword, flags, words, .. } in instructions {
        let values = |name| flags.iter().filter(move |(flag, _)| *flag == name).map(|it| it.1);
        let base = |word: &str| {
            let name = variables.expand(word).filter(|name| !name.is_empty())?;
            let platform = values("platform").find_map(|it| variables.expand(it)?.parse().ok());
            Some(Base { name, span: syntax::span(text, word), platform })
        };
        match (&**keyword, stages.last_mut()) {
            ("FROM", _) => stages.push(Stage {
                name: words.get(2).map(|name| name.to_lowercase()),
                parent: words.first().copied().and_then(base),
                sources: Vec::new(),
            }),
            ("ARG", None) => {
                for word in words {
                    let (name, default) = word.split_once('=').unzip();
                    let name = name.unwrap_or(word);
                    let value = arguments.get(name).cloned().or_else(|| variables.expand(default?));
                    value.into_iter().for_each(|value| variables.set(name, value));
                }
            }
            ("COPY" | "RUN", Some(stage)) => {
                let options = values("mount").flat_map(|mount| mount.split(','));
                let mounted = options.filter_map(|option| option.strip_prefix("from="));
                stage.sources.extend(values("from").chain(mounted).filter_map(base));
            }
            _ => {}
        }
    }
    stages
}

fn position(stages: &[Stage], name: &str) -> Option<usize> {
    let numbered = name.parse().ok().filter(|index| *index < stages.len());
    numbered.or_else(|| stages.iter().position(|stage| stage.name == Some(name.to_lowercase())))
}

fn target_among(stages: &[Stage], target: Option<&str>) -> Result<usize> {
    let Some(target) = target else {
        let empty = || Error::invalid("the Dockerfile has no `FROM`", "begin it with `FROM IMAGE`");
        return stages.len().checked_sub(1).ok_or_else(empty);
    };
    stages.iter().position(|stage| stage.name.as_deref() == Some(target)).ok_or_else(|| {
        let names: Vec<_> = stages.iter().filter_map(|stage| stage.name.as_deref()).collect();
        let hint = match names.join("`, `") {
            names if names.is_empty() => "name a stage with `FROM IMAGE AS NAME`".to_owned(),
            names => format!("choose one of `{names}`"),
        };
        Error::invalid(format!("the Dockerfile has no stage `{}`", target.escape_debug()), hint)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(text: &str, target: Option<&str>) -> Result<Plan> {
        let arguments = [("GIVEN".to_owned(), "given".to_owned())].into();
        Plan::of(text, &arguments, target, [&Platform::new("arm64", None); 2])
    }

    fn bases(text: &str, target: Option<&str>) -> Vec<String> {
        plan(text, target).unwrap().bases.into_iter().map(|base| base.name).collect()
    }

    #[test]
    fn only_the_targets_images_are_needed() {
        let text = "FROM a AS a\nFROM b AS Unused\nFROM scratch\nCOPY --from=0 / /\n\
                    RUN --mount=type=bind,from=c:1,target=/c true\nCOPY --from=d / /";
        assert_eq!(bases(text, None), ["a", "c:1", "d"]);
        assert_eq!(bases(text, Some("unused")), ["b"]);
    }

    #[test]
    fn arguments_are_expanded() {
        for (word, name) in [
            ("$GIVEN:$TAG", "given:given-1"),
            ("\"a/${EMPTY:-${GIVEN}}\"", "a/given"),
            ("a${EMPTY-x}${UNSET+y}${GIVEN:+z}", "az"),
            ("a:$TARGETARCH", "a:arm64"),
        ] {
            let text = format!("ARG GIVEN=default EMPTY=\nARG TAG=\"${{GIVEN}}-1\"\nFROM {word}");
            assert_eq!(bases(&text, None), [name]);
        }
    }

    #[test]
    fn the_classic_builder_gets_only_what_it_builds_as_buildkit_would() {
        for (text, needs_buildkit) in [
            ("# syntax=docker/dockerfile:1\nFROM a AS b\nFROM b\nCOPY --chown=1 x y", false),
            ("FROM a\nRUN echo $((1 <<2))", false),
            ("FROM a\nCOPY --chmod=755 x y", true),
            ("FROM a\nRUN python3 <<'EOF'\nfrom os import path\nEOF", true),
            ("FROM a AS skipped\nFROM a", true),
        ] {
            assert_eq!(plan(text, None).unwrap().needs_buildkit, needs_buildkit, "{text}");
            assert_eq!(bases(text, None), ["a"]);
        }
    }

    #[test]
    fn layout_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..500 {
            let mut text = if random.bool() { "\u{feff}" } else { "" }.to_owned();
            for line in ["from --platform=linux/amd64 a:1 as b", "FROM c", "COPY --from=b é y"] {
                let gap =
                    random.choice([" ", "\t", " \\\n", " \\ \r\n# FROM x\r\n\r\n  "]).unwrap();
                text += &(line.replace(' ', gap)
                    + random.choice(["\n", "\r\n", "\n\n # no\n"]).unwrap());
            }
            let spans = plan(&text, None).unwrap().bases.into_iter().map(|base| &text[base.span]);
            assert_eq!(spans.collect::<Vec<_>>(), ["a:1", "c"], "{text:?}");
        }
    }

    #[test]
    fn noise_never_panics() {
        let pieces = "FROM ,ARG ,COPY ,--from,=,$,{,},:,-,é,a,0, ,\n,\\,<<,#,syntax, AS ";
        let (pieces, mut random): (Vec<_>, _) =
            (pieces.split(',').collect(), fastrand::Rng::with_seed(9));
        for _ in 0..5000 {
            let noise: String = (0..12).map(|_| *random.choice(&pieces).unwrap()).collect();
            let text = format!("FROM {noise}");
            for base in plan(&text, None).unwrap().bases {
                assert!(text.get(base.span).is_some_and(|word| !word.is_empty()), "{text:?}");
            }
        }
    }
}
