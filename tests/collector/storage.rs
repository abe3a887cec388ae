//! What outlives the process.

use std::collections::HashSet;
use std::sync::Mutex;
use std::{fs, thread};

use kit::{Signal, json, wait_until};
use rusqlite::Connection;

use crate::harness::*;
use crate::http::request;

fn database(site: &Site) -> Connection {
    Connection::open(site.path(DB)).unwrap()
}

fn column(site: &Site, query: &str) -> Vec<String> {
    let database = database(site);
    let mut select = database.prepare(query).unwrap();
    select
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn every_acknowledged_report_outlives_sigkill_under_load() {
    let site = Site::new();
    let acknowledged = Mutex::new(Vec::new());
    for round in 1..=3 {
        let mut collector = site.serve(&[]);
        thread::scope(|scope| {
            for sender in 0..16 {
                let (acknowledged, site) = (&acknowledged, &site);
                scope.spawn(move || {
                    for seq in 0.. {
                        let json = report(&format!("{round}-{sender}-{}", seq % 7), seq, json!({}))
                            .to_string();
                        let Ok(answer) =
                            request(&site.address, "POST /v1/reports", "", json.as_bytes())
                        else {
                            break;
                        };
                        assert_eq!(answer.status, 202);
                        acknowledged.lock().unwrap().push(json);
                    }
                });
            }
            wait_until("the load is on", || {
                acknowledged.lock().unwrap().len() >= round * 700
            });
            collector.kill();
        });
    }

    let _collector = site.serve(&[]);
    let stored: HashSet<_> = column(&site, "SELECT json FROM reports")
        .into_iter()
        .collect();
    let shown: HashSet<_> = site.ids("").into_iter().collect();
    for json in acknowledged.into_inner().unwrap() {
        assert!(stored.contains(&json), "lost {json}");
        let report: kit::Value = serde_json::from_str(&json).unwrap();
        assert!(
            shown.contains(report["machine"]["id"].as_str().unwrap()),
            "not shown: {json}"
        );
    }
    assert_eq!(column(&site, "PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn sigterm_leaves_one_file_from_which_the_same_fleet_comes_back() {
    let site = Site::new();
    let mut collector = site.serve(&[]);
    for boot in ["a", "b", "c"] {
        site.send(&report(
            "m",
            1,
            changed(
                fault("stuck", "HASH_MISMATCH", "worker"),
                json!({"boot_id": boot}),
            ),
        ));
    }
    let timeless = || changed(site.machine("m"), json!({"for_s": 0, "quiet_s": 0}));
    let before = timeless();
    assert_eq!(before["flags"], json!(["reboot-loop"]));
    collector.signal(Signal::TERM);
    collector.finish().success();
    assert!(!fs::exists(site.path(&format!("{DB}-wal"))).unwrap());

    let _collector = site.serve(&[]);
    assert_eq!(timeless(), before);
}

#[test]
fn a_version_1_database_is_read_and_its_old_heartbeats_are_thinned() {
    let site = Site::new();
    database(&site)
        .execute_batch(include_str!("data/version-1.sql"))
        .unwrap();
    let _collector = site.serve(&["--retention", "100y"]);
    let failed = site.machine("52:54:00:00:00:01");
    assert_eq!(
        [&failed["state"], &failed["code"], &failed["pool"]],
        ["failed", "STAGE_FAILED", "worker"]
    );
    assert_eq!(failed["last_heard"], "2025-01-01T00:01:10Z");

    let heartbeats = "SELECT boot_id || seq FROM reports WHERE is_heartbeat";
    wait_until("only a last word is left", || {
        column(&site, heartbeats) == ["b2"]
    });
    assert_eq!(site.machine("52:54:00:00:00:02")["code"], "DNS_NXDOMAIN");
    site.send(&report("new", 1, json!({})));
}

#[test]
fn a_file_that_it_must_not_write_is_refused_and_left_alone() {
    let site = Site::new();
    let newer = format!(
        "{} PRAGMA user_version = 4;",
        include_str!("data/version-1.sql")
    );
    for (sql, why) in [
        (
            newer.as_str(),
            "schema version 4, and this collector knows versions up to 3",
        ),
        ("CREATE TABLE recipes (name)", "another program's database"),
    ] {
        site.write(DB, "");
        database(&site).execute_batch(sql).unwrap();
        let before = fs::read(site.path(DB)).unwrap();
        assert_fails(&site.run(&["serve"]), 1, why);
        assert!(fs::read(site.path(DB)).unwrap() == before);
    }
    site.write(DB, "notes\n".repeat(99));
    assert_fails(&site.run(&["serve"]), 1, "not a database");
    assert_fails(
        &site.run(&["serve", "--db", "no/such/db"]),
        1,
        "no/such/db: No such file",
    );

    let _first = site.serve(&["--db", "shared"]);
    assert_fails(
        &site.run(&["serve", "--db", "shared"]),
        1,
        "another collector is using it",
    );
}

#[test]
fn retention_forgets_all_but_expected_machines() {
    let site = Site::new();
    let _collector = site.serve(&[
        "--retention",
        "1s",
        "--expect",
        &site.write("expect", "listed"),
    ]);
    site.send(&report("listed", 1, reached_real_root()));
    site.send(&report("other", 1, done("files")));
    wait_until("the other is forgotten", || site.ids("") == ["listed"]);
    assert_eq!(site.machine("listed")["state"], "ok");
    assert_eq!(column(&site, "SELECT machine_id FROM reports"), ["listed"]);
}

#[test]
fn a_deleted_machine_is_gone_and_makes_room() {
    let site = Site::new();
    site.write("token", "secret");
    let _collector = site.serve(&["--max-machines=1", "--admin-token-file=token"]);
    site.send(&report("old/1", 1, json!({})));
    assert_eq!(site.delete("old%2F1").status, 204);
    site.delete("old%2F1").refuses(404, "no machine");
    site.send(&report("new", 1, json!({})));
    assert_eq!(column(&site, "SELECT machine_id FROM reports"), ["new"]);
}

/// Release 0.1.0 wrote the file. Among its reports are two that are now past a limit, and a failure
/// that it showed as `ok`.
#[test]
fn a_database_of_the_first_release_opens_whole() {
    let site = Site::new();
    site.write(DB, include_bytes!("data/release-0.1.0.db"));
    let reports = || column(&site, "SELECT received_ms || json FROM reports ORDER BY id");
    let before = reports();
    let _collector = site.serve(&["--retention", "100y"]);
    let shown = ["raid", "deep", "long", "installed", "52:54:00:12:34:56"].map(|id| {
        let page = site.get(&format!("/machine?id={id}")).body;
        let row = site.get(&format!("/v1/machines?q={id}")).json()[0].take();
        (
            row["state"].as_str().unwrap().to_owned(),
            page.matches("<li ").count(),
        )
    });
    let expected = [
        ("failed", 2),
        ("failed", 1),
        ("unconfirmed", 1),
        ("unconfirmed", 3),
        ("ok", 5),
    ];
    assert_eq!(
        shown,
        expected.map(|(state, reports)| (state.into(), reports))
    );
    assert_eq!((before.len(), reports()), (12, before));
    let table = site.status(&[]).success().stdout;
    assert!(table.lines().all(|line| line.len() < 300), "{table}");
}

/// Release 0.2.0 could not start again on two of these reports.
#[test]
fn a_database_of_the_second_release_opens_whole() {
    let site = Site::new();
    site.write(DB, include_bytes!("data/release-0.2.0.db"));
    let reports = || column(&site, "SELECT received_ms || json FROM reports ORDER BY id");
    let before = reports();
    let _collector = site.serve(&["--retention", "100y"]);
    assert_eq!(
        ["wedged", "joined"].map(|id| site.machine(id)["state"].take()),
        ["failed", "unconfirmed"]
    );
    assert_eq!((before.len(), reports()), (4, before));
}

#[test]
fn a_failure_under_a_used_number_is_kept_and_its_repeat_is_not() {
    let site = Site::new();
    let mut collector = site.serve(&[]);
    site.send(&report("m", 1, done("fetch")));
    site.send(&report("m", 2, done("disks")));
    let failed = json!({"event": "done", "state": "failed", "stage": "files", "code": "STAGE_FAILED", "uptime_ms": 9000});
    site.send(&report("m", 1, failed.clone()));
    site.send(&report("m", 1, changed(failed, json!({"dropped": 1}))));
    collector.kill();
    let _collector = site.serve(&[]);
    let machine = site.machine("m");
    assert_eq!(machine["state"], "failed");
    let stages = machine["reports"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["report"]["stage"]);
    assert_eq!(stages.collect::<Vec<_>>(), ["fetch", "disks", "files"]);
}

#[test]
fn a_silent_machine_is_still_silent_after_a_restart() {
    let site = Site::new();
    let mut collector = site.serve(&[]);
    site.send(&report("m", 1, json!({"heartbeat_s": 2})));
    let has_listened = "SELECT 'yes' FROM listening, reports WHERE until_ms > received_ms + 6000";
    wait_until("it has listened in vain", || {
        !column(&site, has_listened).is_empty()
    });
    collector.kill();
    let _collector = site.serve(&[]);
    assert_eq!(site.machine("m")["state"], "silent");
}

#[test]
fn retention_keeps_an_old_failure_of_a_boot_that_still_reports() {
    let site = Site::new();
    let mut collector = site.serve(&[]);
    site.send(&report("m", 1, json!({"stage": "raid"})));
    site.send(&report(
        "m",
        2,
        json!({"event": "done", "state": "failed", "stage": "raid"}),
    ));
    site.send(&report("m", 3, done("ntp")));
    collector.kill();
    database(&site)
        .execute_batch("UPDATE reports SET received_ms = 1 WHERE seq < 3")
        .unwrap();
    let _collector = site.serve(&[]);
    let kept = || column(&site, "SELECT json ->> 'state' FROM reports ORDER BY id");
    wait_until("the start is pruned", || kept().len() < 3);
    assert_eq!(kept(), ["failed", "ok"]);
}
