//! Each release of Ignition gets the spec, and is looked to for the config, as it would itself.

use std::fs;

use kit::{ignition, json};

use crate::initramfs::*;

/// Shows what a release with three config directories would read.
const SHOWS_ITS_INPUT: &str = r#"
    [[ $* == *-config-cache* ]] && echo '{"ignition":{"version":"3.9.0-experimental"}}' >"$5" && exit
    for directory in "$IGNITION_SYSTEM_RUNTIME_CONFIG_DIR" "$IGNITION_SYSTEM_LOCAL_CONFIG_DIR" "$IGNITION_SYSTEM_CONFIG_DIR"; do
        cat "$directory"/{user.ign,base.ign,base.d/*} 2>/dev/null
        echo
    done
    cat "${IGNITION_KERNEL_CMDLINE_PATH:-/dev/null}" /proc/cmdline"#;

fn accept_sent(initramfs: &Initramfs, spec: &str) -> String {
    let server = initramfs.http();
    let url = server.file(
        "/config",
        json!({"ignition": {"version": spec}}).to_string(),
    );
    initramfs.set_cmdline(&format!("ignition.config.url={url}"));
    initramfs.fetch_stages().success();
    server.requests()[0].header("accept").unwrap().to_owned()
}

#[test]
fn the_server_is_asked_for_the_spec_of_the_installed_release() {
    for (version, spec) in [
        ("Ignition v0.35.1", "2.2.0"),
        ("Ignition 2.9.0", "3.2.0"),
        ("Ignition 2.21.0", "3.5.0"),
        ("Ignition 2.40.0", "3.8.0"),
    ] {
        let mut initramfs = Initramfs::new();
        initramfs.mock(version, SHOWS_ITS_INPUT);
        let accept = accept_sent(&initramfs, spec);
        assert!(
            accept.contains(&format!("version={spec}")),
            "{version}: {accept}"
        );
    }
}

#[test]
fn real_ignition_that_does_not_know_its_version_is_probed_without_a_trace() {
    let mut initramfs = Initramfs::new();
    initramfs.mock(
        "Ignition was not built properly",
        &format!(r#"exec {} "$@""#, ignition::BINARY),
    );
    initramfs.install(USER_CONFIG, merging("3.2.0", "http://127.0.0.1:1/"));
    initramfs.stage("fetch-offline").run().success();
    assert!(initramfs.fetch_is_due() && !exists("/run/ignition/state"));
    assert!(accept_sent(&initramfs, "3.3.0").contains("version=3.3.0"));
}

#[test]
fn the_setting_outranks_what_was_learnt() {
    let initramfs = Initramfs::new();
    initramfs.configure("spec=3.1.0");
    assert!(accept_sent(&initramfs, "3.1.0").contains("version=3.1.0"));
}

#[test]
fn a_newer_release_keeps_the_base_configs_of_all_three_directories() {
    let mut initramfs = Initramfs::with_pointer("outranked");
    initramfs.mock("Ignition 2.27.0", SHOWS_ITS_INPUT);
    let server = initramfs.http();
    let url = server.file("/child", writing("/fetched", "data:,"));
    initramfs.install("/etc/ignition/user.ign", merging("3.2.0", &url));
    let directories = ["/run/ignition", "/etc/ignition", "/usr/lib/ignition"];
    for directory in directories {
        initramfs.install(&format!("{directory}/base.d/a.ign"), directory);
    }
    let run = initramfs.fetch_stages().success();
    assert_eq!(
        run.stdout.lines().filter(|line| !line.is_empty()).count(),
        3
    );
    for (line, directory) in run.stdout.lines().zip(directories) {
        assert!(
            line.contains("/fetched") && line.ends_with(directory),
            "{line}"
        );
    }
}

#[test]
fn an_older_release_does_not_get_a_config_that_it_would_not_read() {
    let initramfs = Initramfs::new();
    initramfs.install("/etc/ignition/user.ign", writing("/unread", "data:,"));
    initramfs.set_cmdline("coreos.config.url=http://127.0.0.1:1/");
    let stock = initramfs.stock_result();
    initramfs.fetch_stages().success();
    assert_eq!(result(), stock);
}

#[test]
fn a_config_whose_rank_a_backport_would_change_is_left_to_ignition() {
    let url = "ignition.config.url=http://127.0.0.1:1/";
    for (file, cmdline, moved) in [
        ("/etc/ignition/user.ign", String::new(), ""),
        ("/run/ignition/user.ign", String::new(), ""),
        (
            "/unread",
            "ignition.config.device=A ignition.config.path=/a".into(),
            "",
        ),
        ("/unread", format!("{url} ignition.config.url="), ""),
        ("/unread", String::new(), url),
    ] {
        std::thread::spawn(move || {
            let mut initramfs = Initramfs::with_pointer(writing("/old", "data:,"));
            initramfs.mock("Ignition 2.26.0", &format!("touch {CACHE}"));
            initramfs.install(
                &file.replace("/unread", "/run/unread"),
                writing("/new", "data:,"),
            );
            initramfs.set_cmdline(&cmdline);
            let mut stage = initramfs.stage("fetch");
            if !moved.is_empty() {
                stage = stage.env(
                    "IGNITION_KERNEL_CMDLINE_PATH",
                    initramfs.write("moved", moved),
                );
            }
            let evidence = json!({"reason": "*releases differ*"});
            (stage.run().success().report("DELEGATED")).expect("DELEGATED", "running", evidence);
        })
        .join()
        .unwrap();
    }
}

#[test]
fn a_hash_settles_which_config_is_meant() {
    let config = writing("/etc/a", "data:,");
    let initramfs = Initramfs::with_pointer(&config);
    initramfs.install("/etc/ignition/user.ign", writing("/unread", "data:,"));
    initramfs.configure(&format!("hash={}", kit::encode::sha512(&config)));
    initramfs.fetch_stages().success();
    assert_eq!(read_json(CACHE)["storage"]["files"][0]["path"], "/etc/a");
}

#[test]
fn a_newer_release_has_its_arguments_read_and_hidden_where_its_variable_says() {
    let mut initramfs = Initramfs::with_pointer("outranked");
    initramfs.mock("Ignition 2.27.0", SHOWS_ITS_INPUT);
    let server = initramfs.http();
    let url = server.file("/config", writing("/fetched", "data:,"));
    let moved = initramfs.write("moved", format!("moved ignition.config.url={url}"));
    initramfs.set_cmdline("real ignition.config.url=http://127.0.0.1:1/");
    let stage = initramfs
        .stage("fetch")
        .env("IGNITION_KERNEL_CMDLINE_PATH", &moved);
    let seen = stage.run().success().stdout.clone();
    assert!(
        seen.contains("/fetched") && seen.ends_with("\nmoved real "),
        "{seen:?}"
    );
}

#[test]
fn the_spec_2_line_has_its_own_argument_and_base_config() {
    let mut initramfs = Initramfs::new();
    initramfs.mock("Ignition v0.35.0", SHOWS_ITS_INPUT);
    initramfs.install("/usr/lib/ignition/base.ign", "the base");
    let server = initramfs.http();
    let url = server.file("/config", r#"{"ignition":{"version":"2.2.0"}}"#);
    initramfs.set_cmdline(&format!("ro coreos.config.url={url} quiet"));
    let run = initramfs.stage("fetch").run().success();
    assert!(
        run.stdout.ends_with("\"2.2.0\"}}the base\nro quiet\n"),
        "{}",
        run.output
    );
    assert!(
        fs::read_to_string("/proc/cmdline")
            .unwrap()
            .contains("coreos.config.url")
    );
}

#[test]
fn what_an_unknown_release_might_take_is_left_for_it_to_judge() {
    let newer = json!({"ignition": {"version": "3.12.0"}}).to_string();
    for (pointer, fault) in [
        (newer.as_str(), "SPEC_UNSUPPORTED"),
        ("variant: fcos\nversion: 1.6.0\n", "BODY_YAML"),
    ] {
        let mut initramfs = Initramfs::with_pointer(pointer);
        initramfs.mock(
            "Ignition 4.0.0",
            &format!("[[ $* != *-config-cache* ]] && touch {CACHE}"),
        );
        let run = initramfs.fetch_stages().success();
        run.report("DELEGATED")
            .expect("DELEGATED", "running", json!({"fault": fault}));
    }
}
