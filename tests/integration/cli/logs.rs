use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use super::support::{Cache, Expect};
use crate::support::{assert_mentions, eventually};

/// An engine stores output a moment after it is written.
fn await_output(cache: &Cache, container: &str, ending: &str) {
    eventually(Duration::from_secs(60), || {
        let output = cache.rightsize("logs").arg(container).succeeds();
        if output.ends_with(ending) { Ok(()) } else { Err(output) }
    });
}

#[test]
fn each_stream_goes_to_its_own() {
    let cache = Cache::new();
    let mut run = cache.hold("echo out; echo err >&2; printf 'no end' >&2");
    run.order("halt");
    let output = cache.rightsize("logs").arg(&run.container).output().unwrap();
    assert!(output.status.success());
    assert_eq!((&*output.stdout, &*output.stderr), (&b"out\n"[..], &b"err\nno end"[..]));
}

#[test]
fn a_tail_has_exactly_the_last_lines() {
    let cache = Cache::new();
    let run = cache.hold("seq 100; printf '%040000d\\n' 7");
    await_output(&cache, &run.container, "07\n");
    let tail = |lines| cache.rightsize(&format!("logs -n {lines} {}", run.container)).succeeds();
    assert!(tail(3) == format!("99\n100\n{}7\n", "0".repeat(39_999)));
    assert_eq!(tail(0), "");
    assert_eq!(tail(usize::MAX).lines().count(), 101);
}

#[test]
fn following_goes_on_until_the_container_exits() {
    let cache = Cache::new();
    let mut run = cache.hold("seq 3");
    await_output(&cache, &run.container, "3\n");
    let mut command = cache.rightsize("logs --follow --tail 1");
    let mut follower = command.arg(&run.container).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "3");
    // The command may be ended by the container's exit, so it leaves that to a child.
    run.order("(sleep 0.2; touch /end) >/dev/null 2>&1 &");
    assert_eq!(lines.collect::<Vec<_>>(), ["goodbye"]);
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_reader_that_has_seen_enough_is_no_error() {
    let cache = Cache::new();
    let run = cache.hold("yes $(printf %0999d 0) | head -n 1000; echo end");
    await_output(&cache, &run.container, "end\n");
    let mut command = cache.rightsize("logs");
    command.arg(&run.container).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut logs = command.spawn().unwrap();
    logs.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = logs.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn an_unknown_container_is_named() {
    let error = Cache::new().rightsize("logs rz-00000000-1").exits_with(1);
    assert_mentions(&error, ["`rz-00000000-1`", "\nhint: `rightsize ps`"]);
}
