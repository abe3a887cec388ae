use kit::pki::Authority;
use kit::{Behaviour, Response, Sandbox, json, pointer};

use crate::{PLAIN, config, first_failure, healed_failure, pointing_at};

#[test]
fn each_status_has_its_code_and_state() {
    for (status, code, state) in [
        (500, "HTTP_5XX", "waiting"),
        (503, "HTTP_5XX", "waiting"),
        (404, "HTTP_NOT_FOUND", "stuck"),
        (401, "HTTP_DENIED", "stuck"),
        (403, "HTTP_DENIED", "stuck"),
        (410, "HTTP_4XX", "stuck"),
        (408, "HTTP_4XX", "waiting"),
        (429, "HTTP_4XX", "waiting"),
        (206, "HTTP_MALFORMED", "stuck"),
        (302, "HTTP_REDIRECT_REFUSED", "stuck"),
    ] {
        let report = healed_failure(Behaviour::Status(status));
        report.expect(code, state, json!({ "status": status }));
        assert_eq!(report["pool"], "worker");
    }
}

#[test]
fn a_400_for_every_spec_lists_those_tried() {
    let tried = ["3.6.0", "3.5.0", "3.4.0", "3.3.0", "3.2.0", "3.1.0"];
    healed_failure(Behaviour::Status(400)).expect(
        "SPEC_ACCEPT_REJECTED",
        "stuck",
        json!({ "tried": tried }),
    );
}

#[test]
fn a_slow_server_is_given_longer_until_it_gets_through() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    // The first try can only time out, however late its timer is looked at.
    let slow = Behaviour::Delay(std::time::Duration::from_millis(1500));
    server.play(kit::Script::new().times(1, Behaviour::Stall).then(slow));
    let pointer = config(
        json!({"timeouts": {"httpResponseHeaders": 1}, "config": {"merge": [{"source": server.file("/slow", PLAIN)}]}}),
    );
    let run = sandbox.fetch_pointer(pointer).run().success();
    run.report("HTTP_HEADER_TIMEOUT").expect(
        "HTTP_HEADER_TIMEOUT",
        "waiting",
        json!({"wait_ms": 1000, "next_wait_ms": 2000}),
    );
}

#[test]
fn what_is_not_http_is_malformed() {
    for (reply, reason) in [
        ("SSH-2.0-CANARY-banner\r\n", "it does not start with HTTP/1"),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n",
            "*Content-Length*",
        ),
        (
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nCANARY-\r\n",
            "its chunk framing is broken",
        ),
    ] {
        healed_failure(Behaviour::Raw(reply.into())).expect(
            "HTTP_MALFORMED",
            "stuck",
            json!({ "reason": reason }),
        );
    }
}

#[test]
fn plain_http_to_a_tls_port_is_not_blamed_on_the_spec() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let identity = cluster.authority.server(&["127.0.0.1"]);
    let _nginx = sandbox.nginx("127.0.0.1:443", Some(&identity), "");
    for port in [22623, 443] {
        let url = format!("http://127.0.0.1:{port}/config/worker");
        let report = first_failure(&sandbox, &pointing_at(&url));
        report.expect("HTTP_4XX", "stuck", json!({"status": 400}));
        assert!(report["hint"].as_str().unwrap().contains("https://"));
    }
}

#[test]
fn a_reply_in_tls_to_plain_http_says_so() {
    let alert = b"\x15\x03\x03\x00\x02\x02\x32";
    healed_failure(Behaviour::Raw(alert.into())).expect(
        "HTTP_MALFORMED",
        "stuck",
        json!({"reason": "the server answered in TLS"}),
    );
}

#[test]
fn a_redirect_from_https_to_http_is_not_followed() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("root-ca");
    let (plain, secure) = (
        sandbox.http(),
        sandbox.https(&authority.server(&["127.0.0.1"])),
    );
    let target = plain.file("/config.ign", PLAIN);
    let url = secure.route(
        "/moved",
        Response::redirect(302, &format!("{target}?CANARY-query")),
    );
    let report = first_failure(&sandbox, &pointer("3.2.0", &url, &authority));
    report.expect(
        "HTTP_REDIRECT_REFUSED",
        "stuck",
        json!({"reason": "from https to http", "location": target}),
    );
    assert_eq!(plain.connections(), 0);
}

#[test]
fn a_missing_tftp_file_gives_the_servers_error() {
    let sandbox = Sandbox::new();
    sandbox.add_address("192.0.2.5");
    let _tftpd = sandbox.tftpd("192.0.2.5:69");
    let report = first_failure(&sandbox, &pointing_at("tftp://192.0.2.5/absent.ign"));
    report.expect(
        "TFTP_ERROR",
        "stuck",
        json!({"error_code": 1, "message": "File not found"}),
    );
}

#[test]
fn a_silent_tftp_server_times_out() {
    let sandbox = Sandbox::new();
    let _silent = std::net::UdpSocket::bind("127.0.0.1:69").unwrap();
    let report = first_failure(&sandbox, &pointing_at("tftp://127.0.0.1/worker.ign"));
    report.expect(
        "TFTP_TIMEOUT",
        "waiting",
        json!({"peer": "127.0.0.1:69", "bytes": 0}),
    );
}
