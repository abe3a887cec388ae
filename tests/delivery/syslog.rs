//! Syslog sinks, against rsyslog.

use std::fs;
use std::process::Command;

use kit::{Behaviour, Process, Report, Sandbox, wait_until};

use crate::fetch_from;

fn start_rsyslog(sandbox: &Sandbox, log: &str) -> Process {
    let properties = "%protocol-version% %syslogfacility-text%.%syslogseverity-text% %app-name% %msgid% %hostname%";
    let config = format!(
        "module(load=\"imudp\")\n\
         input(type=\"imudp\" port=\"514\")\n\
         template(name=\"parsed\" type=\"string\" string=\"{properties}|%msg%\\n\")\n\
         action(type=\"omfile\" file=\"{log}\" template=\"parsed\")\n"
    );
    let config = sandbox.write("rsyslog.conf", config);
    Process::start_listening(
        Command::new("rsyslogd").args(["-n", "-iNONE", "-f", &config]),
        514,
    )
}

#[test]
fn rsyslog_parses_each_report_as_rfc_5424() {
    let sandbox = Sandbox::new();
    let log = sandbox.path("syslog");
    let _rsyslog = start_rsyslog(&sandbox, &log);
    sandbox.add_host("logs.test", "127.0.0.1");
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Status(500), &["syslog://logs.test"]);
    let run = launch.args(&["--attempts", "2"]).run().exits(1);

    let read = || fs::read_to_string(&log).unwrap_or_default();
    wait_until("rsyslog has three reports", || {
        read().matches("}\n").count() >= 3
    });
    let text = read();
    let lines = text.lines().filter(|line| line.contains(" ignfetch "));
    let (heads, reports): (Vec<_>, Vec<_>) = (lines.filter_map(|line| line.split_once('|')))
        .map(|(head, json)| (head, Report::parse(json)))
        .unzip();
    assert_eq!(reports, run.reports);
    let id = run.last()["machine"]["id"].as_str().unwrap();
    let expected = [("info", "start"), ("warning", "failure"), ("err", "done")]
        .map(|(severity, event)| format!("1 daemon.{severity} ignfetch {event} {id}"));
    assert_eq!(heads, expected);
}

#[test]
fn a_syslog_sink_may_have_an_ipv6_address_and_a_port() {
    let sandbox = Sandbox::new();
    let socket = std::net::UdpSocket::bind("[::1]:5514").unwrap();
    socket.set_read_timeout(Some(kit::PATIENCE)).unwrap();
    let (_server, launch) = fetch_from(&sandbox, Behaviour::Serve, &["syslog://[::1]:5514"]);
    launch.run().success();
    let mut datagram = [0; 2048];
    let length = socket.recv(&mut datagram).unwrap();
    assert!(datagram[..length].starts_with(b"<30>1 - "));
}
