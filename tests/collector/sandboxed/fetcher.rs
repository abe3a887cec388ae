//! The real fetcher, reporting to the real collector.

use kit::{Behaviour, Process, Value, json, mcs_reply, wait_until};

use super::sandboxed_site;
use crate::harness::*;

fn only_machine(site: &Site) -> Value {
    site.get("/v1/machines").json()[0].clone()
}

#[test]
fn a_stuck_fetch_shows_with_its_cause_and_heals_and_its_console_tells_the_same() {
    let (sandbox, site) = sandboxed_site();
    site.write("token", "secret");
    let _collector = site.serve(&["--write-token-file=token"]);
    let cluster = sandbox.cluster();
    cluster.server.play(Behaviour::Absent);
    let sink = format!("{}/v1/reports", site.url);
    let fetch = sandbox.fetch_pointer(cluster.pointer("worker"));
    let fetch = fetch
        .args(&[
            "--report",
            &sink,
            "--report-token",
            "secret",
            "--stuck-after",
            "1s",
        ])
        .start();

    let stuck = site.run(&["status", "--wait=1"]);
    assert_fails(
        &stuck,
        3,
        "is stuck: TCP_REFUSED at api-int.demo.test:22623",
    );
    cluster.server.play(Behaviour::Serve);
    let console = fetch.finish().success();
    site.run(&["status", "--wait=1"]).success();
    let row = only_machine(&site);
    assert_eq!(
        [&row["progress"], &row["pool"]],
        ["config delivered", "worker"]
    );

    let mut decode = site.command(&["decode", "--json"]);
    let decoded = Process::start_with_input(&mut decode, console.stderr.clone().into())
        .finish()
        .success();
    assert!(decoded.stderr.ends_with(" 0 torn\n"), "{decoded}");
    let decoded: Vec<Value> = decoded
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let stored = site.machine(row["id"].as_str().unwrap())["reports"].take();
    let stored = stored
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["report"].clone());
    // The console has heartbeats only in words.
    assert_eq!(
        decoded,
        stored
            .filter(|report| report["event"] != "heartbeat")
            .collect::<Vec<_>>()
    );
}

#[test]
fn reports_wait_for_a_collector_that_starts_late() {
    let (sandbox, site) = sandboxed_site();
    let cluster = sandbox.cluster();
    let fetch = sandbox.fetch_pointer(cluster.pointer("wroker"));
    // The address alone will do for a sink.
    let fetch = fetch
        .args(&["--report", &site.url, "--stuck-after", "1s"])
        .start();
    fetch.wait_for_code("HTTP_5XX");
    let _collector = site.serve(&[]);
    wait_until("the pool is flagged", || {
        only_machine(&site)["flags"] == json!(["pool-never-served"])
    });
    let timeline = site.machine(only_machine(&site)["id"].as_str().unwrap());
    assert_eq!(timeline["reports"][0]["report"]["event"], "start");
}

#[test]
fn the_real_servers_stale_no_proxy_and_old_spec_are_seen_in_real_reports() {
    let (sandbox, site) = sandboxed_site();
    let server = sandbox.http();
    let replies = [
        ("a", "small-3.3.0.ign", "3.3.0"),
        ("b", "small-3.3.0-stale-noproxy.ign", "3.3.0"),
        ("old", "small-2.2.0.ign", "2.2.0"),
    ];
    let _collector = site.serve(&[]);
    for (id, reply, spec) in replies {
        let url = server.file(
            if id == "old" {
                "/config/infra"
            } else {
                "/config/worker"
            },
            mcs_reply(reply),
        );
        let fetched = sandbox
            .fetch(&url)
            .args(&["--spec", spec, "--json"])
            .run()
            .success();
        // One host plays all three machines.
        for line in fetched.stdout.lines() {
            site.send(&changed(
                line.parse().unwrap(),
                json!({"machine": {"id": id}}),
            ));
        }
    }
    let drift = site.machine("a")["findings"]["config-drift"].take();
    assert!(
        drift
            .as_str()
            .unwrap()
            .ends_with("NO_PROXY differs between the two."),
        "{drift}"
    );
    assert_eq!(site.machine("old")["flags"], json!(["spec-skew"]));
}
