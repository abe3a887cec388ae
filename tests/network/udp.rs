//! TFTP and syslog through smoltcp.

use std::net::UdpSocket;

use kit::{PATIENCE, mcs_reply};

use crate::lab::Backend::Smoltcp;
use crate::lab::{Lab, SERVER, in_router};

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
    let syslog = in_router(|| UdpSocket::bind((SERVER, 514))).unwrap();
    syslog.set_read_timeout(Some(PATIENCE)).unwrap();
    let sink = format!("syslog://{SERVER}");
    lab.expect_config(lab.boot_from(SERVER).args(&["--report", &sink]).run());

    let next_message = || {
        let mut message = [0; 2048];
        let length = syslog.recv(&mut message).ok()?;
        Some(String::from_utf8_lossy(&message[..length]).into_owned())
    };
    assert!(std::iter::from_fn(next_message).any(|message| message.contains(r#""event":"done""#)));
}
