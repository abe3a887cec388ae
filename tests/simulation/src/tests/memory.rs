//! A machine that retries for days needs no more memory than in its first minute.

use ignfetch::failure::Code;

use crate::fault::{Fault, MINUTE, Millis, Outage, SECOND};
use crate::machine::{Boot, boot};
use crate::scenario::{Scenario, pinned, referring, url};
use crate::world::SINK;

/// Each ends an attempt at another point of a TLS connection.
const FAULTS: [(Fault, Code); 8] = [
    (Fault::Server(Outage::Status(500)), Code::Http5xx),
    (Fault::WrongCertificate, Code::CertCaKeyMismatch),
    (Fault::ClockJump(365), Code::CertExpired),
    (Fault::Tamper, Code::BodyTruncated),
    (Fault::Corrupt, Code::HashMismatch),
    (Fault::Server(Outage::Mute), Code::TlsStalled),
    (Fault::Server(Outage::NoBackend), Code::TlsClosedEarly),
    (Fault::Server(Outage::Restarting), Code::TcpRefused),
];
const EACH_LASTS: Millis = 17 * SECOND;
/// The last fault fills the rest of the period.
const PERIOD: Millis = 35 * MINUTE;
/// Evidence is on the heap, and a long run sooner or later holds another failure's at its fullest
/// moment. A leak of one byte for each handshake would still be more than this.
const ONE_EVIDENCE: usize = 1024;

fn retry(attempts: u32) -> Boot {
    // The hash is of something else, so that no attempt succeeds as one fault gives way to the next.
    let reference = pinned(&url(true, false, "/config/worker"), "");
    let mut scenario = Scenario {
        pointer: referring("replace", reference),
        cmdline: format!(
            "ignfetch.attempts={attempts} ignfetch.report=http://{SINK}/ ignfetch.heartbeat=10m"
        ),
        period: PERIOD,
        ends_at: Millis::MAX - 1,
        ..Scenario::pinned()
    };
    for ((fault, _), nth) in FAULTS.into_iter().zip(0..) {
        scenario
            .episodes
            .push(fault.during(nth * EACH_LASTS..(nth + 1) * EACH_LASTS));
    }
    scenario.episodes.last_mut().unwrap().during.end = PERIOD;
    let boot = boot(&scenario);
    assert!(
        boot.done()
            .json
            .contains(&format!(r#""attempt":{attempts},"#)),
        "{:?}",
        boot.done()
    );
    boot
}

#[test]
fn the_arena_does_not_fill_between_a_hundred_retries_and_a_million() {
    let (hundred, million) = (retry(100), retry(1_000_000));
    println!(
        "{:?}, then {:?} after {} handshakes",
        hundred.arena,
        million.arena,
        million.log.handshakes.len()
    );
    for (_, code) in FAULTS {
        assert!(
            hundred.codes().contains(&code),
            "{code} is not among {:?}",
            hundred.codes()
        );
    }
    assert!(million.log.handshakes.len() > 2000 && hundred.arena.peak > 0);
    assert!(million.arena.peak <= hundred.arena.peak + ONE_EVIDENCE);
    assert!(million.arena.reach <= hundred.arena.reach + ONE_EVIDENCE);
    assert_eq!(million.arena.held, 0);
}
