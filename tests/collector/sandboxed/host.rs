//! The defaults, other addresses and small disks, which need a machine of the test's own.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use kit::{Process, json, wait_until};

use super::sandboxed_site;
use crate::harness::*;
use crate::http::request;

#[test]
fn it_listens_on_loopback_unless_told_otherwise() {
    let (sandbox, site) = sandboxed_site();
    sandbox.add_address("192.0.2.1/24");
    let mut collector = Process::start(&mut site.command(&["serve"]));
    collector.wait_for_text("listening on ");
    site.run(&["status"]).success();
    assert!(TcpStream::connect("192.0.2.1:9622").is_err());
    assert_eq!(collector.kill().stderr, "");
    assert!(!fs::exists(site.path("write.token")).unwrap());
}

#[test]
fn off_loopback_it_makes_the_tokens_that_were_not_given_and_keeps_them() {
    let (_sandbox, site) = sandboxed_site();
    fs::create_dir(site.path("state")).unwrap();
    let serve = |options: &[&str]| {
        let mut command = site.command(&["serve", "--listen=0.0.0.0:9622", "--db=state/db"]);
        let collector = Process::start(command.args(options));
        collector.wait_for_text("listening on ");
        collector
    };
    let report = report("m", 1, json!({})).to_string();
    // What a post and a read are answered with.
    let answers = |token: &str| {
        let header = format!("Authorization: Bearer {}\r\n", token.trim());
        [("POST /v1/reports", &*report), ("GET /v1/machines", "")].map(|(line, body)| {
            let answer = request(&site.address, line, &header, body.as_bytes());
            answer.unwrap().status
        })
    };

    let mut collector = serve(&["--no-tokens"]);
    assert_eq!(answers("none"), [202, 200]);
    assert!(collector.kill().stderr.contains("anyone who can connect"));
    assert!(!fs::exists(site.path("state/write.token")).unwrap());

    let told = serve(&[]).kill().stderr;
    let [write, read] = ["state/write.token", "state/read.token"].map(|name| {
        let path = site.path(name);
        let token = fs::read_to_string(&path).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
        assert!(
            told.contains(&path) && !told.contains(token.trim()),
            "{told}"
        );
        token
    });
    assert!(
        told.contains(":9622/v1/reports and report-token="),
        "{told}"
    );

    let mut collector = serve(&[]);
    let expected = [[401, 401], [202, 401], [401, 200]];
    assert_eq!(["none", &write, &read].map(answers), expected);
    collector.kill();

    let _collector = serve(&["--read-token-file", &site.write("given", "given")]);
    assert_eq!([&read, &write, "given"].map(answers), expected);
}

fn mount(site: &Site, options: &str) {
    fs::create_dir_all(site.path("disk")).unwrap();
    let arguments = ["-t", "tmpfs", "-o", options, "tmpfs", &site.path("disk")];
    Process::start(Command::new("mount").args(arguments))
        .finish()
        .success();
}

fn unmount(site: &Site) {
    Process::start(Command::new("umount").args(["--lazy", &site.path("disk")]))
        .finish()
        .success();
}

#[test]
fn a_full_disk_is_never_acknowledged_and_removing_machines_or_room_mends_it() {
    let (_sandbox, site) = sandboxed_site();
    mount(&site, "size=512k");
    site.write("token", "secret");
    let options = ["--db", "disk/db", "--admin-token-file=token"];
    let mut collector = site.serve(&options);
    site.send(&report("quiet", 1, json!({"heartbeat_s": 1})));

    let nth = |n: usize| report(&n.to_string(), 1, json!({"padding": "x".repeat(3000)}));
    let fill = |from| {
        let mut answers = (from..1000).map(|n| (n, site.post(nth(n).to_string())));
        let (refused, refusal) = answers.find(|(_, answer)| answer.status != 202).unwrap();
        refusal.refuses(503, "disk is full");
        refused
    };
    let stored = fill(0);
    assert_eq!(site.ids("").len(), stored + 1);
    site.get("/healthz")
        .refuses(503, "Reports cannot be stored");
    wait_until("one is silent", || {
        site.machine("quiet")["state"] == "silent"
    });
    assert!(
        site.get("/")
            .body
            .contains("The collector has been turning reports away")
    );

    collector.kill();
    let collector = site.serve(&options);
    (0..10).for_each(|n| assert_eq!(site.delete(&n.to_string()).status, 204));
    site.send(&nth(stored));

    let stored = fill(stored + 1);
    mount(&site, "remount,size=8m");
    site.send(&nth(stored));
    assert_eq!(site.ids("").len(), stored - 10 + 2);
    assert_eq!(site.get("/healthz").status, 200);
    collector.wait_for_text("storing reports again");
    unmount(&site);
}

#[test]
fn on_a_disk_that_its_reports_fill_history_goes_first_then_finished_machines_and_no_fault() {
    let (_sandbox, site) = sandboxed_site();
    mount(&site, "size=2m");
    let options = ["--db", "disk/db", "--max-reports-per-minute=9999"];
    let mut collector = site.serve(&options);
    // As a fetcher does: making room may take more than one try on a busy machine.
    let send = |id: &str, seq, news| {
        let report = changed(report(id, seq, news), json!({"padding": "x".repeat(7000)}));
        wait_until("it is stored", || {
            site.post(report.to_string()).status == 202
        });
    };
    send("stuck", 1, fault("stuck", "CERT_EXPIRED", "worker"));
    send("first", 1, done("files"));
    (1..500).for_each(|seq| send("flapping", seq, fault("waiting", "TCP_REFUSED", "worker")));
    assert_eq!(site.ids(""), ["stuck", "flapping", "first"]);
    assert!(site.get("/").body.contains("had to make room"));

    (0..500).for_each(|n| send(&n.to_string(), 1, done("files")));
    collector.kill();
    let _collector = site.serve(&options);
    send("last", 1, json!({}));
    let ids = site.ids("");
    assert_eq!(ids[..3], ["stuck", "flapping", "last"]);
    assert!(
        ids.contains(&"499".into()) && !ids.contains(&"first".into()),
        "{ids:?}"
    );
    unmount(&site);
}
