//! Tokens, TLS and where the collector listens.

use std::net::TcpStream;
use std::process::Command;

use kit::pki::Authority;
use kit::{Process, Sandbox, json};

use crate::harness::*;
use crate::http::request;

#[test]
fn each_token_opens_only_its_own_door() {
    let sandbox = Sandbox::new();
    let kinds = ["write", "read", "admin"];
    let options = kinds.map(|kind| {
        format!(
            "--{kind}-token-file={}",
            sandbox.write(kind, format!("{kind}-secret\n"))
        )
    });
    let _collector = serve(&sandbox, &options.each_ref().map(String::as_str));
    let report = report("m", 1, json!({})).to_string();
    for (line, needed, success) in [
        ("POST /v1/reports", "write", 202),
        ("GET /", "read", 200),
        ("GET /machine?id=m", "read", 200),
        ("GET /metrics", "read", 200),
        ("GET /v1/machines", "read", 200),
        ("GET /v1/machines/m", "read", 200),
        ("DELETE /v1/machines/m", "admin", 204),
    ] {
        let body = if needed == "write" {
            report.as_bytes()
        } else {
            b""
        };
        let ask = |header: &str| request(ADDRESS, line, header, body).unwrap();
        let bearer = |kind| format!("Authorization: Bearer {kind}-secret\r\n");
        let why = format!("needs the {needed} token");
        ask("").refuses(401, &why);
        for other in kinds.into_iter().filter(|kind| *kind != needed) {
            ask(&bearer(other)).refuses(401, &why);
        }
        assert_eq!(ask(&bearer(needed)).status, success, "{line}");
    }
    assert_eq!(get("/healthz").body, "ok\n");
}

#[test]
fn without_an_admin_token_nothing_can_be_deleted() {
    let sandbox = Sandbox::new();
    let _collector = serve(&sandbox, &[]);
    send(&report("m", 1, json!({})));
    request(ADDRESS, "DELETE /v1/machines/m", "", b"")
        .unwrap()
        .refuses(403, "--admin-token-file");
}

#[test]
fn settings_that_would_not_protect_stop_it_from_starting() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "\n");
    sandbox.write("token", "secret");
    sandbox.write("cert", Authority::new("one").server(&["a"]).chain_pem);
    sandbox.write("key", Authority::new("other").server(&["a"]).key_pem);
    for (options, code, why) in [
        ("--read-token-file empty", 1, "empty must hold one token"),
        (
            "--read-token-file missing",
            1,
            "cannot read the token file missing",
        ),
        (
            "--read-token-file token --write-token-file token",
            1,
            "must differ",
        ),
        ("--tls-cert cert", 2, "--tls-key"),
        (
            "--tls-cert token --tls-key key",
            1,
            "token holds no PEM certificate",
        ),
        (
            "--tls-cert cert --tls-key key",
            1,
            "cannot use cert with key",
        ),
        ("--retention 0", 2, "at least a second"),
        ("--listen 192.0.2.1:1", 1, "cannot listen on 192.0.2.1:1"),
    ] {
        let arguments: Vec<_> = ["serve"].into_iter().chain(options.split(' ')).collect();
        assert_fails(&run(&sandbox, &arguments), code, why);
    }
}

#[test]
fn it_listens_on_loopback_unless_told_otherwise_and_then_warns_of_missing_tokens() {
    let sandbox = Sandbox::new();
    sandbox.add_address("192.0.2.1/24");
    let mut collector = serve(&sandbox, &[]);
    assert!(TcpStream::connect("192.0.2.1:9622").is_err());
    assert_eq!(collector.kill().stderr, "");

    let collector = serve(&sandbox, &["--listen", "0.0.0.0:9622"]);
    TcpStream::connect("192.0.2.1:9622").unwrap();
    collector.wait_for_text("anyone who can connect may read reports");
}

#[test]
fn curl_and_status_speak_tls_to_it() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("collector-ca");
    let identity = authority.server(&["127.0.0.1"]);
    let ca = sandbox.write("ca", authority.pem());
    sandbox.write("cert", identity.chain_pem);
    sandbox.write("key", identity.key_pem);
    sandbox.write("token", "secret");
    let _collector = serve(
        &sandbox,
        &[
            "--tls-cert=cert",
            "--tls-key=key",
            "--read-token-file=token",
        ],
    );

    let url = format!("https://{ADDRESS}/v1/reports");
    let report = report("over-tls", 1, json!({})).to_string();
    let curl = [
        "--fail",
        "--noproxy",
        "*",
        "--cacert",
        &ca,
        "--data",
        &report,
        &url,
    ];
    Process::start(Command::new("curl").args(curl))
        .finish()
        .success();

    let status = run(&sandbox, &["status", &url, "--ca=ca", "--token-file=token"]).success();
    assert!(status.stdout.contains("over-tls"), "{status}");
    // Waiting would mend neither.
    assert_fails(
        &run(&sandbox, &["status", &url, "--wait=1"]),
        1,
        "invalid peer certificate",
    );
    assert_fails(
        &run(&sandbox, &["status", &url, "--wait=1", "--ca=ca"]),
        1,
        "needs the read token",
    );
}
