//! Commands beside the workload.

use super::prelude::*;
use crate::Exec;

pub(super) async fn exec_gives_the_exit_code_and_both_streams() -> Outcome {
    let container = idle().start().await?;
    let output = container.exec(["sh", "-c", "printf out; echo oops >&2; exit 7"]).await?;
    assert_eq!((output.exit_code(), output.stdout(), output.stderr()), (7, "out", "oops\n"));
    assert_eq!(container.exec(["sh", "-c", "kill -KILL $$"]).await?.exit_code(), 137);
    assert_eq!(container.logs().await?, "");
    Ok(())
}

pub(super) async fn megabytes_on_both_streams_come_back_whole() -> Outcome {
    let script = "seq 1000000 & seq 1000001 2000000 >&2; wait; exit 3";
    let output = idle().start().await?.exec(["sh", "-c", script]).await?;
    let counts_from = |first: u32, text: &str| {
        text.lines().map(str::parse).eq((first..first + 1_000_000).map(Ok))
    };
    assert_eq!(output.exit_code(), 3);
    assert!(counts_from(1, output.stdout()), "stdout is not what was written");
    assert!(counts_from(1_000_001, output.stderr()), "stderr is not what was written");
    Ok(())
}

pub(super) async fn output_is_available_as_exact_bytes() -> Outcome {
    let script = r"printf 'a\377\000\r\n\303'; sleep 0.2; printf '\251'; printf '\376' >&2";
    let output = idle().start().await?.exec(["sh", "-c", script]).await?;
    assert_eq!(output.stdout_bytes(), b"a\xff\0\r\n\xc3\xa9");
    assert_eq!(output.stdout(), "a\u{fffd}\0\r\né");
    assert_eq!(output.stderr_bytes(), b"\xfe");
    Ok(())
}

pub(super) async fn a_command_reads_its_stdin_to_the_end() -> Outcome {
    let container = idle().start().await?;
    // More than the pipes hold, so writing and reading must overlap.
    let input: Vec<u8> = (0..=250).cycle().take(3 << 20).collect();
    let output = container.exec_with(Exec::new(["cat"]).with_stdin(input.clone())).await?;
    assert!(output.stdout_bytes() == input, "stdout differs from stdin");
    assert_eq!(container.exec_with(Exec::new(["true"]).with_stdin(input)).await?.exit_code(), 0);
    assert_eq!(container.exec(["cat"]).await?.stdout(), "");
    Ok(())
}

pub(super) async fn a_command_inherits_settings_or_has_its_own() -> Outcome {
    let builder = idle().with_env("A", "a").with_env("B", "b").with_user("1234");
    let container = builder.with_workdir("/etc").start().await?;
    let show = || Exec::new(["sh", "-c", "echo $A $B $(id -u) $PWD"]);
    let own = show().with_env("B", "own").with_user("nobody").with_workdir("/bin");
    assert_eq!(container.exec_with(own).await?.stdout(), "a own 65534 /bin\n");
    assert_eq!(container.exec_with(show()).await?.stdout(), "a b 1234 /etc\n");
    Ok(())
}

pub(super) async fn a_command_that_outlasts_its_timeout_is_killed() -> Outcome {
    let container = idle().start().await?;
    let slow = Exec::new(["sleep", "4321"]).with_timeout(Duration::from_secs(1));
    assert_fails!(container.exec_with(slow).await, ExecTimeout);
    eventually("the command is dead", async || {
        Ok(!container.sh("ps").await?.contains("sleep 4321"))
    })
    .await
}

pub(super) async fn a_missing_program_gives_a_shells_code_and_the_reason() -> Outcome {
    let container = idle().start().await?;
    let output = container.exec(["no-such-program"]).await?;
    assert!(matches!(output.exit_code(), 126 | 127), "exit code {}", output.exit_code());
    assert_mentions(output.stderr(), ["no-such-program"]);
    assert_fails!(container.exec([""; 0]).await, InvalidInput);
    Ok(())
}

pub(super) async fn concurrent_commands_keep_their_results_apart() -> Outcome {
    let container = idle().start().await?;
    let run = async |code| container.exec(["sh", "-c", &format!("echo {code}; exit {code}")]).await;
    for (output, code) in try_join_all((0..8).map(run)).await?.iter().zip(0..) {
        assert_eq!((output.exit_code(), output.stdout()), (code, &*format!("{code}\n")));
    }
    Ok(())
}
