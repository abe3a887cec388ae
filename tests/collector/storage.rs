//! What outlives the process.

use std::collections::HashSet;
use std::process::Command;
use std::sync::Mutex;
use std::{fs, thread};

use kit::{Process, Sandbox, Signal, json, wait_until};
use rusqlite::Connection;

use crate::harness::*;
use crate::http::request;

fn database(sandbox: &Sandbox) -> Connection {
    Connection::open(sandbox.path(DB)).unwrap()
}

fn column(sandbox: &Sandbox, query: &str) -> Vec<String> {
    let database = database(sandbox);
    let mut select = database.prepare(query).unwrap();
    select
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

#[test]
fn every_acknowledged_report_outlives_sigkill_under_load() {
    let sandbox = Sandbox::new();
    let acknowledged = Mutex::new(Vec::new());
    for round in 1..=3 {
        let mut collector = serve(&sandbox, &[]);
        thread::scope(|scope| {
            for sender in 0..16 {
                let acknowledged = &acknowledged;
                scope.spawn(move || {
                    for seq in 0.. {
                        let json = report(&format!("{round}-{sender}-{}", seq % 7), seq, json!({}))
                            .to_string();
                        let Ok(answer) = request(ADDRESS, "POST /v1/reports", "", json.as_bytes())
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

    let _collector = serve(&sandbox, &[]);
    let stored: HashSet<_> = column(&sandbox, "SELECT json FROM reports")
        .into_iter()
        .collect();
    let shown: HashSet<_> = ids("").into_iter().collect();
    for json in acknowledged.into_inner().unwrap() {
        assert!(stored.contains(&json), "lost {json}");
        let report: kit::Value = serde_json::from_str(&json).unwrap();
        assert!(
            shown.contains(report["machine"]["id"].as_str().unwrap()),
            "not shown: {json}"
        );
    }
    assert_eq!(column(&sandbox, "PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn a_full_disk_is_never_acknowledged_and_room_mends_it() {
    let sandbox = Sandbox::new();
    let disk = sandbox.path("disk");
    fs::create_dir(&disk).unwrap();
    let mount = |program, arguments: &[&str]| {
        Process::start(Command::new(program).args(arguments).arg(&disk))
            .finish()
            .success()
    };
    mount("mount", &["-t", "tmpfs", "-o", "size=256k", "tmpfs"]);
    let mut collector = serve(&sandbox, &["--db", "disk/db"]);

    let nth = |n: usize| report(&n.to_string(), 1, json!({}));
    let mut answers = (0..1000).map(|n| (n, post(nth(n).to_string())));
    let (stored, refusal) = answers.find(|(_, answer)| answer.status != 202).unwrap();
    refusal.refuses(503, "disk is full");
    assert_eq!(ids("").len(), stored);

    mount("mount", &["-o", "remount,size=8m"]);
    send(&nth(stored));
    assert_eq!(ids("").len(), stored + 1);
    collector.wait_for_text("storing reports again");
    collector.kill();
    mount("umount", &[]);
}

#[test]
fn sigterm_leaves_one_file_from_which_the_same_fleet_comes_back() {
    let sandbox = Sandbox::new();
    let mut collector = serve(&sandbox, &[]);
    for boot in ["a", "b", "c"] {
        send(&report(
            "m",
            1,
            changed(
                fault("stuck", "HASH_MISMATCH", "worker"),
                json!({"boot_id": boot}),
            ),
        ));
    }
    let timeless = || changed(machine("m"), json!({"for_s": 0, "quiet_s": 0}));
    let before = timeless();
    assert_eq!(before["flags"], json!(["reboot-loop"]));
    collector.signal(Signal::TERM);
    collector.finish().success();
    assert!(!fs::exists(sandbox.path(&format!("{DB}-wal"))).unwrap());

    let _collector = serve(&sandbox, &[]);
    assert_eq!(timeless(), before);
}

#[test]
fn a_version_1_database_is_read_and_its_old_heartbeats_are_thinned() {
    let sandbox = Sandbox::new();
    database(&sandbox)
        .execute_batch(include_str!("data/version-1.sql"))
        .unwrap();
    let _collector = serve(&sandbox, &["--retention", "100y"]);
    let failed = machine("52:54:00:00:00:01");
    assert_eq!(
        [&failed["state"], &failed["code"], &failed["pool"]],
        ["failed", "STAGE_FAILED", "worker"]
    );
    assert_eq!(failed["last_heard"], "2025-01-01T00:01:10Z");

    let heartbeats = "SELECT boot_id || seq FROM reports WHERE is_heartbeat";
    wait_until("only a last word is left", || {
        column(&sandbox, heartbeats) == ["b2"]
    });
    assert_eq!(machine("52:54:00:00:00:02")["code"], "DNS_NXDOMAIN");
    send(&report("new", 1, json!({})));
}

#[test]
fn a_file_that_it_must_not_write_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    let newer = format!(
        "{} PRAGMA user_version = 2;",
        include_str!("data/version-1.sql")
    );
    for (sql, why) in [
        (
            newer.as_str(),
            "schema version 2, and this collector knows versions up to 1",
        ),
        ("CREATE TABLE recipes (name)", "another program's database"),
    ] {
        sandbox.write(DB, "");
        database(&sandbox).execute_batch(sql).unwrap();
        let before = fs::read(sandbox.path(DB)).unwrap();
        assert_fails(&run(&sandbox, &["serve"]), 1, why);
        assert!(fs::read(sandbox.path(DB)).unwrap() == before);
    }
    sandbox.write(DB, "notes\n".repeat(99));
    assert_fails(&run(&sandbox, &["serve"]), 1, "not a database");
    assert_fails(
        &run(&sandbox, &["serve", "--db", "no/such/db"]),
        1,
        "no/such/db: No such file",
    );

    let _first = serve(&sandbox, &["--db", "shared"]);
    assert_fails(
        &run(&sandbox, &["serve", "--db", "shared"]),
        1,
        "another collector is using it",
    );
}

#[test]
fn retention_forgets_all_but_expected_machines() {
    let sandbox = Sandbox::new();
    let _collector = serve(
        &sandbox,
        &[
            "--retention",
            "1s",
            "--expect",
            &sandbox.write("expect", "listed"),
        ],
    );
    send(&report("listed", 1, done("files")));
    send(&report("other", 1, done("files")));
    wait_until("the other is forgotten", || ids("") == ["listed"]);
    assert_eq!(machine("listed")["state"], "ok");
    assert_eq!(
        column(&sandbox, "SELECT machine_id FROM reports"),
        ["listed"]
    );
}

#[test]
fn a_deleted_machine_is_gone_and_makes_room() {
    let sandbox = Sandbox::new();
    sandbox.write("token", "secret");
    let _collector = serve(&sandbox, &["--max-machines=1", "--admin-token-file=token"]);
    send(&report("old/1", 1, json!({})));
    let delete = || {
        request(
            ADDRESS,
            "DELETE /v1/machines/old%2F1",
            "Authorization: Bearer secret\r\n",
            b"",
        )
        .unwrap()
    };
    assert_eq!(delete().status, 204);
    delete().refuses(404, "no machine");
    send(&report("new", 1, json!({})));
    assert_eq!(column(&sandbox, "SELECT machine_id FROM reports"), ["new"]);
}
