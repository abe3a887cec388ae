//! `status`, as an install script uses it.

use kit::{Behaviour, Process, Response, Server, Value, json, wait_until};

use crate::harness::*;

#[test]
fn the_table_has_the_worst_first_and_explains_each_cause_once() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    assert_eq!(site.status(&[]).success().stdout, "no machines\n");
    // Days old, so that the table does not depend on how fast the test runs.
    let days = |days: u64| json!({"uptime_ms": 9 * 86_400_000, "for_ms": days * 86_400_000, "evidence": {"peer": "192.0.2.5:22623"}});
    site.send(&report(
        "m1",
        1,
        changed(fault("waiting", "TCP_REFUSED", "worker"), days(3)),
    ));
    site.send(&report(
        "m2\x1b[2J",
        1,
        changed(fault("stuck", "TCP_REFUSED", "master"), days(2)),
    ));

    assert_eq!(
        site.run(&["status", &site.url]).success().stdout,
        r"MACHINE      NAME  POOL    STATE    STAGE  FOR    DETAIL
m2\u{1b}[2J  -     master  stuck    fetch  2d 0h  TCP_REFUSED
m1           -     worker  waiting  fetch  3d 0h  TCP_REFUSED

2 machines: TCP_REFUSED at api-int.demo.test:22623
  The connection was refused.
  Machines: m2\u{1b}[2J, m1
  peer: 192.0.2.5:22623
  Nothing listens on that port. Start the server or its load balancer.

2 machines: 1 stuck, 1 waiting
"
    );
    let json = site
        .run(&["status", &site.address, "--json", "--pool", "worker"])
        .success()
        .stdout;
    let rows: Vec<Value> = serde_json::from_str(&json).unwrap();
    assert_eq!(
        rows.iter().map(|row| &row["id"]).collect::<Vec<_>>(),
        ["m1"]
    );
}

#[test]
fn waiting_outlasts_a_missing_collector_and_ends_when_enough_are_really_done() {
    let site = Site::new();
    let mut status =
        Process::start(&mut site.command(&["status", &site.url, "--wait=2", "--through=files"]));
    status.wait_for_text("trying again");
    let _collector = site.serve(&[]);
    site.send(&report("a", 1, done("files")));
    site.send(&report("b", 1, done("fetch")));
    site.send(&report(
        "installer",
        1,
        changed(done("files"), json!({"live": true})),
    ));
    status.wait_for_text("3 machines: 1 running, 1 unconfirmed, 1 ok");
    site.send(&report("b", 2, done("files")));
    let table = status.finish().success().stdout;
    assert_eq!(table.matches("  config applied").count(), 2, "{table}");
}

#[test]
fn the_wait_through_first_boot_is_over_before_that_through_the_join() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let end = |stage, more: bool| changed(done(stage), json!({ "more": more }));
    let pending = json!({"stage": "join", "state": "stuck", "code": "JOIN_CSR_PENDING"});
    site.send(&report("m", 1, end("firstboot", true)));
    site.send(&report("m", 2, pending));
    site.status(&["--wait=1", "--through=firstboot"]).success();
    let two = site.status(&["--wait=2", "--through=firstboot", "--timeout=1s"]);
    assert_fails(&two, 4, "the time ran out");
    for options in [&["--wait=1", "--through=join"][..], &["--wait=1"]] {
        assert_fails(&site.status(options), 3, "m is stuck: JOIN_CSR_PENDING");
    }
    site.send(&report("m", 3, end("join", false)));
    let table = site.status(&["--wait=1", "--through=join"]).success();
    assert!(table.stdout.contains("joined"), "{table}");
}

#[test]
fn waiting_ends_with_3_when_a_machine_needs_a_person_and_with_4_when_time_is_up() {
    let site = Site::new();
    let _collector = site.serve(&["--expect", &site.write("expect", "not-yet-on")]);
    site.send(&report("m", 1, fault("waiting", "HTTP_5XX", "worker")));
    let timed_out = site.status(&["--wait=1", "--fail-on-silent", "--timeout=1s"]);
    assert_fails(&timed_out, 4, "the time ran out");

    site.send(&report("m", 2, fault("stuck", "CERT_EXPIRED", "worker")));
    let stuck = site.status(&["--wait=1"]);
    assert_fails(&stuck, 3, "m is stuck: CERT_EXPIRED");
    assert!(stuck.stdout.contains("Renew the certificate"), "{stuck}");

    site.send(&report("m", 3, json!({"heartbeat_s": 1})));
    assert_fails(
        &site.status(&["--wait=1", "--fail-on-silent"]),
        3,
        "m is silent",
    );
}

#[test]
fn machines_of_an_earlier_install_can_be_left_out() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("earlier", 1, done("fetch")));
    site.status(&["--wait=1"]).success();
    wait_until("it is in the past", || {
        site.machine("earlier")["quiet_s"].as_i64() > Some(2)
    });
    assert_eq!(
        site.status(&["--since=0"]).success().stdout,
        "no machines\n"
    );
}

#[test]
fn what_is_not_a_collector_is_a_clear_error() {
    let site = Site::new();
    assert_fails(
        &site.status(&[]),
        1,
        &format!("cannot ask the collector at {}", site.address),
    );
    assert_fails(
        &site.run(&["status", "ftp://127.0.0.1"]),
        2,
        "must be http or https",
    );
    let address = ([127, 0, 0, 1], 0).into();
    let server = Server::start(address, None, Behaviour::Serve, |_| Response::status(404)).unwrap();
    let url = server.file("/v1/machines", b"<html>");
    assert_fails(
        &site.run(&["status", url.trim_end_matches("/v1/machines")]),
        1,
        "not a list of machines",
    );
}

#[test]
fn no_control_character_reaches_the_terminal() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let text = "a\x1b[2J\x07\x7f\u{9b}\u{202e}\r";
    let everywhere = json!({"machine": {"id": text, "hostname": text}, "stage": text, "hint": text, "evidence": {text: text}});
    site.send(&report(
        text,
        1,
        changed(fault("stuck", text, text), everywhere),
    ));
    let [table, json] = [&["--wait=1"][..], &["--json"]].map(|options| site.status(options));
    for shown in [&table.stdout, &table.stderr, &json.stdout] {
        assert!(
            shown
                .bytes()
                .all(|byte| matches!(byte, b' '..=b'~' | b'\n')),
            "{shown:?}"
        );
    }
    assert_eq!(json.stdout.parse::<Value>().unwrap()[0]["id"], text);
}
