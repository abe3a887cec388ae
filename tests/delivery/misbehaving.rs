//! Sinks that refuse, hang, fail or never read.

use std::time::Duration;

use kit::{Behaviour, PATIENCE, Response, Sandbox, Script};

use crate::{fetch_from, seqs};

#[test]
fn no_broken_sink_holds_up_the_fetch_or_another_sink_and_each_is_mentioned_once() {
    let sandbox = Sandbox::new();
    let faults = [
        [Behaviour::Absent, Behaviour::Stall, Behaviour::StallEarly],
        [
            Behaviour::Status(500),
            Behaviour::Status(429),
            Behaviour::ResetEarly,
        ],
    ];
    for faults in faults {
        let broken = faults.map(|fault| {
            let sink = sandbox.sink();
            sink.play(fault);
            sink
        });
        let healthy = sandbox.sink();
        let urls = broken
            .each_ref()
            .map(|sink| sink.url() + "?key=CANARY-query");
        let sinks = [&*urls[0], &urls[1], &urls[2], &healthy.url()];
        let (server, launch) = fetch_from(&sandbox, Behaviour::Absent, &sinks);
        let running = launch.start();
        healthy.wait_for_code("TCP_REFUSED");
        server.play(Behaviour::Serve);
        let run = running.finish().success();

        assert!(sandbox.out().is_some());
        healthy.wait_for_report(|report| report.state() == "ok");
        for sink in &broken {
            let mention = format!("cannot report to {}:", sink.url());
            assert_eq!(run.stderr.matches(&mention).count(), 1, "{}", run.stderr);
        }
        assert_eq!(run.stderr.matches("cannot report").count(), broken.len());
    }
}

#[test]
fn a_sink_that_comes_back_gets_the_first_failure_the_latest_state_and_a_count_of_the_rest() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    sink.play(Behaviour::Absent);
    let (server, launch) = fetch_from(&sandbox, Behaviour::Absent, &[&sink.url()]);
    let running = launch.args(&["--heartbeat", "20ms", "--json"]).start();
    running.wait_for_code("TCP_REFUSED");
    server.play(Behaviour::Status(404));
    running.wait_for_code("HTTP_NOT_FOUND");
    running.wait_for_report(|report| report["seq"] == 40);
    sink.play(Behaviour::Serve);

    let latest = sink.wait_for_report(|report| report["seq"].as_u64() >= Some(40));
    assert_eq!((latest.code(), latest.state()), ("HTTP_NOT_FOUND", "stuck"));
    assert!(latest["dropped"].as_u64() >= Some(30), "{latest}");
    let reports = sink.reports();
    assert_eq!(
        (reports[1].event(), reports[1].code()),
        ("failure", "TCP_REFUSED")
    );
    assert!(seqs(&reports).is_sorted());
}

#[test]
fn a_report_that_met_500_or_429_is_sent_again_no_sooner_than_asked() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    let busy = Behaviour::Reply(Response::status(429).header("Retry-After", "2"));
    sink.play(
        Script::new()
            .times(1, busy)
            .times(1, Behaviour::Status(500)),
    );
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[&sink.url()]);
    let _running = launch.start();
    let requests = sink
        .wait_for(PATIENCE, |all| all.get(..3).map(<[_]>::to_vec))
        .unwrap();
    assert!(
        requests
            .iter()
            .all(|request| request.body == requests[0].body)
    );
    assert!(requests[1].received - requests[0].received >= Duration::from_secs(2));
}

#[test]
fn a_redirect_does_not_lead_the_token_elsewhere() {
    let sandbox = Sandbox::new();
    let (sink, elsewhere) = (sandbox.sink(), sandbox.sink());
    sink.play(Behaviour::Reply(Response::redirect(307, &elsewhere.url())));
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Stall, &[&sink.url()]);
    let running = launch.args(&["--report-token", "CANARY-token"]).start();
    running.wait_for_text("cannot report to");
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn a_command_waits_out_a_429_since_no_later_process_has_its_reports() {
    let sandbox = Sandbox::new();
    let sink = sandbox.sink();
    let busy = Behaviour::Reply(Response::status(429).header("Retry-After", "1"));
    sink.play(Script::new().times(3, busy));
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Serve, &[&sink.url()]);
    let run = launch.run().success();
    assert_eq!(sink.reports(), run.reports);
}
