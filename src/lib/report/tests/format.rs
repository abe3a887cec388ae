use core::net::Ipv6Addr;

use serde_json::json;

use super::*;
use crate::failure::{Code, Failure};
use crate::progress::{Observer, Target};

fn filled<const N: usize>(with: char) -> heapless::String<N> {
    core::iter::repeat_n(with, N).collect()
}

fn report_of(machine: Identity, stage: &str, target: &Target, failure: &Failure) -> Value {
    let world = World {
        machine,
        ..World::default()
    };
    let reporter = world.reporter(&[]);
    reporter.enter(stage);
    reporter.attempting(target, 41);
    reporter.failing(failure);
    world.reports.borrow()[0].clone()
}

fn crowded_machine(with: char) -> Identity {
    Identity {
        id: filled(with),
        arch: "aarch64",
        os: filled(with),
        ignition: filled(with),
        hostname: filled(with),
        addresses: [Ipv6Addr::from_bits(u128::MAX).into(); 8].into(),
        macs: (0..16).map(|_| filled(with)).collect(),
        serial: filled(with),
        switches: [(); 4].map(|()| filled(with)).into(),
        uuid: filled(with),
        instance: filled(with),
        live: true,
    }
}

fn long_target(with: char) -> Target {
    Target {
        url: filled(with),
        pool: Some(filled(with)),
    }
}

#[test]
fn a_report_has_the_promised_fields() {
    let machine = Identity {
        id: "LNX001".try_into().unwrap(),
        arch: "s390x",
        addresses: [[192, 0, 2, 9].into()].into(),
        ..Identity::default()
    };
    let target = Target {
        url: "https://api-int:22623/config/worker".try_into().unwrap(),
        pool: "worker".try_into().ok(),
    };
    let failure = (Failure::new(Code::Http5xx).number("status", 500))
        .flag("own", false)
        .list("tried", ["a\"b", "c\\"]);
    let expected = json!({
        "v": 1, "boot_id": "6f0c0000-0000-4000-8000-000000000000", "seq": 1, "uptime_ms": 0,
        "heartbeat_s": 30, "version": env!("CARGO_PKG_VERSION"),
        "machine": {"id": "LNX001", "arch": "s390x", "addresses": ["192.0.2.9"]},
        "event": "failure", "state": "waiting", "stage": "fetch", "code": "HTTP_5XX",
        "attempt": 41, "for_ms": 0, "url": "https://api-int:22623/config/worker", "pool": "worker",
        "evidence": {"status": 500, "own": false, "tried": ["a\"b", "c\\"]},
        "hint": "Read the server's log.",
    });
    assert_eq!(report_of(machine, "fetch", &target, &failure), expected);
}

#[test]
fn the_url_is_cut_before_any_list() {
    let failure = Failure::new(Code::CertNameMismatch)
        .list("sans", ["a.example.test"; 20])
        .text("name", "n".repeat(200));
    let report = report_of(Identity::default(), "fetch", &long_target('u'), &failure);
    assert_eq!(report["trimmed"], true);
    assert!(report["url"].as_str().unwrap().ends_with("u..."));
    assert_eq!(report["evidence"]["sans"].as_array().unwrap().len(), 20);
}

#[test]
fn hashes_and_ids_are_never_cut() {
    let hash = format!("sha512-{}", "0a".repeat(64));
    let failure = (Failure::new(Code::HashMismatch).text("other", "x".repeat(240)))
        .list("list", ["item"; 30])
        .text("expected", &hash)
        .text("actual", &hash);
    let report = report_of(crowded_machine('m'), "fetch", &long_target('u'), &failure);
    assert_eq!(report["trimmed"], true);
    assert_eq!(report["evidence"]["expected"], hash);
    assert_eq!(report["evidence"]["actual"], hash);
    assert_eq!(report["machine"]["id"], "m".repeat(64));
    assert_eq!(report["pool"], "u".repeat(64));
}

#[test]
fn the_largest_possible_report_still_fits() {
    let hash_among_quotes = "0".repeat(32) + &"\"".repeat(200);
    let failure = ["a", "b", "c"]
        .iter()
        .fold(Failure::new(Code::TlsAlert), |failure, key| {
            failure.text(key, &hash_among_quotes)
        });
    let stage = "\"".repeat(64);
    let report = report_of(crowded_machine('"'), &stage, &long_target('"'), &failure);
    assert_eq!(report["code"], "TLS_ALERT");
}

#[test]
fn a_field_cannot_be_forged_from_a_value_or_the_evidence() {
    let json = r#"{"seq":7,"url":"x\",\"state\":\"ok","event":"start","state":"stuck","evidence":{"code":"X","seq":9}}"#;
    let entry = entry::Entry::parse(json).unwrap();
    assert_eq!(
        (entry.seq, entry.state.name(), entry.has_code),
        (7, "stuck", false)
    );
}

#[test]
fn a_syslog_message_gives_up_its_host_name_rather_than_fragment() {
    let json = r#"{"seq":1,"machine":{"id":"6f0c0000-0000-4000-8000-000000000000"},"event":"heartbeat","state":"stuck"}"#;
    let expected = "<27>1 - 6f0c0000-0000-4000-8000-000000000000 ignfetch - heartbeat - {";
    let message = |json| courier::syslog_message(&entry::Entry::parse(json).unwrap());
    assert!(message(json).starts_with(expected));
    let longest = format!("{json:LONGEST$}");
    let expected = format!("<27>1 - - ignfetch - heartbeat - {longest}");
    assert_eq!(message(&longest), *expected);
}
