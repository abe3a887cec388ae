//! First boots of a real dracut system. None is given `rd.neednet`: the network comes up only
//! because the fetch-offline stage asks for it.

use kit::guest::{HOST, prepared, shell};
use kit::{Behaviour, Report, json};

use crate::site::{Site, results};
use crate::system::{ALL_STAGES_OK, System, assert_provisioned_by_one_request};

const SHOW_JOURNAL: &str = "systemd.journald.forward_to_console=1";

/// By the steps of the manual.
fn with_module(site: &Site, settings: &str) -> String {
    let (tree, initrd) = (site.sandbox.path("tree"), site.sandbox.path("initrd.img"));
    site.sandbox.write("tree/etc/ignfetch.conf", settings);
    let steps = r#"
        install -D "$1" "$2/usr/bin/ignfetch"
        mkdir -p "$2/usr/lib/dracut/modules.d"
        cp -rL initramfs/dracut/50ignfetch "$2/usr/lib/dracut/modules.d/"
        qemu/debian/build --dracut "$2" "$3" --add ignfetch
        cat "$(qemu/coreos/build)/stand-ins.img" >>"$3""#;
    shell(steps, &[&prepared("x86_64", "ignfetch"), &tree, &initrd]);
    initrd
}

fn reporting(site: &Site, arguments: &str) -> String {
    format!(
        "{SHOW_JOURNAL} ignfetch.report={} {arguments}",
        site.sink_url()
    )
}

#[test]
fn with_the_module_a_machine_is_provisioned_and_reports_every_stage() {
    let site = Site::new();
    // On a slow host a heartbeat could precede the NIC's driver, and the id would be no MAC.
    let settings = format!("report={}\nheartbeat=20m\n", site.sink_url());
    let initrd = with_module(&site, &settings);
    let console = System::of("x86_64")
        .boot(&site, &initrd, &site.pointer("3.2.0"), "ip=dhcp")
        .finish();

    assert_provisioned_by_one_request(&site);
    let reports = site.reports();
    assert_eq!(results(&Report::all_in(&console)), ALL_STAGES_OK);
    // On a slow machine the last reports may miss their one second.
    assert_eq!(results(&reports)[0], "fetch ok");
    assert!(
        reports
            .iter()
            .all(|report| report["boot_id"] == reports[0]["boot_id"])
    );
    for report in reports.iter().filter(|it| !it.is_from_before_the_nic()) {
        assert_eq!(report["machine"]["id"], "52:54:00:12:34:56");
    }
}

#[test]
#[ignore = "tests/run long runs it"]
fn with_the_overlay_a_machine_is_provisioned_from_a_kernel_argument() {
    let site = Site::new();
    let web = site.sandbox.http();
    web.file("/worker.ign", site.pointer("3.2.0"));
    let arguments = format!(
        "ip=dhcp ignition.config.url={}",
        web.url_at(HOST, "/worker.ign")
    );
    let console = System::of("x86_64")
        .boot_with_overlay(&site, "outranked", &arguments)
        .finish();

    assert_provisioned_by_one_request(&site);
    assert_eq!(web.requests().len(), 1);
    assert_eq!(results(&Report::all_in(&console)), ALL_STAGES_OK);
    assert!(!console.contains("CANARY-"));
}

#[test]
fn a_pointer_too_new_for_the_image_is_reported_before_the_boot_fails() {
    let site = Site::new();
    let console = System::of("x86_64")
        .boot_with_overlay(&site, &site.pointer("3.5.0"), &reporting(&site, "ip=dhcp"))
        .finish();

    let from_journal = "]: ignfetch: SPEC_UNSUPPORTED: ";
    assert!(console.contains(from_journal), "{console}");
    let reports = site.reports();
    assert_eq!(results(&reports), ["fetch failed"]);
    site.sink.wait_for_code("SPEC_UNSUPPORTED").expect(
        "SPEC_UNSUPPORTED",
        "failed",
        json!({"found": "3.5.0"}),
    );
    assert_eq!(site.cluster.server.connections(), 0);
}

#[test]
fn a_wrong_interface_name_is_reported_through_the_rescue_network() {
    let site = Site::new();
    let guest = System::of("x86_64").boot_with_overlay(
        &site,
        &site.pointer("3.2.0"),
        &reporting(&site, "ip=eno9:dhcp"),
    );
    guest.wait_for_text("NET_RESCUED");

    site.sink.wait_for_code("NET_RESCUED").expect(
        "NET_RESCUED",
        "waiting",
        json!({"cause": "NET_ARGS_UNMET", "addresses": "*"}),
    );
    let unmet = site.sink.wait_for_code("NET_ARGS_UNMET");
    unmet.expect("NET_ARGS_UNMET", "waiting", json!({"argument": "*eno9*"}));
    assert_eq!(site.cluster.server.connections(), 0);
}

/// These stages log to the journal alone.
#[test]
#[ignore = "tests/run long runs it"]
fn the_errors_of_a_delegated_fetch_and_of_the_disks_stage_are_read_from_the_journal() {
    let site = Site::new();
    let filesystem = json!({"device": "/dev/vda3", "format": "xfs"});
    let config =
        json!({"ignition": {"version": "3.3.0"}, "storage": {"filesystems": [filesystem]}});
    site.cluster.mcs.set_pool("worker", config.to_string());
    site.cluster.server.play(Behaviour::Status(500));
    let arguments = reporting(
        &site,
        "ip=dhcp ignfetch.delegate=always ignfetch.heartbeat=2",
    );
    let mut guest =
        System::of("x86_64").boot_with_overlay(&site, &site.pointer("3.2.0"), &arguments);

    guest.wait_for_text("GET result: Internal Server Error");
    let evidence = json!({"delegated": true, "status": 500});
    site.sink
        .wait_for_code("HTTP_5XX")
        .expect("HTTP_5XX", "waiting", evidence);
    site.cluster.server.play(Behaviour::Serve);
    guest.finish();

    assert_eq!(
        results(&site.reports()),
        ["fetch ok", "kargs ok", "disks failed"]
    );
    let evidence = json!({"error": "*is not of the correct type*", "exit_status": 1});
    site.sink
        .wait_for_code("STAGE_FAILED")
        .expect("STAGE_FAILED", "failed", evidence);
}
