//! A fetch can pass without the config that was meant, or be the last that a sink hears of.

use kit::{Run, Value, encode, json};

use crate::faults::Site;
use crate::initramfs::*;

const APPEND: &str = "$.ignition.config.append";

fn warnings(run: &Run) -> Vec<&str> {
    let codes = run.reports.iter().map(kit::Report::code);
    codes
        .filter(|code| !["", "DELEGATED"].contains(code))
        .collect()
}

#[test]
fn whoever_fetches_a_dropped_config_is_told_and_no_later_success_hides_it() {
    let appending = json!({"ignition": {"version": "3.2.0", "config": {"append": [{"source": "http://127.0.0.1:1/"}]}}});
    for (pointer, code, evidence) in [
        (None, "CONFIG_ABSENT", json!({"no_config": true})),
        (
            Some(String::new()),
            "CONFIG_EMPTY",
            json!({"no_config": true}),
        ),
        (
            Some(appending.to_string()),
            "SPEC_FIELD_IGNORED",
            json!({"ignored": [APPEND]}),
        ),
    ] {
        for settings in ["", "delegate=always"] {
            let (pointer, evidence) = (pointer.clone(), evidence.clone());
            std::thread::spawn(move || {
                let initramfs = pointer.map_or_else(Initramfs::new, Initramfs::with_pointer);
                initramfs.configure(settings);
                let run = initramfs.fetch_stages().success();
                assert_eq!(warnings(&run), [code], "{settings}");
                let fields = (code == "SPEC_FIELD_IGNORED").then_some([APPEND]);
                run.report(code)
                    .expect(code, "running", json!({"fields": fields}));
                run.last().expect("", "ok", evidence.clone());
                let later = initramfs.stage("disks").run().success();
                later.last().expect("", "ok", evidence);
            })
            .join()
            .unwrap();
        }
    }
}

#[test]
fn an_empty_reply_of_the_mcs_to_stock_ignition_is_found_in_the_journal() {
    let mut site = Site::new();
    site.cluster.mcs.set_pool("worker", "");
    site.start_journal();
    site.initramfs.configure("delegate=always");
    let stage = site.initramfs.ignfetch(&["stage", "--"]);
    let run = (stage.with(|command| _ = command.args(site.unit("fetch"))))
        .run()
        .success();
    assert_eq!(run.report("CONFIG_EMPTY")["pool"], "worker");
    run.last().expect("", "ok", json!({"no_config": true}));
}

#[test]
fn a_config_that_asks_for_nothing_and_an_installer_without_one_draw_no_warning() {
    let initramfs = Initramfs::new();
    initramfs.configure("delegate=always");
    initramfs.set_cmdline("coreos.inst.install_dev=/dev/sda");
    assert_eq!(warnings(&initramfs.fetch_stages().success()), [""; 0]);
    initramfs.set_cmdline("quiet");
    initramfs.install(USER_CONFIG, r#"{"ignition":{"version":"3.2.0"}}"#);
    assert_eq!(warnings(&initramfs.fetch_stages().success()), [""; 0]);
    let later = initramfs.stage("disks").run().success();
    later.last().expect("", "ok", json!({"no_config": null}));
}

fn with_machine_config(spec: Value) -> String {
    let source = encode::data_url(json!({"spec": spec}).to_string());
    writing("/etc/ignition-machine-config-encapsulated.json", &source)
}

#[test]
fn a_reboot_into_fips_mode_is_announced_where_it_cuts_a_sink_off() {
    let argument =
        json!({"ignition": {"version": "3.3.0"}, "kernelArguments": {"shouldExist": ["fips=1"]}});
    let initramfs = Initramfs::new();
    let cluster = initramfs.cluster();
    let (plain, secure) = (
        initramfs.sink(),
        initramfs.sink_at("127.0.0.1:0", Some(cluster.identity)),
    );
    for (config, sink, reason) in [
        (
            with_machine_config(json!({"fips": true})),
            &secure,
            Some("fips"),
        ),
        (
            with_machine_config(json!({"kernelArguments": ["ro fips=1"]})),
            &secure,
            Some("fips"),
        ),
        (argument.to_string(), &secure, Some("fips")),
        (with_machine_config(json!({"fips": false})), &secure, None),
        (with_machine_config(json!({"fips": true})), &plain, None),
    ] {
        cluster.mcs.set_pool("worker", config);
        initramfs.install(USER_CONFIG, cluster.pointer("worker"));
        let ca = cluster.authority.data_url();
        initramfs.configure(&format!("report={} report-ca={ca}", sink.url()));
        let run = initramfs.stage("fetch").run().success();
        let done = run.last().expect("", "ok", json!({"unfollowed": reason}));
        assert!(reason.is_none() || sink.reports().iter().any(|it| it["seq"] == done["seq"]));
    }
}
