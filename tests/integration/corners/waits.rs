use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rightsize::{Container, Error, Files, Image, Wait};

use crate::support::{assert_mentions, assert_omits, has_program, idle, shell};

const SHORT: Duration = Duration::from_millis(1);

#[rightsize::test]
async fn a_coloured_line_matches_and_is_quoted_without_its_codes() -> Result<()> {
    let line = r"printf '\033[32m INFO\033[0m serving \033[3mport\033[0m\033[2m=\033[0m8080\n'";
    let server = shell(&format!("{line}; sleep 600"));
    let server = server.waiting_for(Wait::for_log_message("serving port=8080$")).start().await?;
    server.wait_for(Wait::for_log_message(r"\x1b\[32m INFO")).await?;

    let error = shell(line).waiting_for(Wait::for_log_message("never")).start().await.unwrap_err();
    assert_mentions(&error, [" INFO serving port=8080"]);
    assert_omits(error, ["\x1b"]);
    Ok(())
}

#[rightsize::test]
async fn a_wait_that_can_never_pass_is_refused_at_once() {
    for (wait, complaint) in [
        (Wait::for_log_message(".*ready.*\n"), "has a line break"),
        (Wait::for_http("/").with_method("head").for_body("up"), "has no body"),
        (Wait::for_http("/").with_method("GET /"), "is no HTTP method"),
        (Wait::for_http("/").with_header("X-Key", "secret\r\nHost: b"), "header `X-Key`"),
        (Wait::for_http("http://user:secret@host/"), "not the path of a URL"),
        (Wait::for_exit().with_tls(), "`with_tls` makes no sense"),
    ] {
        let error = idle().with_exposed_port(80).waiting_for(wait).start().await.unwrap_err();
        assert!(matches!(error, Error::InvalidInput { .. }), "{error}");
        assert_mentions(&error, [complaint]);
        assert_omits(error, ["secret"]);
    }
}

#[rightsize::test]
async fn an_http_wait_sends_its_method_headers_and_login_and_reads_the_body() -> Result<()> {
    let echo = "#!/bin/sh\nprintf 'Content-Type: text/plain\\r\\n\\r\\n'; echo $REQUEST_METHOD $HTTP_X_KEY";
    let anonymous = Wait::for_http("/cgi-bin/echo").with_method("post").with_header("X-Key", "a b");
    let wait = anonymous.clone().with_basic_auth("ann", "s3cret:é");
    let server = shell("httpd -f -h /www -c /httpd.conf")
        .with_copy_content("/:ann:s3cret:é", "/httpd.conf")
        .with_copy(Files::from_bytes(echo).with_mode(0o755), "/www/cgi-bin/echo")
        .with_exposed_port(80)
        .waiting_for(wait.clone().for_body("POST a b"));
    let server = server.start().await?;
    server.wait_for(anonymous.for_status(401)).await?;

    let error = server.wait_for(wait.for_body("GET").within(SHORT)).await.unwrap_err();
    assert_mentions(&error, ["`POST /cgi-bin/echo` on port 80 to answer 200 with `GET`"]);
    assert_omits(error, ["s3cret", "a b"]);
    Ok(())
}

#[rightsize::test]
async fn an_http_wait_takes_a_self_signed_certificate() -> Result<()> {
    if !has_program("openssl") || !cfg!(target_os = "linux") {
        return Ok(());
    }
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=elsewhere -keyout -";
    let identity = Command::new("openssl").args(request.split(' ')).output()?.stdout;
    for version in ["-tls1_2", "-tls1_3"] {
        let server = Container::builder(Image::from_binary("/usr/bin/openssl"))
            .with_command(["s_server", "-www", "-accept", "443", "-cert", "/identity.pem", version])
            .with_copy_content(identity.clone(), "/identity.pem")
            .with_exposed_port(443)
            .waiting_for(Wait::for_http("/").with_tls().for_body("Ciphers supported"));
        let plain = server.start().await?.wait_for(Wait::for_http("/").within(SHORT)).await;
        assert!(matches!(plain, Err(Error::WaitTimeout { .. })));
    }
    Ok(())
}
