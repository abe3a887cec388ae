use kit::{Sandbox, json};

use crate::{PLAIN, config, first_failure, merging, pointing_at, serving};

#[test]
fn json_without_a_version_is_not_a_config() {
    for body in [
        "{}",
        "null",
        "[]",
        r#"{"ignition":{"version":""}}"#,
        r#"{"kind":"CANARY-kind"}"#,
    ] {
        serving(body).expect("SPEC_MISSING", "stuck", json!({}));
    }
}

#[test]
fn an_unaccepted_version_is_shown_with_the_range() {
    for (version, shown) in [
        ("3.9.0", "3.9.0"),
        ("2.2.0", "2.2.0"),
        ("3.3", "3.3"),
        ("CANARY-x", "not a version number"),
    ] {
        let report = serving(json!({"ignition": {"version": version}}).to_string());
        report.expect(
            "SPEC_UNSUPPORTED",
            "stuck",
            json!({"found": shown, "accepted": "3.0.0 to 3.6.0"}),
        );
    }
}

#[test]
fn a_broken_ignition_section_gives_the_path_and_the_rule() {
    for (body, path, rule) in [
        (
            merging(json!({})),
            "$.ignition.config.merge.0.source",
            "is required",
        ),
        (
            merging(json!({"source": 5})),
            "$.ignition.config.merge.0.source",
            "must be a string",
        ),
        (
            pointing_at("ftp://CANARY-host/"),
            "$.ignition.config.merge.0.source",
            "*scheme*",
        ),
        (
            pointing_at("data:,{CANARY-raw}"),
            "$.ignition.config.merge.0.source",
            "*percent-encoded",
        ),
        (
            config(json!({"timeouts": {"httpTotal": 1.5}})),
            "$.ignition.timeouts.httpTotal",
            "*whole number*",
        ),
        (
            config(json!({"proxy": {"httpProxy": "CANARY-proxy"}})),
            "$.ignition.proxy.httpProxy",
            "*http://*",
        ),
    ] {
        serving(body).expect(
            "CONFIG_INVALID",
            "stuck",
            json!({"path": path, "rule": rule}),
        );
    }
}

#[test]
fn a_fault_in_local_input_is_final_at_once() {
    let sandbox = Sandbox::new();
    for (pointer, code, evidence) in [
        (
            merging(json!({})),
            "CONFIG_INVALID",
            json!({"rule": "is required"}),
        ),
        (
            pointing_at("s3://bucket/key"),
            "SCHEME_UNSUPPORTED",
            json!({"scheme": "s3"}),
        ),
        (
            pointing_at("data:,"),
            "BODY_EMPTY",
            json!({"within": "an embedded data: config"}),
        ),
    ] {
        assert_eq!(
            sandbox
                .fetch_pointer(pointer)
                .run()
                .fails_with(code, evidence)
                .last()["attempt"],
            1
        );
    }
    sandbox
        .fetch("absent.ign")
        .run()
        .fails_with("CONFIG_NOT_FOUND", json!({"places": ["absent.ign"]}));
}

#[test]
fn a_scheme_that_cannot_be_fetched_is_stuck_when_a_server_named_it() {
    serving(pointing_at("gs://bucket/worker.ign")).expect(
        "SCHEME_UNSUPPORTED",
        "stuck",
        json!({"scheme": "gs"}),
    );
}

#[test]
fn a_cycle_shows_its_chain_and_heals_when_it_is_cut() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let (a, b) = (server.url("/a"), server.url("/b"));
    server.file("/a", pointing_at(&b));
    server.file("/b", pointing_at(&a));
    let running = sandbox.fetch(&a).start();
    running.wait_for_code("CONFIG_CYCLE").expect(
        "CONFIG_CYCLE",
        "stuck",
        json!({"chain": [a, b, a]}),
    );
    server.file("/b", PLAIN);
    running.finish().success();
}

#[test]
fn a_ca_that_is_not_pem_is_named_as_the_culprit() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let pointer = config(
        json!({"security": {"tls": {"certificateAuthorities": [{"source": server.file("/ca", "CANARY-text")}]}}}),
    );
    let evidence =
        json!({"rule": "the CA holds no PEM certificate", "within": "a certificate authority"});
    first_failure(&sandbox, &pointer).expect("CONFIG_INVALID", "stuck", evidence);
}

#[test]
fn a_setting_too_new_for_its_document_is_a_warning() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let entry = json!({"source": server.file("/child.ign", PLAIN), "httpHeaders": [{"name": "X-Token", "value": "CANARY-token"}]});
    let pointer =
        json!({"ignition": {"version": "3.0.0", "proxy": {}, "config": {"merge": [entry]}}});
    let run = sandbox.fetch_pointer(pointer.to_string()).run().success();
    let evidence = json!({"fields": ["$.ignition.config.merge.0.httpHeaders"], "spec": "3.0.0"});
    run.report("SPEC_FIELD_IGNORED")
        .expect("SPEC_FIELD_IGNORED", "running", evidence);
    assert_eq!(server.requests()[0].header("X-Token"), None);
}

#[test]
fn the_limit_that_ended_the_retries_is_named() {
    let sandbox = Sandbox::new();
    let url = "http://127.0.0.1/absent";
    for (flag, value) in [("attempts", "2"), ("deadline", "1s")] {
        let run = sandbox
            .fetch(url)
            .args(&[&format!("--{flag}"), value])
            .run();
        run.fails_with("TCP_REFUSED", json!({ "gave_up": flag }));
    }
    let pointer =
        config(json!({"timeouts": {"httpTotal": 1}, "config": {"merge": [{"source": url}]}}));
    sandbox
        .fetch_pointer(pointer)
        .run()
        .fails_with("TCP_REFUSED", json!({"gave_up": "httpTotal"}));
}
