use super::support::{Cache, Expect};
use crate::support::assert_mentions;

#[test]
fn help_names_every_command_however_it_is_asked_for() {
    let cache = Cache::new();
    let help = cache.rightsize("--help").succeeds();
    assert_mentions(&help, ["ps", "logs", "prune", "load", "pull", "checkpoint export NAME FILE"]);
    for arguments in ["", "help", "-h", "prune --help", "checkpoint remove -h"] {
        assert_eq!(cache.rightsize(arguments).succeeds(), help);
    }
}

#[test]
fn the_version_is_printed() {
    assert!(Cache::new().rightsize("--version").succeeds().starts_with("rightsize 0."));
}

#[test]
fn a_wrong_command_line_names_the_mistake() {
    let cache = Cache::new();
    for (arguments, mistake) in [
        ("pss", "`pss` is not a command"),
        ("ps --all", "`--all` is not an option here"),
        ("prune now", "`now` is one argument too many"),
        ("logs", "the argument `CONTAINER` is missing"),
        ("logs db --tail many", "`--tail` takes a number of lines, not `many`"),
        ("checkpoint export db", "the argument `FILE` is missing"),
        ("checkpoint", "`checkpoint` needs `list`, `remove`, `export` or `import`"),
    ] {
        assert_eq!(
            cache.rightsize(arguments).exits_with(2),
            format!("error: {mistake}\nhint: `rightsize --help` lists commands and options\n")
        );
    }
}

#[test]
fn an_unknown_backend_is_an_error_that_lists_the_known_ones() {
    let cache = Cache::new();
    for arguments in ["ps", "logs db", "prune", "load image.tar", "checkpoint list"] {
        let error = cache.rightsize(arguments).env("RIGHTSIZE_BACKEND", "dokker").exits_with(1);
        assert_mentions(&error, ["`RIGHTSIZE_BACKEND=dokker`", "`docker`"]);
    }
}
