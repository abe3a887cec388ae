//! The kit's own promises.

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use kit::{Process, Sandbox, TlsVersion, ignition, json, mcs_reply, pki::Authority};

#[test]
fn a_sandbox_has_only_loopback_and_keeps_its_files_to_itself() {
    let sandbox = Sandbox::new();
    sandbox.set_cmdline("a=b");
    sandbox.install("/etc/ignfetch-sandbox-test", "private");
    let shell =
        "cat /proc/cmdline /etc/ignfetch-sandbox-test; ls /sys/class/net/*/carrier; ip route";
    let seen = Process::start(Command::new("sh").args(["-c", shell]))
        .finish()
        .success()
        .stdout;
    assert!(seen.starts_with("a=b\nprivate/sys/class/net/"), "{seen}");
    assert!(
        !seen.contains("default") && !seen.contains("eth0"),
        "{seen}"
    );
    drop(sandbox);
    assert!(!Path::new("/etc/ignfetch-sandbox-test").exists());
    assert_ne!(fs::read_to_string("/proc/cmdline").unwrap(), "a=b\n");
}

#[test]
#[should_panic(expected = "belongs to the host")]
fn a_sandbox_refuses_to_install_outside_its_private_directories() {
    let sandbox = Sandbox::new();
    sandbox.install(&sandbox.path("not-overlaid"), "");
}

#[test]
fn a_dropped_process_takes_its_children_with_it() {
    let shell = Process::start(Command::new("sh").args(["-c", "sleep 600 & echo $!; wait"]));
    let child: u32 = shell.wait_for("an id", |output| output.stdout.trim().parse().ok());
    thread::spawn(|| drop(shell)).join().unwrap();
    kit::wait_until("the child is dead", || {
        fs::read_to_string(format!("/proc/{child}/stat")).map_or(true, |stat| stat.contains(") Z"))
    });
}

#[test]
fn real_ignition_accepts_the_stand_in_and_its_pointer() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let fetched = sandbox.ignition(cluster.pointer("worker"));
    assert!(
        fetched.succeeded() && fetched.user_config,
        "{}",
        fetched.output
    );
    let bare = ignition::offline(mcs_reply("small-3.3.0.ign"));
    assert_eq!(
        fetched.cache.unwrap()["storage"],
        bare.cache.unwrap()["storage"]
    );
    assert_eq!(cluster.server.requests()[0].tls, Some(TlsVersion::V1_3));

    let offline = ignition::offline(cluster.pointer("worker"));
    assert!(offline.neednet && offline.cache.is_none());
}

#[test]
fn real_ignition_accepts_nginx_with_an_intermediate_certificate() {
    let sandbox = Sandbox::new();
    let root = Authority::new("root");
    let identity = root
        .intermediate(kit::pki::Template::authority("middle"))
        .server(&["192.0.2.1"]);
    let nginx = sandbox.nginx("192.0.2.1:443", Some(&identity), "ssl_protocols TLSv1.2;");
    sandbox.write(
        "www/a.ign",
        json!({"ignition": {"version": "3.0.0"}}).to_string(),
    );
    let fetched = sandbox.ignition(kit::pointer("3.2.0", "https://192.0.2.1/a.ign", &root));
    assert!(fetched.succeeded(), "{}", fetched.output);
    nginx.wait_for_text("TLSv1.2 GET /a.ign HTTP/1.1 200");
}
