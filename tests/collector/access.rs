//! Tokens, TLS and where the collector listens.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use kit::pki::Authority;
use kit::{Process, json};

use crate::harness::*;
use crate::http::{Answer, request};

#[test]
fn each_token_opens_only_its_own_door() {
    let site = Site::new();
    let kinds = ["write", "read", "admin"];
    let options = kinds.map(|kind| {
        format!(
            "--{kind}-token-file={}",
            site.write(kind, format!("{kind}-secret\n"))
        )
    });
    let _collector = site.serve(&options.each_ref().map(String::as_str));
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
        let ask = |header: &str| request(&site.address, line, header, body).unwrap();
        let bearer = |kind| format!("Authorization: Bearer {kind}-secret\r\n");
        let why = format!("needs the {needed} token");
        ask("").refuses(401, &why);
        for other in kinds.into_iter().filter(|kind| *kind != needed) {
            ask(&bearer(other)).refuses(401, &why);
        }
        assert_eq!(ask(&bearer(needed)).status, success, "{line}");
    }
    assert_eq!(site.get("/healthz").body, "ok\n");
}

#[test]
fn no_web_page_can_send_a_report() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let report = report("m", 1, json!({})).to_string();
    let own_origin = format!("Origin: {}\r\n", site.url);
    for header in [
        "Origin: https://other.test\r\n",
        "Origin: null\r\n",
        "Sec-Fetch-Site: cross-site\r\n",
        &own_origin,
    ] {
        for line in ["POST /v1/reports", "POST /"] {
            let answer = request(&site.address, line, header, report.as_bytes());
            answer.unwrap().refuses(403, "a web page");
        }
    }
    assert!(site.ids("").is_empty());
}

#[test]
fn on_loopback_it_is_read_only_under_its_own_names_and_takes_reports_under_any() {
    let site = Site::new();
    let _collector = site.serve(&["--public-url=https://proxy.test/fleet"]);
    let ask = |line: &str, host: &str, body: &str| {
        let mut stream = TcpStream::connect(&site.address).unwrap();
        let length = body.len();
        write!(
            stream,
            "{line} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n{body}"
        )
        .unwrap();
        Answer::read(&stream).unwrap().status
    };
    let report = report("m", 1, json!({})).to_string();
    assert_eq!(ask("POST /v1/reports", "tunnel.test", &report), 202);
    for (host, status) in [
        ("LOCALHOST:9622", 200),
        ("[::1]:9622", 200),
        ("proxy.test", 200),
        ("other.test:9622", 403),
        ("localhost.other.test", 403),
        ("127.0.0.1.other.test", 403),
        ("a b", 403),
    ] {
        for path in ["/", "/metrics", "/v1/machines", "/v1/machines/m"] {
            assert_eq!(ask(&format!("GET {path}"), host, ""), status, "{host}");
        }
    }
}

#[test]
fn without_an_admin_token_nothing_can_be_deleted() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("m", 1, json!({})));
    request(&site.address, "DELETE /v1/machines/m", "", b"")
        .unwrap()
        .refuses(403, "--admin-token-file");
}

#[test]
fn settings_that_would_not_protect_stop_it_from_starting() {
    let site = Site::new();
    site.write("empty", "\n");
    site.write("token", "secret");
    site.write("cert", Authority::new("one").server(&["a"]).chain_pem);
    site.write("key", Authority::new("other").server(&["a"]).key_pem);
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
        assert_fails(&site.run(&arguments), code, why);
    }
}

#[test]
fn curl_and_status_speak_tls_to_it() {
    let site = Site::new();
    let authority = Authority::new("collector-ca");
    let identity = authority.server(&[site.address.split_once(':').unwrap().0]);
    let ca = site.write("ca", authority.pem());
    site.write("cert", identity.chain_pem);
    site.write("key", identity.key_pem);
    site.write("token", "secret");
    let _collector = site.serve(&[
        "--tls-cert=cert",
        "--tls-key=key",
        "--read-token-file=token",
    ]);

    let url = format!("https://{}/v1/reports", site.address);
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

    let status = site
        .run(&["status", &url, "--ca=ca", "--token-file=token"])
        .success();
    assert!(status.stdout.contains("over-tls"), "{status}");
    // Waiting would mend neither.
    assert_fails(
        &site.run(&["status", &url, "--wait=1"]),
        1,
        "invalid peer certificate",
    );
    assert_fails(
        &site.run(&["status", &url, "--wait=1", "--ca=ca"]),
        1,
        "needs the read token",
    );
}
