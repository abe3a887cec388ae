//! The defaults, other addresses and small disks, which need a machine of the test's own.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use kit::{Process, json};

use super::sandboxed_site;
use crate::harness::*;

#[test]
fn it_listens_on_loopback_unless_told_otherwise_and_then_warns_of_missing_tokens() {
    let (sandbox, site) = sandboxed_site();
    sandbox.add_address("192.0.2.1/24");
    let mut collector = Process::start(&mut site.command(&["serve"]));
    collector.wait_for_text("listening on ");
    site.run(&["status"]).success();
    assert!(TcpStream::connect("192.0.2.1:9622").is_err());
    assert_eq!(collector.kill().stderr, "");

    let collector = Process::start(&mut site.command(&["serve", "--listen", "0.0.0.0:9622"]));
    collector.wait_for_text("listening on ");
    TcpStream::connect("192.0.2.1:9622").unwrap();
    collector.wait_for_text("anyone who can connect may read reports");
}

#[test]
fn a_full_disk_is_never_acknowledged_and_room_mends_it() {
    let (_sandbox, site) = sandboxed_site();
    let disk = site.path("disk");
    fs::create_dir(&disk).unwrap();
    let mount = |program, arguments: &[&str]| {
        Process::start(Command::new(program).args(arguments).arg(&disk))
            .finish()
            .success()
    };
    mount("mount", &["-t", "tmpfs", "-o", "size=256k", "tmpfs"]);
    let mut collector = site.serve(&["--db", "disk/db"]);

    let nth = |n: usize| report(&n.to_string(), 1, json!({}));
    let mut answers = (0..1000).map(|n| (n, site.post(nth(n).to_string())));
    let (stored, refusal) = answers.find(|(_, answer)| answer.status != 202).unwrap();
    refusal.refuses(503, "disk is full");
    assert_eq!(site.ids("").len(), stored);

    mount("mount", &["-o", "remount,size=8m"]);
    site.send(&nth(stored));
    assert_eq!(site.ids("").len(), stored + 1);
    collector.wait_for_text("storing reports again");
    collector.kill();
    mount("umount", &[]);
}
