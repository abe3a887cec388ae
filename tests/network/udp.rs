//! TFTP and syslog through smoltcp.

use std::net::UdpSocket;

use kit::{Behaviour, PATIENCE, mcs_reply};

use crate::lab::Backend::Smoltcp;
use crate::lab::{DHCP, Lab, SERVER, in_router};

#[test]
fn tftp_follows_the_server_to_its_new_port() {
    let lab = Lab::online(Smoltcp);
    let _tftpd = in_router(|| lab.tftpd(&format!("{SERVER}:69")));
    lab.write("tftp/master.ign", mcs_reply("master-3.3.0.ign"));
    lab.expect_config(lab.get(&format!("tftp://{SERVER}/master.ign")).run());
}

#[test]
fn the_last_report_reaches_syslog_before_the_process_ends() {
    let lab = Lab::online(Smoltcp);
    let syslog = Syslog::start();
    lab.expect_config(
        lab.boot_from(SERVER)
            .args(&["--report", &Syslog::url()])
            .run(),
    );
    syslog.wait_for(r#""event":"done""#);
}

#[test]
fn syslog_takes_to_the_right_nic_when_that_gets_its_lease_last() {
    let lab = Lab::new(Smoltcp);
    lab.plug(1, "10.0.1.1/24");
    lab.set_cmdline("ip=10.0.1.50::10.0.1.1:24::eth1:none ip=eth0:dhcp");
    lab.firewall("input", "iifname lan1 meta l4proto { tcp, udp } drop");
    in_router(|| lab.cluster.server.play(Behaviour::Status(500)));
    let syslog = Syslog::start();
    let boot = lab
        .boot_from(SERVER)
        .args(&["--report", &Syslog::url()])
        .start();
    boot.wait_for_code("TCP_TIMEOUT");
    let _dnsmasq = lab.dnsmasq(&[DHCP]);
    syslog.wait_for("HTTP_5XX");
}

/// Behind the router.
struct Syslog(UdpSocket);

impl Syslog {
    fn start() -> Self {
        let socket = in_router(|| UdpSocket::bind((SERVER, 514))).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(socket)
    }

    fn url() -> String {
        format!("syslog://{SERVER}")
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let next_message = || {
            let mut message = [0; 2048];
            let length = self.0.recv(&mut message).ok()?;
            Some(String::from_utf8_lossy(&message[..length]).into_owned())
        };
        assert!(
            std::iter::from_fn(next_message).any(|message| message.contains(text)),
            "syslog never got {text}"
        );
    }
}
