//! Environment, command, entrypoint, user and working directory.

use super::prelude::*;

/// Text that a shell, a template or a careless parser would change.
const AWKWARD: [&str; 8] = [
    "",
    "  padded  ",
    "two\nlines\n",
    "a=b=c",
    r#"'single' "double" \back"#,
    "$HOME $(id) $$ `id` *",
    "--flag",
    "naïve 日本語 🦀\t\u{1}",
];

fn bracketed() -> String {
    AWKWARD.map(|text| format!("[{text}]")).concat() + "\n"
}

async fn output(builder: ContainerBuilder) -> Outcome<String> {
    Ok(builder.waiting_for(Wait::for_exit()).start().await?.logs().await?)
}

pub(super) async fn env_arrives_byte_for_byte() -> Outcome {
    let script = r#"printf '[%s]' "${V0-unset}" "$V1" "$V2" "$V3" "$V4" "$V5" "$V6" "$V7"; echo"#;
    let mut builder = shell(script).with_env("V1", "the last value wins");
    for (index, value) in AWKWARD.iter().enumerate() {
        builder = builder.with_env(format!("V{index}"), *value);
    }
    assert_eq!(output(builder).await?, bracketed());
    Ok(())
}

pub(super) async fn the_command_arrives_byte_for_byte() -> Outcome {
    let command = ["sh", "-c", r#"printf '[%s]' "$@"; echo"#, "sh"].into_iter().chain(AWKWARD);
    assert_eq!(output(idle().with_command(command)).await?, bracketed());
    Ok(())
}

pub(super) async fn the_command_follows_the_entrypoint() -> Outcome {
    let dir = tempdir()?;
    let archive = dir.path().join("image.tar");
    busybox_archive(&archive, json!({ "Entrypoint": ["echo", "theirs"], "Cmd": ["default"] }))
        .await?;
    let image = || Container::builder(Image::from_archive(&archive));
    let outputs = try_join!(
        output(image().with_command(["command"])),
        output(image().with_entrypoint(["echo", "ours"])),
        output(image().with_entrypoint(["echo", "ours"]).with_command(["command"])),
    )?;
    assert_eq!(<[_; 3]>::from(outputs), ["theirs command\n", "ours\n", "ours command\n"]);
    Ok(())
}

pub(super) async fn user_and_workdir_apply() -> Outcome {
    let builder = shell("id -u; id -g; pwd").with_user("1234:5678").with_workdir("/new/place");
    assert_eq!(output(builder).await?, "1234\n5678\n/new/place\n");
    Ok(())
}

pub(super) async fn settings_that_no_process_can_have_are_refused() -> Outcome {
    for builder in [
        idle().with_env("A=B", "value"),
        idle().with_env("", "value"),
        idle().with_env("A", "nul\0byte"),
        idle().with_command(["echo", "nul\0byte"]),
        idle().with_workdir("relative"),
        Container::builder("Not An Image"),
    ] {
        assert_fails!(builder.start().await, InvalidInput);
    }
    Ok(())
}
