//! Reading and following a container's output.

use super::prelude::*;
use crate::LogStream;
use crate::contract::fixture;

async fn rest(stream: &mut LogStream) -> Outcome<Vec<String>> {
    let mut lines = Vec::new();
    while let Some(line) = stream.next_line().await? {
        lines.push(line);
    }
    Ok(lines)
}

fn numbers(last: u32) -> Vec<String> {
    (1..=last).map(|number| number.to_string()).collect()
}

pub(super) async fn logs_hold_both_streams_in_order() -> Outcome {
    let builder = shell("seq 3000; seq 3000 | sed s/^/e/ >&2").waiting_for(Wait::for_exit());
    let logs = builder.start().await?.logs().await?;
    let (stderr, stdout): (Vec<_>, Vec<_>) = logs.lines().partition(|line| line.starts_with('e'));
    assert!(stdout == numbers(3000), "stdout is not what was written:\n{logs}");
    assert!(stderr.iter().map(|line| &line[1..]).eq(numbers(3000)), "{logs}");
    Ok(())
}

pub(super) async fn following_gives_old_and_new_lines_once_each() -> Outcome {
    let script = "seq 500; until [ -e /go ]; do sleep 0.05; done; seq 501 2000";
    let container = shell(script).waiting_for(Wait::for_log_message("^500$")).start().await?;
    let mut stream = container.follow_output().await?;
    let first = stream.next_line().await?;
    container.copy_content_to("", "/go").await?;
    let lines: Vec<_> = first.into_iter().chain(rest(&mut stream).await?).collect();
    assert!(lines == numbers(2000), "{lines:?}");
    Ok(())
}

pub(super) async fn the_last_unterminated_line_arrives_on_exit() -> Outcome {
    // An engine can lose it in a race with the exit, so one container would prove little.
    let follow = async |_| {
        let script = "echo first; until [ -e /go ]; do sleep 0.05; done; printf last";
        let container = shell(script).start().await?;
        let mut stream = container.follow_output().await?;
        container.copy_content_to("", "/go").await?;
        assert_eq!(rest(&mut stream).await?, ["first", "last"]);
        assert_eq!(rest(&mut container.follow_output().await?).await?, ["first", "last"]);
        Outcome::Ok(())
    };
    try_join_all((0..4).map(follow)).await.map(drop)
}

pub(super) async fn a_follower_that_is_far_behind_at_the_exit_misses_nothing() -> Outcome {
    let container = shell("seq 50000").waiting_for(Wait::for_exit()).start().await?;
    let lines = rest(&mut container.follow_output().await?).await?;
    let first_wrong = lines.iter().zip(numbers(50000)).find(|(line, number)| *line != number);
    assert_eq!((lines.len(), first_wrong), (50000, None));
    Ok(())
}

pub(super) async fn following_goes_on_after_a_pause() -> Outcome {
    require!(pause);
    let script = "echo before; until [ -e /go ]; do sleep 0.05; done; echo after";
    let container = shell(script).waiting_for(Wait::for_log_message("before")).start().await?;
    container.pause().await?;
    let mut stream = container.follow_output().await?;
    assert_eq!(stream.next_line().await?.as_deref(), Some("before"));
    let silence = tokio::time::timeout(Duration::from_millis(500), stream.next_line()).await;
    assert!(silence.is_err(), "a paused container's output has given {silence:?}");
    container.unpause().await?;
    container.copy_content_to("", "/go").await?;
    assert_eq!(rest(&mut stream).await?, ["after"]);
    Ok(())
}

pub(super) async fn nothing_arrives_after_the_close() -> Outcome {
    let container = shell(&format!("echo only; {IDLE}")).start().await?;
    let (mut closed, mut open) = try_join!(container.follow_output(), container.follow_output())?;
    assert_eq!(closed.next_line().await?.as_deref(), Some("only"));
    drop(closed);
    assert_eq!(open.next_line().await?.as_deref(), Some("only"));
    container.stop().await?;
    assert_eq!(open.next_line().await?, None);
    assert_eq!(open.next_line().await?, None);
    Ok(())
}

pub(super) async fn broken_and_split_characters_do_no_harm() -> Outcome {
    let script = r"printf 'bad \377\n'; printf 'caf\303'; sleep 0.3; printf '\251\n'";
    let container = shell(script).waiting_for(Wait::for_log_message("^café$")).start().await?;
    let lines = rest(&mut container.follow_output().await?).await?;
    assert_eq!(lines, ["bad \u{fffd}", "café"]);
    assert_eq!(container.logs().await?, "bad \u{fffd}\ncafé\n");
    Ok(())
}

pub(super) async fn long_lines_arrive_whole_and_apart() -> Outcome {
    // Engines log in pieces of 8 or 16 KiB. A character, and then a line break, lie across a cut.
    let script = r"printf '%16383s\303\251\n' a; printf '%32768s\n' b; echo end; ";
    let builder = shell(&format!("{script}{IDLE}")).waiting_for(Wait::for_log_message("^end$"));
    let logs = builder.start().await?.logs().await?;
    let shown: Vec<_> = logs.lines().map(|line| (line.len(), line.trim())).collect();
    assert_eq!(shown, [(16385, "aé"), (32768, "b"), (3, "end")]);
    Ok(())
}

pub(super) async fn a_failed_test_shows_its_containers_logs() -> Outcome {
    let report = fixture::failing_test().spawn()?.finish().await?;
    assert!(!report.status.success());
    assert_mentions(report.output, fixture::LOG_LINES);
    Ok(())
}

pub(super) async fn a_passing_test_stays_quiet() -> Outcome {
    let output = fixture::passing_test().run().await?.output;
    assert!(!fixture::LOG_LINES.iter().any(|line| output.contains(line)), "{output}");
    Ok(())
}
