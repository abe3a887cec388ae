//! `POST /v1/reports`, and what the API then shows.

use std::io::Write;
use std::net::TcpStream;

use kit::{json, wait_until};

use crate::harness::*;
use crate::http::{Answer, request};

#[test]
fn a_report_shows_at_once_with_its_cause_and_next_step() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("fine", 1, reached_real_root()));
    let closed = fault("stuck", "TLS_CLOSED_EARLY", "worker");
    site.send(&report(
        "52:54:00:12:34:56",
        700,
        changed(closed, json!({"for_ms": 660_000})),
    ));

    let row = &site.get("/v1/machines").json()[0];
    let expected = json!({
        "id": "52:54:00:12:34:56", "state": "stuck", "code": "TLS_CLOSED_EARLY", "stage": "fetch",
        "pool": "worker", "flags": [], "cause": "TLS_CLOSED_EARLY at api-int.demo.test:22623",
        "hint": ignfetch::failure::Code::TlsClosedEarly.hint(),
    });
    assert_eq!(&changed(row.clone(), expected), row);
    assert!((660..900).contains(&row["for_s"].as_i64().unwrap()));
    assert_eq!(site.ids("state=ok"), ["fine"]);
    assert_eq!(site.ids("pool=worker&q=12:34"), ["52:54:00:12:34:56"]);
    site.get("/v1/machines?state=stuk")
        .refuses(400, "state must be one of failed, stuck");
    site.get("/v1/machines/nobody").refuses(404, "no machine");
}

