//! The commonest first boots, on every architecture.

use kit::guest::HOST;
use kit::pki::Template;
use kit::{Behaviour, encode, json};

use crate::image::Arch;
use crate::rig::{MASTER_URL, Rig, master_config};
use crate::verdict::Verdict;

on_each_architecture!(
    a_config_with_a_pinned_hash_is_fetched,
    an_mcs_that_is_gone_is_reported_until_it_is_back,
    a_link_with_no_dhcp_server_is_reported,
    a_pointer_from_another_install_is_reported,
    a_hash_mismatch_is_reported,
    a_clock_set_back_is_reported,
);

fn a_config_with_a_pinned_hash_is_fetched(arch: Arch) {
    let mut rig = Rig::new(arch);
    let mut guest = rig.offer(&rig.pinned_pointer(&master_config())).boot();
    let done = guest.expect_success();
    guest.expect_power_off();
    assert_eq!(done["machine"]["arch"], arch.name());
    assert_eq!(done["machine"]["id"], "52:54:00:12:34:56");
    assert_eq!(rig.cluster.server.requests().len(), 1);
}

fn an_mcs_that_is_gone_is_reported_until_it_is_back(arch: Arch) {
    let mut rig = Rig::new(arch);
    let sink = rig.sandbox.sink();
    rig.cluster.server.play(Behaviour::Absent);
    let report = format!("ignfetch.report={}", sink.url_at(HOST, "/v1/reports"));
    let mut guest = rig.offer_pointer().append(&report).boot();

    let refused = guest.wait_for_code("TCP_REFUSED");
    refused.expect("TCP_REFUSED", "waiting", json!({}));
    assert_eq!(refused["url"], MASTER_URL);
    assert_eq!(sink.wait_for_code("TCP_REFUSED"), refused);

    rig.cluster.server.play(Behaviour::Serve);
    guest.expect_success();
    guest.expect_power_off();
}

fn a_link_with_no_dhcp_server_is_reported(arch: Arch) {
    let mut rig = Rig::new(arch);
    let guest = rig.offer_pointer().options(&["--network", "dead"]).boot();
    let report = guest.wait_for_code("NET_NO_ADDRESS");
    report.expect("NET_NO_ADDRESS", "waiting", json!({}));
}

fn a_pointer_from_another_install_is_reported(arch: Arch) {
    let mut rig = Rig::new(arch);
    let stale = Template::installer_authority().self_signed();
    let guest = rig.offer(&kit::pointer("3.2.0", MASTER_URL, &stale)).boot();
    let report = guest.wait_for_code("CERT_CA_KEY_MISMATCH");
    report.expect("CERT_CA_KEY_MISMATCH", "stuck", json!({}));
    assert!(rig.cluster.server.requests().is_empty());
}

fn a_hash_mismatch_is_reported(arch: Arch) {
    let mut rig = Rig::new(arch);
    let guest = rig.offer(&rig.pinned_pointer(b"another config")).boot();
    let evidence = json!({
        "expected": encode::sha512("another config"),
        "actual": encode::sha512(master_config()),
    });
    let report = guest.wait_for_code("HASH_MISMATCH");
    report.expect("HASH_MISMATCH", "stuck", evidence);
}

fn a_clock_set_back_is_reported(arch: Arch) {
    let mut rig = Rig::new(arch);
    let guest = rig.offer_pointer().qemu("-rtc base=2020-02-02").boot();
    let report = guest.wait_for_code("CERT_NOT_YET_VALID");
    let evidence = json!({ "clock": "2020-02-02*", "rtc": true });
    report.expect("CERT_NOT_YET_VALID", "stuck", evidence);
}
