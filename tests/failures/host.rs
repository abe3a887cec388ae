use std::fs;
use std::process::Command;

use kit::{Sandbox, json, mcs_reply};

use crate::PLAIN;

#[test]
fn a_full_run_is_named_and_leaves_the_earlier_result_alone() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let small_run = Command::new("mount")
        .args(["-t", "tmpfs", "-o", "size=256k", "tmpfs", "/run"])
        .status();
    assert!(small_run.unwrap().success());
    let fetch = |pool| {
        sandbox
            .ignfetch(&[
                "fetch",
                &sandbox.write("pointer.ign", cluster.pointer(pool)),
            ])
            .run()
    };

    fetch("worker").success();
    let earlier = fs::read("/run/ignfetch/user.ign").unwrap();
    assert!(mcs_reply("master-3.3.0.ign").len() > 256 << 10);
    fetch("master").fails_with("HOST_NO_SPACE", json!({}));
    assert_eq!(fs::read("/run/ignfetch/user.ign").unwrap(), earlier);
    assert_eq!(fs::read_dir("/run/ignfetch").unwrap().count(), 1);
}

#[test]
fn an_unreadable_source_gives_the_systems_error() {
    let sandbox = Sandbox::new();
    sandbox.write("folder/config.ign", PLAIN);
    sandbox.fetch("folder").run().fails_with(
        "HOST_IO",
        json!({"path": "folder", "error": "Is a directory"}),
    );
}
