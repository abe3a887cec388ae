//! Nothing unverified ever appears at `out`, and an earlier `out` survives whatever happens.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;

use kit::{Behaviour, Sandbox, json, wait_until};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::sources::mount_empty;
use crate::{config, seccomp};

const EARLIER: &[u8] = b"the earlier result";

fn beside_out(sandbox: &Sandbox) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path("out")).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn mode(path: &str) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

fn large_config() -> String {
    config(&"x".repeat(1 << 20))
}

#[test]
fn out_is_private_and_alone_with_or_without_o_tmpfile_and_an_earlier_result() {
    for lacks_o_tmpfile in [false, true] {
        let sandbox = Sandbox::new();
        for name in ["first", "second"] {
            let launch = sandbox.fetch_pointer(config(name));
            let launch = if lacks_o_tmpfile {
                launch.with(seccomp::refuse_o_tmpfile)
            } else {
                launch
            };
            launch.run().success();
            assert_eq!(sandbox.out().unwrap(), config(name).as_bytes());
            assert_eq!(mode(&sandbox.out_path()), 0o600);
            assert_eq!(beside_out(&sandbox), ["user.ign"]);
            fs::set_permissions(sandbox.out_path(), fs::Permissions::from_mode(0o644)).unwrap();
        }
    }
}

#[test]
fn the_result_is_published_without_a_copy() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    mount_empty(&sandbox.path("out"), c"size=1200k");
    sandbox.write("out/user.ign", EARLIER);
    sandbox.fetch_pointer(large_config()).run().success();
    assert_eq!(sandbox.out().unwrap(), large_config().as_bytes());
}

#[test]
fn a_kill_in_mid_download_leaves_only_the_earlier_result() {
    for lacks_o_tmpfile in [false, true] {
        let sandbox = Sandbox::new();
        sandbox.write("out/user.ign", EARLIER);
        let server = sandbox.http();
        let launch = sandbox.fetch(&server.file("/config", large_config()));
        server.play(Behaviour::StallAfter(500_000));
        let running = if lacks_o_tmpfile {
            launch.with(seccomp::refuse_o_tmpfile)
        } else {
            launch
        }
        .start();
        wait_until("the spool has grown", || {
            let open = fs::read_dir(format!("/proc/{}/fd", running.id()))
                .unwrap()
                .flatten();
            open.flat_map(|fd| fs::metadata(fd.path()))
                .any(|file| file.len() > 400_000)
        });
        running.kill();
        assert_eq!(sandbox.out().unwrap(), EARLIER);
        assert_eq!(beside_out(&sandbox), ["user.ign"]);
    }
}

#[test]
fn a_kill_at_each_step_of_publishing_leaves_the_earlier_result() {
    #[cfg(target_arch = "aarch64")]
    const RENAME: libc::c_long = libc::SYS_renameat;
    #[cfg(not(target_arch = "aarch64"))]
    const RENAME: libc::c_long = libc::SYS_rename;
    for call in [
        libc::SYS_ftruncate,
        libc::SYS_fsync,
        libc::SYS_linkat,
        RENAME,
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("out/user.ign", EARLIER);
        let launch = sandbox.fetch_pointer(config("a"));
        let run = launch.with(|command| seccomp::kill_at(command, call)).run();
        assert_eq!(run.status.unwrap().signal(), Some(libc::SIGSYS), "{call}");
        assert_eq!(sandbox.out().unwrap(), EARLIER);
    }
}

#[test]
fn a_failed_fetch_leaves_only_the_earlier_result() {
    let sandbox = Sandbox::new();
    sandbox.write("out/user.ign", EARLIER);
    sandbox.fetch_pointer(config("a") + "}").run().exits(1);
    assert_eq!(sandbox.out().unwrap(), EARLIER);
    assert_eq!(beside_out(&sandbox), ["user.ign"]);
}

#[test]
fn a_full_file_system_is_named_and_the_earlier_result_stays() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    mount_empty(&sandbox.path("out"), c"size=64k");
    sandbox.write("out/user.ign", EARLIER);
    let run = sandbox.fetch_pointer(large_config()).run();
    run.fails_with("HOST_NO_SPACE", json!({"out": sandbox.out_path()}));
    assert_eq!(sandbox.out().unwrap(), EARLIER);
}

#[test]
fn a_file_size_limit_is_a_lack_of_space_and_not_a_crash() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    server.play(Behaviour::Absent);
    let running = sandbox
        .fetch(&server.file("/config", large_config()))
        .start();
    let limit = Rlimit {
        current: Some(4096),
        maximum: Some(4096),
    };
    prlimit(Pid::from_raw(running.id() as i32), Resource::Fsize, limit).unwrap();
    server.play(Behaviour::Serve);
    running.finish().fails_with("HOST_NO_SPACE", json!({}));
}

#[test]
fn an_out_that_cannot_be_a_file_is_named_and_left_alone() {
    let sandbox = Sandbox::new();
    let source = sandbox.write("directory/source", config("a"));
    mkfifoat(CWD, sandbox.path("pipe"), Mode::RWXU).unwrap();
    for (out, error) in [
        ("directory", "Is a directory"),
        ("directory/source/out", "Not a directory"),
        ("pipe", "out is not a regular file"),
    ] {
        let run = sandbox.ignfetch(&["fetch", &source, "--out", out]).run();
        run.fails_with("HOST_IO", json!({"out": out, "error": error}));
    }
    assert!(
        fs::metadata(sandbox.path("pipe"))
            .unwrap()
            .file_type()
            .is_fifo()
    );
}
