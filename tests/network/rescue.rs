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
        .does_not_advise("rd.neednet=1");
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
    lab.raise("eth0");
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
    let evidence = json!({"network": "not started", "cause": null});
    (sink
        .wait_for_code("NET_RESCUED")
        .expect("NET_RESCUED", "waiting", evidence))
    .does_not_advise("ip=");
    sink.wait_for_report(|report| report["evidence"]["rescue_got"] == "192.0.2.50/24")
        .expect("NET_NO_ADDRESS", "waiting", json!({"dhcp_acks": "*"}))
        .advises("rd.neednet=1")
        .does_not_advise("Check the DHCP server");
}

/// The arguments ask for `eth0`, which is up and gets no lease. `eth1` is down, and its cable leads
/// to another network with DHCP and a router.
fn with_second_network() -> (Lab, kit::Process) {
    let lab = initramfs("ip=eth0:dhcp");
    lab.raise("eth0");
    lab.plug(1, "203.0.113.1/24");
    lab.router_ip("address add 2001:db8:2::1/64 dev lan1");
    let ranges = [
        "--dhcp-range=203.0.113.50,203.0.113.50",
        "--dhcp-range=2001:db8:2::,ra-only",
    ];
    let dnsmasq = lab.dnsmasq(&[ranges[0], ranges[1], "--enable-ra"]);
    (lab, dnsmasq)
}

fn eth1(lab: &Lab) -> String {
    let accept_ra = std::fs::read_to_string("/proc/sys/net/ipv6/conf/eth1/accept_ra").unwrap();
    let is_up = !lab.ip("link show up dev eth1").is_empty();
    let addresses = lab.ip("-brief address show dev eth1 scope global");
    format!(
        "up: {is_up}, accept_ra: {accept_ra}{}{}",
        addresses.contains("2001"),
        lab.ip("-6 route show default")
    )
}

#[test]
fn a_lease_that_takes_15_seconds_raises_no_alarm_and_no_other_nic() {
    let (lab, _dnsmasq) = with_second_network();
    let (sink, _web, found) = (lab.remote_sink(), lab.web_server(), eth1(&lab));
    let boot = start(&lab, &sink.url());
    boot.wait_for_report(|report| report["for_ms"].as_u64() > Some(15_000));
    assert_eq!(eth1(&lab), found);
    lab.configure_kernel();
    let run = boot.finish().success();
    assert!(
        run.reports.iter().all(|report| report.code().is_empty()),
        "{}",
        run.output
    );
}

#[test]
fn a_nic_that_carried_reports_is_left_as_it_was_found_and_its_lease_proves_nothing() {
    let (lab, _dnsmasq) = with_second_network();
    let (sink, found) = (lab.remote_sink(), eth1(&lab));
    let boot = start(&lab, &sink.url());
    let rescued = sink.wait_for_code("NET_RESCUED")["seq"].as_u64().unwrap();
    sink.wait_for_report(|report| report["seq"].as_u64() > Some(rescued + 5))
        .expect(
            "NET_NO_ADDRESS",
            "waiting",
            json!({"rescue_got": null, "dhcp_offers": 0}),
        )
        .advises("DHCP server")
        .does_not_advise("rd.neednet=1");
    assert_eq!(eth1(&lab), "up: true, accept_ra: 0\nfalse");
    lab.configure_kernel();
    wait_until("the NIC is given back", || eth1(&lab) == found);
    drop(boot);
}

#[test]
fn a_rescue_that_ends_with_its_process_or_is_killed_leaves_no_nic_up() {
    let (lab, _dnsmasq) = with_second_network();
    let (sink, found) = (lab.remote_sink(), eth1(&lab));
    let report = [
        "report",
        "--stage=mine",
        "--result=failed",
        "--console=stderr",
        "--report",
        &sink.url(),
    ];
    lab.ignfetch(&report).args(&["--wait=60"]).run().success();
    assert_eq!(
        (sink.wait_for_code("STAGE_FAILED").state(), eth1(&lab)),
        ("failed", found.clone())
    );

    sink.play(kit::Behaviour::Status(500));
    let killed = lab.ignfetch(&report).args(&["--wait=60"]).start();
    killed.wait_for_code("NET_RESCUED");
    killed.signal(kit::Signal::KILL);
    killed.finish();
    assert_ne!(eth1(&lab), found);
    lab.ignfetch(&report).run().success();
    assert_eq!(eth1(&lab), found);
}
