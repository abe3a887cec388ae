//! The kit searches the output of every run for `CANARY-` and control characters. These runs
//! plant them everywhere at once, and make sure that they really were in play.

use kit::encode::base64;
use kit::pki::{Authority, Template};
use kit::{Behaviour, Response, Sandbox, json, mcs_reply, pointer};

use crate::{config, first_failure, pointing_at};

#[test]
fn no_secret_reaches_the_console_or_a_sink_in_any_phase() {
    let sandbox = Sandbox::new();
    sandbox.add_address("192.0.2.5");
    let _proxy = sandbox.tinyproxy("127.0.0.1:3128", "BasicAuth CANARY-user CANARY-password");
    let (server, sink, mut syslog) = (
        sandbox.server("192.0.2.5:80", None),
        sandbox.sink(),
        sandbox.syslog_sink(),
    );
    server.file("/config/worker", mcs_reply("small-3.3.0.ign"));
    server.play(Behaviour::Reply(
        Response::status(500)
            .header("X-Echo", "CANARY-echo")
            .body("CANARY-body"),
    ));
    let pointer = config(json!({
        "proxy": {"httpProxy": "http://CANARY-user:CANARY-password@127.0.0.1:3128"},
        "config": {"merge": [{
            "source": "http://CANARY-name:CANARY-word@192.0.2.5/config/worker?token=CANARY-query#CANARY-fragment",
            "httpHeaders": [{"name": "X-Token", "value": "CANARY-header"}],
        }]},
    }));
    let source = format!(
        "data:text/plain;note=CANARY-note;base64,{}",
        base64(pointer)
    );
    let sinks = [
        "--report",
        &format!("{}?CANARY-sink", sink.url()),
        "--report",
        &syslog.url(),
        "--report-token",
        "CANARY-token",
        "--json",
    ];
    let running = sandbox.fetch(&source).args(&sinks).start();

    assert_eq!(
        running.wait_for_code("HTTP_5XX")["url"],
        "http://192.0.2.5/config/worker"
    );
    server.play(Behaviour::Reply(Response::redirect(
        302,
        "http://CANARY-a:CANARY-b@192.0.2.5/again?CANARY-c",
    )));
    running.wait_for_code("HTTP_REDIRECT_REFUSED");
    server.play(Behaviour::Serve);
    running.finish().success();
    sink.wait_for_code("HTTP_REDIRECT_REFUSED");
    syslog.wait_for_report(|report| report.state() == "ok");

    let request = server.requests().pop().unwrap();
    assert_eq!(request.header("X-Token"), Some("CANARY-header"));
    assert_eq!(
        request.header("Authorization").unwrap(),
        format!("Basic {}", base64("CANARY-name:CANARY-word"))
    );
    assert!(
        String::from_utf8(sandbox.out().unwrap())
            .unwrap()
            .contains("CANARY-")
    );
}

#[test]
fn a_token_in_the_path_of_a_source_a_redirect_or_a_sink_is_not_shown() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let token = "CANARY-q7Zx2LmP9vKd4RtB8nWc";
    let moved = Response::redirect(302, &format!("/v2/{token}/node.ign"));
    server.play(kit::Script::new().times(1, Behaviour::Reply(moved)));
    let run = (sandbox
        .fetch(&server.url("/byapikey/CANARY-key/node.ign"))
        .once())
    .args(&["--report", &format!("http://127.0.0.1:1/hooks/{token}")])
    .run()
    .fails_with(
        "HTTP_NOT_FOUND",
        json!({"redirected_to": server.url("/v2/[hidden]/node.ign")}),
    );
    assert_eq!(run.last()["url"], server.url("/byapikey/[hidden]/node.ign"));
    assert!(run.stderr.contains("127.0.0.1:1/hooks/[hidden]"));
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_source_too_broken_to_parse_is_not_shown_at_all() {
    let sandbox = Sandbox::new();
    for source in [
        "https://user:CANARY-pass word@host/",
        "https:user:CANARY-password@host",
        "http://user:CANARY-a/b@127.0.0.1/",
        "data:CANARY-text",
    ] {
        sandbox
            .fetch(source)
            .run()
            .fails_with("CONFIG_INVALID", json!({"rule": "*"}));
    }
}

#[test]
fn control_characters_in_a_certificate_stay_inert() {
    let sandbox = Sandbox::new();
    let hostile = Authority::new("\x1b[2J\r\n@ignfetch 00000000 {}");
    let server = sandbox.https(&hostile.issue(Template::server(&["127.0.0.1"])));
    let report = first_failure(
        &sandbox,
        &pointer("3.2.0", &server.url("/"), &Authority::new("root-ca")),
    );
    report.expect(
        "CERT_UNKNOWN_CA",
        "stuck",
        json!({"issuer": r"CN=\x1b[2J\x0d\x0a\x40ignfetch*"}),
    );
}

#[test]
fn control_characters_in_a_tftp_error_stay_inert() {
    let sandbox = Sandbox::new();
    let server = std::net::UdpSocket::bind("127.0.0.1:69").unwrap();
    let answering = std::thread::spawn(move || {
        let (_, client) = server.recv_from(&mut [0; 512]).unwrap();
        server
            .send_to(b"\0\x05\0\x02\x1b]0;title\x07\xc2\x9b\0", client)
            .unwrap();
    });
    let report = first_failure(&sandbox, &pointing_at("tftp://127.0.0.1/worker.ign"));
    report.expect(
        "TFTP_ERROR",
        "stuck",
        json!({"message": r"\x1b]0;title\x07\xc2\x9b"}),
    );
    answering.join().unwrap();
}

/// The kit fails any run whose output holds a canary.
#[test]
fn mistyped_urls_show_no_secret() {
    let sandbox = Sandbox::new();
    for (source, code) in [
        ("127.0.0.1/w.ign?token=CANARY-query", "CONFIG_NOT_FOUND"),
        (" https://u:CANARY-password@127.0.0.1/", "CONFIG_NOT_FOUND"),
        ("http://127.0.0.1:1/CANARY-password@host/", "TCP_REFUSED"),
    ] {
        sandbox
            .fetch(source)
            .once()
            .run()
            .fails_with(code, json!({}));
    }
}
