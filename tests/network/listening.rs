//! What is heard on a link that does not work.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use kit::{Process, Report, Running, json};

use crate::lab::{Backend, DHCP, Lab, SERVER, in_router};
use crate::trunk::tap;

on_both_back_ends!(
    the_switch_is_named_by_lldp_and_still_known_once_the_network_works,
    lacp_on_a_lone_nic_asks_for_a_bond,
    tagged_frames_ask_for_a_vlan,
    a_bridge_port_that_is_still_learning_is_named,
    a_flapping_link_is_named,
    a_port_on_which_nothing_arrives_is_named,
);

/// `eth0` is up with a carrier, and has no address.
fn boot_without_address(lab: &Lab) -> Running {
    lab.ip("link set eth0 up");
    lab.get_by_name(SERVER).start()
}

/// The real lldpd, as the switch `sw-17`, on the router's `lan0`.
fn lldpd(lab: &Lab, options: &[&str]) -> Process {
    let settings = "configure system hostname sw-17\nconfigure lldp tx-interval 1\n\
        configure ports lan0 lldp portidsubtype local Gi1/0/12\n\
        configure lldp custom-tlv oui 00,80,c2 subtype 1 oui-info 00,64\n";
    lab.install("/etc/lldpd.conf", settings);
    let mut command = Command::new("lldpd");
    command.args(["-d", "-I", "lan0"]).args(options);
    in_router(|| Process::start(&mut command))
}

fn the_switch_is_named_by_lldp_and_still_known_once_the_network_works(backend: Backend) {
    let lab = Lab::new(backend);
    let (_switch, _web) = (lldpd(&lab, &[]), lab.web_server());
    let boot = boot_without_address(&lab);
    let switches = json!(["eth0 on sw-17 port Gi1/0/12 vlan 100"]);
    (boot.wait_for_report(|report| report["evidence"]["switches"] == switches)).expect(
        "NET_NO_ADDRESS",
        "waiting",
        json!({"arguments": []}),
    );
    boot.wait_for_text(" switches: eth0 on sw-17");

    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    if backend == Backend::Kernel {
        lab.configure_kernel();
    }
    assert_eq!(
        boot.finish().success().last()["machine"]["switches"],
        switches
    );
}

#[test]
fn the_switch_is_named_by_cdp() {
    let lab = Lab::new(Backend::Kernel);
    // Version 2 of CDP, forced, and no LLDP.
    let _switch = lldpd(&lab, &["-ccc", "-ll"]);
    let report = boot_without_address(&lab).wait_for_evidence("switches");
    report.expect(
        "NET_NO_ADDRESS",
        "waiting",
        json!({"switches": ["eth0 on sw-17 port lan0*"]}),
    );
}

