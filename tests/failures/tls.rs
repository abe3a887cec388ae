use kit::pki::Authority;
use kit::{API_NAME, Behaviour, Sandbox, json, pointer};

use crate::{first_failure, healed_failure};

#[test]
fn a_port_with_no_listener_is_refused() {
    healed_failure(Behaviour::Absent).expect(
        "TCP_REFUSED",
        "waiting",
        json!({"peer": "127.0.0.1:22623"}),
    );
}

#[test]
fn a_close_or_reset_before_tls_points_at_the_balancer() {
    for behaviour in [Behaviour::CloseEarly, Behaviour::ResetEarly] {
        let report = healed_failure(behaviour);
        report.expect(
            "TLS_CLOSED_EARLY",
            "waiting",
            json!({"peer": "127.0.0.1:22623", "bytes": null}),
        );
        assert_eq!(
            report["hint"],
            "The load balancer may have no MCS behind it, or send it a PROXY header, which an MCS does not take."
        );
    }
}

#[test]
fn a_close_within_the_handshake_says_how_far_it_got() {
    healed_failure(Behaviour::RawEarly(b"\x16\x03\x03\x00\x50\x02".to_vec())).expect(
        "TLS_CLOSED_EARLY",
        "waiting",
        json!({"bytes": 6}),
    );
}

#[test]
fn silence_in_the_handshake_is_a_stall() {
    healed_failure(Behaviour::StallEarly).expect(
        "TLS_STALLED",
        "waiting",
        json!({"bytes": 0, "peer": "127.0.0.1:22623"}),
    );
}

#[test]
fn nginx_without_tls_on_the_port_is_named() {
    let sandbox = Sandbox::new();
    let _nginx = sandbox.nginx("127.0.0.1:22624", None, "");
    let pointer = pointer(
        "3.2.0",
        "https://127.0.0.1:22624/config/worker",
        &Authority::new("root-ca"),
    );
    first_failure(&sandbox, &pointer).expect(
        "TLS_NOT_TLS",
        "stuck",
        json!({"peer": "127.0.0.1:22624"}),
    );
}

#[test]
fn nginx_with_no_cipher_in_common_sends_an_alert() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("root-ca");
    let only_cbc = "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES128-SHA;";
    let _nginx = sandbox.nginx(
        "127.0.0.1:443",
        Some(&authority.server(&[API_NAME])),
        only_cbc,
    );
    let pointer = pointer("3.2.0", "https://127.0.0.1/config/worker", &authority);
    first_failure(&sandbox, &pointer).expect(
        "TLS_ALERT",
        "stuck",
        json!({"alert": "HandshakeFailure"}),
    );
}
