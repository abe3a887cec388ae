use kit::encode::{base64, gzip, sha256, sha512};
use kit::{Behaviour, Response, Sandbox, json};

use crate::{PLAIN, first_failure, healed_failure, merging, pointing_at, serving};

#[test]
fn a_cut_body_gives_what_came_and_what_was_promised() {
    healed_failure(Behaviour::CutAfter(5000)).expect(
        "BODY_TRUNCATED",
        "waiting",
        json!({"bytes": 5000, "expected_bytes": 80119}),
    );
}

#[test]
fn a_close_after_the_request_is_a_body_of_no_bytes() {
    healed_failure(Behaviour::Raw(Vec::new())).expect(
        "BODY_TRUNCATED",
        "waiting",
        json!({"bytes": 0}),
    );
}

#[test]
fn a_cut_is_told_from_bad_json_when_no_length_was_given() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    for response in [
        Response::ok(PLAIN).close_delimited(),
        Response::ok(PLAIN).chunked(10),
    ] {
        let url = server.route("/cut", response.cut_after(30));
        first_failure(&sandbox, &pointing_at(&url)).expect(
            "BODY_TRUNCATED",
            "waiting",
            json!({"bytes": "*", "expected_bytes": null}),
        );
    }
}

#[test]
fn a_source_cut_before_its_first_byte_is_not_taken_for_an_empty_config() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let url = server.route("/cut", Response::ok(PLAIN).close_delimited().cut_after(0));
    sandbox
        .fetch(&url)
        .once()
        .run()
        .fails_with("BODY_TRUNCATED", json!({"bytes": 0}));
    assert_eq!(sandbox.out(), None);
}

#[test]
fn a_body_that_stops_moving_is_given_up() {
    healed_failure(Behaviour::StallAfter(5000)).expect(
        "BODY_STALLED",
        "waiting",
        json!({"bytes": 5000, "expected_bytes": 80119}),
    );
}

#[test]
fn an_empty_child_does_not_silently_discard_the_rest() {
    serving("").expect("BODY_EMPTY", "stuck", json!({}));
}

#[test]
fn what_is_served_by_mistake_is_named_but_never_quoted() {
    for (body, code, kind) in [
        (
            "<!DOCTYPE html><title>CANARY-login</title>".to_owned(),
            "BODY_HTML",
            "html",
        ),
        (
            "variant: fcos\nversion: 1.4.0 # CANARY-note\n".to_owned(),
            "BODY_YAML",
            "butane",
        ),
        (
            "#cloud-config\npassword: CANARY-password\n".to_owned(),
            "BODY_YAML",
            "cloud-config",
        ),
        (
            "apiVersion: v1\nkind: MachineConfig\n".to_owned(),
            "BODY_YAML",
            "machineconfig",
        ),
        (base64(PLAIN), "BODY_BASE64", "base64"),
    ] {
        serving(body).expect(code, "stuck", json!({ "kind": kind }));
    }
}

#[test]
fn a_syntax_error_has_its_line_and_column() {
    let report = serving("{\n  \"ignition\": {\"version\": \"3.3.0\"},\n  CANARY-key: 1}");
    report.expect(
        "BODY_JSON_SYNTAX",
        "stuck",
        json!({"line": 3, "column": 3, "expected": "a key in double quotes"}),
    );
}

#[test]
fn declared_gzip_must_be_whole_and_sound() {
    let sandbox = Sandbox::new();
    let (server, packed) = (sandbox.http(), gzip(PLAIN));
    for (body, reason) in [
        (PLAIN.into(), "it has no gzip header"),
        (packed[..packed.len() - 3].to_vec(), "it ends early"),
        ([&packed[..], b"\0"].concat(), "other data follows it"),
    ] {
        let pointer =
            merging(json!({"source": server.file("/packed", body), "compression": "gzip"}));
        first_failure(&sandbox, &pointer).expect(
            "BODY_GZIP_CORRUPT",
            "stuck",
            json!({ "reason": reason }),
        );
    }
}

#[test]
fn a_wrong_hash_shows_both_and_heals_when_the_file_is_restored() {
    let sandbox = Sandbox::new();
    let (server, changed) = (sandbox.http(), format!("{PLAIN}\n"));
    for hash in [|text: &str| sha256(text), |text: &str| sha512(text)] {
        let url = server.file("/child.ign", &changed);
        let running = sandbox
            .fetch_pointer(merging(
                json!({"source": url, "verification": {"hash": hash(PLAIN)}}),
            ))
            .start();
        running.wait_for_code("HASH_MISMATCH").expect(
            "HASH_MISMATCH",
            "stuck",
            json!({"expected": hash(PLAIN), "actual": hash(&changed)}),
        );
        server.file("/child.ign", PLAIN);
        running.finish().success();
    }
}

#[test]
fn a_login_page_in_place_of_a_pinned_config_is_still_recognised() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let pointer = merging(
        json!({"source": server.file("/child.ign", "<html>"), "verification": {"hash": sha512(PLAIN)}}),
    );
    first_failure(&sandbox, &pointer).expect("HASH_MISMATCH", "stuck", json!({"kind": "html"}));
}

#[test]
fn a_repair_is_a_warning_that_names_it() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .fetch_pointer(gzip(format!("\u{feff}{PLAIN}\0")))
        .run()
        .success();
    let repairs = ["undeclared gzip", "byte-order mark", "trailing NULs"];
    run.report("BODY_REPAIRED")
        .expect("BODY_REPAIRED", "running", json!({ "repairs": repairs }));
    assert_eq!(sandbox.out().unwrap(), PLAIN.as_bytes());
}