#[test]
fn repeats_are_stored_once_and_late_reports_take_their_place_in_the_timeline() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let late = report("m", 2, fault("waiting", "TCP_REFUSED", "worker"));
    for report in [
        &report("m", 3, done("fetch")),
        &late,
        &late,
        &report("m", 1, json!({})),
    ] {
        site.send(report);
    }
    let machine = site.machine("m");
    assert_eq!(machine["state"], "ok");
    let seqs = machine["reports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["report"]["seq"]);
    assert_eq!(seqs.collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn what_a_newer_fetcher_adds_is_kept_and_shown() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let newer = json!({
        "v": 2, "event": "paused", "state": "dozing", "stage": "attest", "code": "TPM_ASLEEP",
        "machine": {"id": "m", "rack": "r17"}, "evidence": {"pcrs": [{"n": 7}]}, "wall_clock": "1970-01-01",
    });
    let newer = report("m", 1, newer);
    site.send(&newer);
    let machine = site.machine("m");
    assert_eq!(machine["reports"][0]["report"], newer);
    assert_eq!(
        [&machine["state"], &machine["code"], &machine["stage"]],
        ["unknown", "TPM_ASLEEP", "attest"]
    );
    let page = site.get("/machine?id=m").body;
    for text in [
        "paused",
        "dozing",
        "attest",
        "TPM_ASLEEP",
        "r17",
        "pcrs",
        "wall_clock",
    ] {
        assert!(page.contains(text), "{text} is not in {page}");
    }
}

#[test]
fn what_is_not_a_report_is_refused_with_the_reason() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let with = |changes| report("m", 1, changes).to_string();
    for (body, why) in [
        (String::new(), "bad JSON: EOF"),
        ("{\"v\":1,".into(), "bad JSON: EOF"),
        (with(json!({})) + "{}", "trailing characters"),
        ("[]".into(), "expected a report object"),
        ("{}".into(), "missing field `boot_id`"),
        (format!("{{\"x\":{}", "[".repeat(5000)), "recursion limit"),
        (with(json!({"seq": "1"})), "seq: invalid type"),
        (with(json!({"seq": -1})), "seq must not be negative"),
        (with(json!({"seq": u64::MAX})), "seq: invalid value"),
        (
            with(json!({"machine": {"id": ""}})),
            "machine.id must be 1 to 256 bytes",
        ),
        (
            with(json!({"machine": {"id": "m", "macs": [1]}})),
            "machine.macs[0]",
        ),
        (
            with(json!({"machine": {"id": "m", "hostname": "h".repeat(7000)}})),
            "machine.hostname may have at most 256 bytes",
        ),
        (
            with(json!({"evidence": {"x": (0..125).fold(json!(1), |inner, _| json!([inner]))}})),
            "evidence.x may be nested at most 8 deep",
        ),
    ] {
        site.post(body).refuses(400, why);
    }
    site.post(b"\xff").refuses(400, "utf-8");
    site.post(with(json!({"hint": "x".repeat(3_000_000)})))
        .refuses(413, "at most 8192 bytes");
    request(&site.address, "POST /metrics", "", b"")
        .unwrap()
        .refuses(405, "POST /v1/reports");
    let mut huge = TcpStream::connect(&site.address).unwrap();
    huge.write_all(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000000\r\n\r\n")
        .unwrap();
    Answer::read(&huge)
        .unwrap()
        .refuses(413, "at most 8192 bytes");
    let long_head = format!("X: {}\r\n", "x".repeat(33_000));
    assert_eq!(
        request(&site.address, "POST /", &long_head, b"")
            .unwrap()
            .status,
        431
    );
    site.get("/v2").refuses(404, "POST /v1/reports");
    assert!(site.ids("").is_empty());
    site.send(&report("m", 1, json!({})));
}

#[test]
fn past_the_machine_limit_newcomers_are_asked_to_retry_and_the_rest_go_on() {
    let site = Site::new();
    let _collector = site.serve(&["--max-machines", "2"]);
    site.send(&report("a", 1, json!({})));
    site.send(&report("b", 1, json!({})));
    let answer = site.post(report("c", 1, json!({})).to_string());
    answer.refuses(429, "limit of 2 machines");
    assert!(answer.head.contains("retry-after: 5"));
    site.send(&report("a", 2, done("fetch")));
    assert_eq!(site.ids(""), ["b", "a"]);
}

#[test]
fn stalled_connections_fill_the_limit_only_until_they_time_out() {
    let site = Site::new();
    let _collector = site.serve(&["--max-connections", "2"]);
    let _mute = TcpStream::connect(&site.address).unwrap();
    let mut slow = TcpStream::connect(&site.address).unwrap();
    slow.write_all(b"POST /v1/reports HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
        .unwrap();

    let report = report("m", 1, json!({})).to_string();
    site.post(&report).refuses(429, "limit of 2 connections");
    Answer::read(&slow).unwrap().refuses(408, "too slowly");
    wait_until("both places are free", || {
        let _other = TcpStream::connect(&site.address).unwrap();
        site.post(&report).status == 202
    });
}

#[test]
fn a_machine_that_stops_speaking_turns_silent_until_it_speaks() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("m", 1, json!({"heartbeat_s": 1})));
    wait_until("it is silent", || site.machine("m")["state"] == "silent");
    site.send(&report("m", 2, json!({"event": "heartbeat"})));
    assert_eq!(site.machine("m")["state"], "running");
}

#[test]
fn the_lists_are_read_again_when_they_change_and_outlive_a_bad_edit() {
    let site = Site::new();
    let expect = site.write("expect", "a\nb\n");
    let collector = site.serve(&["--expect", &expect]);
    site.send(&report("a", 1, json!({})));
    assert_eq!(site.ids("state=silent"), ["b"]);

    site.write("expect", "a\nb\nc pool=worker\n");
    wait_until("c is expected", || site.ids("state=silent") == ["b", "c"]);
    std::fs::rename(site.write("edit", "a\na\n"), &expect).unwrap();
    collector.wait_for_text("line 2: a is listed twice");
    assert_eq!(site.ids("state=silent"), ["b", "c"]);
    assert_fails(
        &site.run(&["serve", "--expect", &expect]),
        1,
        "listed twice",
    );
}
