//! The boot programs that the collector serves to loaders.

use std::fs;

use kit::{Process, json};
use sha2::{Digest, Sha256};

use crate::harness::*;

#[test]
fn a_program_is_still_served_after_an_upgrade_and_needs_no_token() {
    let site = Site::new();
    site.write("token", "secret");
    fs::create_dir_all(site.path("lib/s390x")).unwrap();
    let path = |program: &str| {
        let digest = ignfetch::codec::Hex(&Sha256::digest(program)).to_string();
        format!("/v1/reports/programs/s390x/ignfetch?sha256={digest}")
    };
    let releases = ["the old program", "the new program"];
    for (count, release) in (1..).zip(releases) {
        site.write("lib/s390x/ignfetch", release);
        let mut serve = site.command(&[
            "serve",
            "--listen",
            &site.address,
            "--read-token-file=token",
        ]);
        let collector = Process::start(serve.env("IGNFETCH_BOOT_PROGRAMS", "lib"));
        collector.wait_for_text("listening on");
        for program in &releases[..count] {
            assert_eq!(site.get(&path(program)).body, *program);
        }
        site.get(&path("another")).refuses(404, "no release");
        site.get("/v1/reports/programs/s390x/ignfetch?sha256=../token")
            .refuses(404, "no release");
    }
}

#[test]
fn a_loader_without_its_program_is_shown_until_the_program_reports() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report(
        "m",
        0,
        json!({"stage": "firstboot", "evidence": {"unfollowed": "no program"}}),
    ));
    let row = site.machine("m");
    assert_eq!(row["state"], "unconfirmed");
    assert!(
        row["summary"]
            .to_string()
            .contains("cannot get the program"),
        "{row}"
    );
    site.send(&report("m", 1, json!({"stage": "firstboot"})));
    assert_eq!(site.machine("m")["state"], "running");
}
