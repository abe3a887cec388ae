//! One fault at a time, from power-on: its exact code, and how soon the machine gets over it.

use ignfetch::failure::Code;

use crate::fault::{Fault, MINUTE, Millis, Outage, SECOND};
use crate::machine::{Report, boot};
use crate::scenario::{PLAIN_PORT, Scenario};
use crate::world::{ROUTER, SERVER_NAME, SINK};

const LASTS: Millis = 2 * MINUTE;

#[test]
fn a_lasting_fault_has_one_code_and_is_soon_over_once_it_ends() {
    use {Fault::*, Outage::*};
    for (fault, code, recovery_s) in [
        (NoCarrier, Code::NetNoCarrier, 2),
        (Loss(100), Code::NetNoAddress, 6),
        (DhcpSilent, Code::NetNoAddress, 6),
        (DnsSilent, Code::DnsTimeout, 4),
        (DnsNxdomain, Code::DnsNxdomain, 2),
        (DnsServfail, Code::DnsServfail, 2),
        (Server(Off), Code::TcpUnreachable, 3),
        (Server(Filtered), Code::TcpTimeout, 3),
        (Server(Restarting), Code::TcpRefused, 2),
        (Server(NoBackend), Code::TlsClosedEarly, 2),
        (Server(Mute), Code::TlsStalled, 17),
        (Server(Status(500)), Code::Http5xx, 7),
        (Server(Status(404)), Code::HttpNotFound, 7),
        (ClockJump(-365), Code::CertNotYetValid, 7),
        (ClockJump(365), Code::CertExpired, 7),
        (WrongCertificate, Code::CertCaKeyMismatch, 7),
        (Cut, Code::BodyTruncated, 7),
        (Reset, Code::BodyTruncated, 7),
        (Tamper, Code::BodyTruncated, 7),
        (Corrupt, Code::HashMismatch, 7),
    ] {
        for seed in 0..5 {
            let boot = boot(&Scenario {
                seed,
                ..Scenario::pinned().with(fault.during(0..LASTS))
            });
            assert_eq!(boot.codes(), [code], "{fault:?}");
            let done = boot.done();
            assert!(
                (LASTS..LASTS + recovery_s * SECOND).contains(&done.at),
                "{fault:?}: {done:?}"
            );
        }
    }
}

#[test]
fn a_black_hole_for_large_packets_is_got_around() {
    let boot = boot(&Scenario::pinned().with(Fault::MtuBlackHole.during(0..60 * MINUTE)));
    assert!(boot.done().at < 2 * MINUTE && boot.published.is_some());
}

#[test]
fn a_lease_that_runs_out_is_reported_with_the_address_that_was_lost() {
    let scenario = Scenario {
        lease_s: 30,
        ..Scenario::pinned()
    };
    let boot = boot(
        &scenario
            .with(Fault::Server(Outage::Status(500)).during(0..MINUTE))
            .with(Fault::DhcpSilent.during(SECOND..LASTS)),
    );
    assert_eq!(boot.codes(), [Code::Http5xx, Code::NetNoAddress]);
    assert_eq!(
        boot.events("failure").last().unwrap().text("lost_address"),
        "192.0.2.100"
    );
    assert!(boot.published.is_some());
}

#[test]
fn four_dead_sinks_do_not_hold_up_a_fetch() {
    let sinks: String = (1..=4)
        .map(|port| format!("ignfetch.report=http://{SINK}:{port}/ "))
        .collect();
    let alone = boot(&Scenario::pinned()).done().at;
    for outage in [
        Outage::Off,
        Outage::Filtered,
        Outage::Restarting,
        Outage::Mute,
        Outage::Status(500),
    ] {
        let scenario = Scenario {
            cmdline: sinks.clone(),
            ..Scenario::pinned()
        };
        assert_eq!(
            boot(&scenario.with(Fault::Sink(outage).during(0..LASTS)))
                .done()
                .at,
            alone,
            "{outage:?}"
        );
    }
}

#[test]
fn a_sink_that_comes_back_learns_of_the_first_failure_and_the_result() {
    let scenario = Scenario {
        cmdline: format!("ignfetch.report=http://{SINK}/"),
        ..Scenario::pinned()
    };
    let boot = boot(&scenario.with(Fault::NoCarrier.during(0..30 * MINUTE)));
    for report in [boot.events("failure").next().unwrap(), boot.done()] {
        let start = report.json.trim_end_matches('}');
        assert!(
            boot.log
                .delivered
                .iter()
                .any(|json| json.starts_with(start)),
            "{report:?}"
        );
    }
}

#[test]
fn a_link_that_blinks_during_a_look_up_is_not_blamed_on_dns() {
    let cmdline = format!("ip=192.0.2.9::{ROUTER}:24::eth0:none nameserver={ROUTER}");
    let boot = boot(
        &Scenario {
            cmdline,
            ..Scenario::pinned()
        }
        .with(Fault::NoCarrier.during(1..1500)),
    );
    assert_eq!(boot.codes(), []);
    assert!(boot.published.is_some());
}

#[test]
fn a_dead_first_dns_server_costs_the_fetch_its_timeout_and_the_reports_next_to_nothing() {
    let cmdline = format!(
        "nameserver=192.0.2.77 nameserver={ROUTER} ignfetch.report=http://{SERVER_NAME}:{PLAIN_PORT}/sink"
    );
    let boot = boot(&Scenario {
        cmdline,
        ..Scenario::pinned()
    });
    let first = |is_report| {
        let mut requests = boot.log.requests.iter();
        let request = requests.find(|request| (request.path == "/sink") == is_report);
        request.unwrap().at
    };
    assert!(first(true) < SECOND);
    assert!((5 * SECOND..6 * SECOND).contains(&first(false)));
    assert_eq!(boot.codes(), []);
}

#[test]
fn a_lease_is_had_where_every_answer_takes_ten_seconds() {
    let boot = boot(&Scenario {
        latency: 5 * SECOND,
        ends_at: MINUTE,
        ..Scenario::pinned()
    });
    let has_address = |report: &&Report| report.code() != Some(Code::NetNoAddress);
    let later = boot.events("failure").find(has_address).unwrap();
    assert!(later.at < 30 * SECOND, "{later:?}");
}
