//! Reports from an initramfs whose network manager has failed.

use kit::{HttpSink, Running, json, wait_until};

use crate::lab::Backend::Kernel;
use crate::lab::{DHCP, Lab, SERVER};

fn initramfs(arguments: &str) -> Lab {
    let lab = Lab::new(Kernel);
    lab.install("/etc/initrd-release", "");
    lab.set_cmdline(arguments);
    lab
}

fn start(lab: &Lab, sink: &str) -> Running {
    let options = ["--report", sink, "--json", "--heartbeat", "1"];
    lab.fetch(&format!("http://{SERVER}/config.ign"))
        .args(&options)
        .start()
}

fn packet_sockets() -> usize {
    std::fs::read_to_string("/proc/thread-self/net/packet")
        .unwrap()
        .lines()
        .count()
        - 1
}

fn wait_for_fault(sink: &HttpSink, code: &str) {
    sink.wait_for_code(code).expect(code, "waiting", json!({}));
}

#[test]
fn only_reports_go_through_smoltcp_and_only_until_the_kernel_has_an_address() {
    let lab = initramfs("ip=ens192:dhcp");
    lab.raise("eth0");
    let (sink, web, dnsmasq) = (lab.remote_sink(), lab.web_server(), lab.dnsmasq(&[DHCP]));
    let kernel_state = || lab.ip("-4 address") + &lab.ip("-4 route show table all");
    let before = kernel_state();

    let boot = start(&lab, &sink.url_at(kit::API_NAME, "/v1/reports"));
    let evidence = json!({"cause": "NET_ARGS_UNMET", "addresses": ["eth0 192.0.2.50/24"], "gateways": ["192.0.2.1"], "dhcp_acks": "*"});
    sink.wait_for_code("NET_RESCUED")
        .expect("NET_RESCUED", "waiting", evidence);
    wait_for_fault(&sink, "NET_ARGS_UNMET");
    // One is the rescue's, and the other only listens.
    assert_eq!(
        (web.connections(), kernel_state(), packet_sockets()),
        (0, before, 2)
    );

    // The network manager gets the very same address, and the fetch stays up for us to watch.
    drop(web);
    lab.install("/etc/resolv.conf", "nameserver 192.0.2.1\n");
    lab.configure_kernel();
    wait_until("the rescue stands down", || packet_sockets() == 0);
    wait_for_fault(&sink, "TCP_REFUSED");
    let _web = lab.web_server();
    boot.finish().success();
    assert!(!dnsmasq.output().stderr.contains("DHCPRELEASE"));
}

#[test]
fn a_static_address_for_a_misnamed_nic_carries_the_reports() {
    let lab = initramfs("ip=192.0.2.50::192.0.2.1:24::ens192:none");
    let sink = lab.remote_sink();
    let _boot = start(&lab, &sink.url());
    sink.wait_for_code("NET_RESCUED").expect(
        "NET_RESCUED",
        "waiting",
        json!({"addresses": ["eth0 192.0.2.50/24"], "dhcp_offers": 0}),
    );
    wait_for_fault(&sink, "NET_ARGS_UNMET");
}

#[test]
fn a_rescue_that_gets_no_lease_adds_that_to_the_evidence() {
    let lab = initramfs("ip=dhcp");
    lab.raise("eth0");
    let sink = lab.remote_sink();
    let boot = start(&lab, &sink.url());
    boot.wait_for_report(|report| report["evidence"]["dhcp_sent"].as_u64() > Some(0))
        .expect("NET_NO_ADDRESS", "waiting", json!({"dhcp_offers": 0}))
        .advises("DHCP server")
        .advises("rd.neednet=1");
    assert!(
        boot.reports()
            .iter()
            .all(|report| report.code() != "NET_RESCUED")
    );
}

#[test]
fn a_running_system_is_left_alone() {
    let lab = Lab::new(Kernel);
    let (sink, _dnsmasq) = (lab.remote_sink(), lab.dnsmasq(&[DHCP]));
    let boot = start(&lab, &sink.url());
    boot.wait_for_report(|report| report["for_ms"].as_u64() > Some(13_000));
    assert!(lab.ip("link show eth0").contains("state DOWN"));
    assert_eq!(packet_sockets(), 0);
}

#[test]
fn an_address_that_the_kernel_took_by_slaac_does_not_end_the_rescue() {
    let lab = initramfs("ip=ens192:dhcp");
    lab.router_ip("address add 2001:db8:1::1/64 dev lan0");
    let _dnsmasq = lab.dnsmasq(&[DHCP, "--enable-ra", "--dhcp-range=2001:db8:1::,ra-only"]);
    let sink = lab.remote_sink();
    let _boot = start(&lab, &sink.url());
    wait_until("the kernel has an address", || {
        !lab.ip("-6 address show scope global -tentative").is_empty()
    });
    let heard = sink.wait_for_code("NET_RESCUED")["uptime_ms"].as_u64();
    let later = heard.map(|ms| ms + 8000);
    sink.wait_for_report(|report| report["uptime_ms"].as_u64() > later);
}

/// Older kernels refuse to rename a NIC that is up.
#[test]
fn under_udev_a_new_nic_stays_down_for_a_while() {
    let lab = Lab::unplugged(Kernel);
    lab.install("/etc/initrd-release", "");
    lab.install("/run/udev/control", "");
    let sink = lab.remote_sink();
    let _boot = start(&lab, &sink.url());
    wait_until("the rescue runs", || packet_sockets() == 1);
    let plugged = std::time::Instant::now();
    lab.plug(0, "192.0.2.1/24");
    wait_until("it is raised", || {
        !lab.ip("link show up dev eth0").is_empty()
    });
    assert!(plugged.elapsed().as_secs() >= 2);
}

#[test]
fn a_network_that_nothing_asked_for_stays_the_cause_once_the_rescue_has_a_lease() {
    let lab = initramfs("");
    let (sink, _dnsmasq) = (lab.remote_sink(), lab.dnsmasq(&[DHCP]));
    let _boot = start(&lab, &sink.url());
    sink.wait_for_code("NET_NO_CARRIER").advises("rd.neednet=1");
    sink.wait_for_report(|report| report["evidence"]["rescue_got"] == "192.0.2.50/24")
        .expect("NET_NO_ADDRESS", "waiting", json!({"dhcp_acks": "*"}))
        .advises("rd.neednet=1")
        .does_not_advise("Check the DHCP server");
}
