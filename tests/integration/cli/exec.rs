use std::io::Write;

use super::support::{Cache, Expect};
use crate::support::assert_mentions;

#[test]
fn a_command_gets_its_input_and_gives_its_output_and_status() {
    let cache = Cache::new();
    let name = cache.keep_failed("");
    let mut exec = cache.rightsize(&format!("exec {name} -- sh -c"));
    exec.arg("cat; echo warning >&2; exit 7");
    let (input, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"\xff\0").unwrap();
    drop(writer);
    let output = exec.stdin(input).output().unwrap();
    assert_eq!((&*output.stdout, output.status.code()), (&b"\xff\0"[..], Some(7)));
    assert_mentions(String::from_utf8_lossy(&output.stderr), ["warning\n"]);

    // A pipe that stays open and silent holds nothing up.
    let (silent, _writer) = std::io::pipe().unwrap();
    assert_eq!(cache.rightsize("exec scripted echo -h").stdin(silent).succeeds(), "-h\n");
    let missing = cache.rightsize("exec Scripted -- no-such-program").output().unwrap();
    assert!(matches!(missing.status.code(), Some(126 | 127)), "{missing:?}");
    assert_mentions(
        cache.rightsize("exec Other -- true").exits_with(1),
        ["`Other`", "`rightsize ps`"],
    );
}