/// `eth0` is a tap, whose other end sends `frame` until the test is over. A kernel may have
/// neither bonds nor VLANs to send these.
fn port_that_repeats(backend: Backend, frame: Vec<u8>) -> (Lab, File) {
    let lab = Lab::unplugged(backend);
    let wire = tap("eth0");
    let mut sender = wire.try_clone().unwrap();
    std::thread::spawn(move || {
        // It is refused while the NIC is down, and for good once the namespace has gone.
        for _ in 0..kit::PATIENCE.as_secs() * 5 {
            let _refused = sender.write(&frame);
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    (lab, wire)
}

const SWITCH_MAC: [u8; 6] = [2, 0, 0, 0, 0, 0x17];

fn lacp_without_a_partner() -> Vec<u8> {
    let (group, actor) = ([1, 0x80, 0xc2, 0, 0, 2], [0x88, 9, 1, 1, 1, 20, 0x80, 0]);
    let port = [0, 1, 0x80, 0, 0, 12, 0x45];
    [
        &group[..],
        &SWITCH_MAC,
        &actor,
        &SWITCH_MAC,
        &port,
        &[0; 91],
    ]
    .concat()
}

fn heard(backend: Backend, frame: Vec<u8>, arguments: &str, fact: &str) -> Report {
    let (lab, _wire) = port_that_repeats(backend, frame);
    lab.set_cmdline(arguments);
    boot_without_address(&lab).wait_for_evidence(fact)
}

fn lacp_on_a_lone_nic_asks_for_a_bond(backend: Backend) {
    heard(backend, lacp_without_a_partner(), "ip=dhcp", "lacp")
        .expect(
            "NET_NO_ADDRESS",
            "waiting",
            json!({"lacp": ["eth0"], "arguments": ["ip=dhcp"]}),
        )
        .advises("Add bond=");
}

fn tagged_frames_ask_for_a_vlan(backend: Backend) {
    let frame = [
        &[0xff; 6][..],
        &SWITCH_MAC,
        &[0x81, 0, 0, 100, 0x88, 0xb5],
        &[0; 46],
    ]
    .concat();
    let evidence = json!({"tagged_vlans": ["eth0 100"]});
    heard(backend, frame.clone(), "ip=dhcp", "tagged_vlans")
        .expect("NET_NO_ADDRESS", "waiting", evidence.clone())
        .advises("Add vlan=");
    heard(backend, frame, "vlan=eth0.200:eth0 ip=dhcp", "tagged_vlans")
        .expect("NET_NO_ADDRESS", "waiting", evidence)
        .advises("Correct the ID");
}

#[test]
fn rapid_spanning_tree_says_itself_that_the_port_is_closed() {
    let (group, learning) = (
        [1, 0x80, 0xc2, 0, 0, 0],
        [0, 39, 0x42, 0x42, 3, 0, 0, 2, 2, 0x1e],
    );
    let frame = [&group[..], &SWITCH_MAC, &learning, &[0; 38]].concat();
    heard(Backend::Kernel, frame, "", "not_forwarding").advises("portfast");
}

#[test]
fn listening_sends_nothing_and_changes_no_nic() {
    let (lab, mut wire) = port_that_repeats(Backend::Kernel, lacp_without_a_partner());
    crate::lab::set_sysctl("ipv6/conf/eth0/disable_ipv6", "1");
    lab.plug(1, "10.0.1.1/24");
    lab.ip("link set eth0 up");
    let links = || lab.ip("-details link");
    let before = links();
    let boot = lab.get_by_name(SERVER).start();
    boot.wait_for_evidence("lacp");
    assert_eq!(links(), before);
    rustix::io::ioctl_fionbio(&wire, true).unwrap();
    assert!(wire.read(&mut [0; 2048]).is_err(), "a frame was sent");
    drop(boot);
    assert!(!lab.ip("maddress").contains("01:80:c2"));
}

fn a_bridge_port_that_is_still_learning_is_named(backend: Backend) {
    let lab = Lab::new(backend);
    lab.router_ip("link add switch up type bridge stp_state 1 hello_time 100 forward_delay 3000");
    lab.router_ip("link set lan0 master switch");
    boot_without_address(&lab)
        .wait_for_evidence("not_forwarding")
        .expect(
            "NET_NO_ADDRESS",
            "waiting",
            json!({"not_forwarding": ["eth0"]}),
        )
        .advises("Spanning tree");
}

fn a_flapping_link_is_named(backend: Backend) {
    let lab = Lab::new(backend);
    let boot = boot_without_address(&lab);
    boot.wait_for_code("NET_NO_ADDRESS");
    let is_flapping = |report: &Report| report["evidence"]["flapping"] == json!(["eth0"]);
    kit::wait_until("the flapping is reported", || {
        lab.router_ip("link set lan0 down");
        lab.router_ip("link set lan0 up");
        boot.reports().iter().any(is_flapping)
    });
    boot.wait_for_report(is_flapping).advises("down and up");
}

fn a_port_on_which_nothing_arrives_is_named(backend: Backend) {
    let lab = Lab::unplugged(backend);
    let _wire = tap("eth0");
    boot_without_address(&lab)
        .wait_for_evidence("nothing_arrives")
        .expect(
            "NET_NO_ADDRESS",
            "waiting",
            json!({"nothing_arrives": ["eth0"]}),
        )
        .advises("Nothing at all arrives");
}
