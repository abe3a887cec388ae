//! The real fetcher, reporting to the real collector.

use kit::{Behaviour, Process, Value, json, mcs_reply, wait_until};

use super::sandboxed_site;
use crate::harness::*;
use crate::objects::assert_in_order;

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

#[test]
fn fetchers_at_different_addresses_are_one_problem_for_each_next_step() {
    let (sandbox, site) = sandboxed_site();
    let _collector = site.serve(&[]);
    for words in [
        "netns add router",
        "link add eth0 type veth peer name port netns router",
        "-n router address add 192.0.2.1/24 dev port",
        "-n router link set port up",
        "-n router route add prohibit 198.51.100.0/24",
        "netns exec router sysctl -w net.ipv4.ip_forward=1",
        "link set eth0 up",
    ] {
        sandbox.ip(words);
    }
    // The last two are on a VLAN that lacks their gateway.
    for (number, gateway) in (10..).zip([1, 1, 1, 1, 1, 254, 254]) {
        sandbox.ip("address flush dev eth0");
        sandbox.ip(&format!("link set eth0 address 52:54:00:1a:00:{number}"));
        sandbox.ip(&format!("address add 192.0.2.{number}/24 dev eth0"));
        sandbox.ip(&format!("route add default via 192.0.2.{gateway}"));
        let fetch = sandbox.fetch("https://198.51.100.5:22623/config/worker");
        let fetch = fetch.args(&["--report", &site.url]).once();
        fetch.run().fails_with("TCP_UNREACHABLE", json!({}));
    }
    let (table, page) = (site.status(&[]).success().stdout, site.get("/").body);
    for shown in [&table, &page] {
        for words in [
            &["5 machines", "A firewall rejects this port"],
            &["2 machines", "The gateway does not answer"],
        ] {
            assert_in_order(shown, words);
        }
        assert!(!shown.contains("evidence differs"), "{shown}");
    }
    assert!(page.contains("2 problems"), "{page}");
}
