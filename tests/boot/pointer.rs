//! Each way of finding the pointer. The matrix covers fw_cfg and the virtio disk.

use std::io::Write;
use std::net::UdpSocket;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use kit::guest::HOST;
use kit::{API_NAME, Process, encode, json};

use crate::image::Arch;
use crate::rig::{Rig, master_config};
use crate::verdict::Verdict;

/// Offered in a place of lower rank. Were it used, the boot would fail.
const DECOY: &str = "not a config";

#[test]
fn a_kernel_argument_comes_first_and_uses_the_built_in_ca_and_settings() {
    let mut rig = Rig::new(Arch::X86_64);
    let mut dnsmasq = Command::new("dnsmasq");
    dnsmasq.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv"]);
    let _dns =
        Process::start_listening(dnsmasq.arg(format!("--host-record={API_NAME},{HOST}")), 53);
    let sink = rig.sandbox.sink();
    let settings = format!(
        "report={}\nhash={}",
        sink.url_at(HOST, "/v1/reports"),
        encode::sha256(master_config())
    );
    let settings = rig.sandbox.write("settings", settings);
    let ca = rig.sandbox.write("ca.pem", rig.cluster.authority.pem());
    rig.sandbox.write("tree/usr/lib/ignition/user.ign", DECOY);
    let tree = rig.sandbox.path("tree");
    let url = rig.cluster.url("master");
    let guest = rig
        .build_with(&["--settings", &settings, "--ca", &ca, "--include", &tree])
        .append(&format!(
            "ignition.config.url={url} nameserver={HOST} rd.peerdns=0"
        ))
        .boot();
    assert_eq!(guest.expect_success()["url"], url);
    sink.wait_for_report(|report| report.event() == "start");
}

#[test]
fn user_ign_comes_before_config_ign() {
    let mut rig = Rig::new(Arch::Aarch64);
    let user_ign = "tree/usr/lib/ignition/user.ign";
    rig.sandbox.write(user_ign, rig.pointer());
    let (tree, decoy) = (rig.sandbox.path("tree"), rig.sandbox.write("decoy", DECOY));
    rig.build_with(&["--include", &tree, "--pointer", &decoy]);
    rig.boot().expect_success();
}

#[test]
fn a_built_in_pointer_comes_before_the_platforms() {
    let mut rig = Rig::new(Arch::Aarch64);
    let pointer = rig.sandbox.write("pointer.ign", rig.pointer());
    rig.build_with(&["--pointer", &pointer]).offer(DECOY);
    rig.boot().expect_success();
}

#[test]
fn with_no_pointer_the_machine_repeats_the_report_until_its_disk_appears() {
    let mut rig = Rig::new(Arch::S390x);
    let sink = rig.sandbox.sink();
    let report = sink.url_at(HOST, "/v1/reports");
    rig.append(&format!("ignfetch.report={report} ignfetch.heartbeat=1"));
    let (monitor, disk) = (
        rig.sandbox.path("monitor"),
        rig.sandbox.write("disk", rig.pointer()),
    );
    rig.qemu(&format!(
        "-drive if=none,format=raw,id=late,file={disk} -monitor unix:{monitor},server,nowait"
    ));
    let guest = rig.boot();
    let report = guest.wait_for_code("CONFIG_NOT_FOUND");
    report.expect("CONFIG_NOT_FOUND", "waiting", json!({}));
    let again = sink.wait_for_report(|report| report["seq"].as_u64() > Some(4));
    again.expect("CONFIG_NOT_FOUND", "waiting", json!({}));
    assert!(guest.console().matches("CONFIG_NOT_FOUND").count() > 3);

    let mut monitor = UnixStream::connect(monitor).unwrap();
    writeln!(
        monitor,
        "device_add virtio-blk-ccw,drive=late,serial=ignition"
    )
    .unwrap();
    guest.wait_for_reports(1, |report| report.state() == "ok");
}

#[test]
fn ntp_gets_a_machine_with_a_clock_set_back_through() {
    let mut rig = Rig::new(Arch::S390x);
    let socket = UdpSocket::bind("127.0.0.1:123").unwrap();
    thread::spawn(move || serve_time(&socket));
    rig.offer_pointer().qemu("-rtc base=2020-02-02");
    let guest = rig.append(&format!("ignfetch.ntp={HOST}")).boot();
    guest.expect_success();
}

fn serve_time(socket: &UdpSocket) {
    const VERSION_4_SERVER: u8 = 0x24;
    const SECONDS_FROM_1900_TO_1970: u64 = 2_208_988_800;
    let mut request = [0; 48];
    while let Ok((_, client)) = socket.recv_from(&mut request) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let now = ((now.as_secs() + SECONDS_FROM_1900_TO_1970) << 32).to_be_bytes();
        let mut head = [0; 16];
        head[..2].copy_from_slice(&[VERSION_4_SERVER, 1]);
        let reply = [&head[..], &now, &request[40..], &now, &now].concat();
        socket.send_to(&reply, client).unwrap();
    }
}
