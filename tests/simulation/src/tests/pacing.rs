//! How often and how patiently a server is asked, and when waiting becomes being stuck.

use std::iter::successors;

use ignfetch::failure::Code;

use crate::fault::{Fault, MINUTE, Millis, Outage, SECOND};
use crate::machine::boot;
use crate::scenario::Scenario;

const FOR_EVER: std::ops::Range<Millis> = 0..Millis::MAX;

fn request_times(outage: Outage, seed: u64, ends_at: Millis) -> Vec<Millis> {
    let scenario = Scenario {
        seed,
        ends_at,
        ..Scenario::of_pool("worker")
    };
    let boot = boot(&scenario.with(Fault::Server(outage).during(FOR_EVER)));
    boot.log.requests.iter().map(|request| request.at).collect()
}

#[test]
fn an_mcs_that_answers_500_is_asked_no_more_than_by_ignition_and_not_in_step() {
    const MACHINES: u64 = 20;
    // Ignition pauses 0.2 s, doubling up to 5 s. Its requests are taken to need no time.
    let ignition = successors(Some((0, 200)), |&(at, pause)| {
        Some((at + pause, (2 * pause).min(5000)))
    });
    let ignition: Vec<Millis> = ignition
        .map(|(at, _)| at)
        .take_while(|at| *at < 10 * MINUTE)
        .collect();
    let fleet: Vec<_> = (0..MACHINES)
        .map(|seed| request_times(Outage::Status(500), seed, 10 * MINUTE))
        .collect();
    for times in &fleet {
        assert!(
            (100..=ignition.len()).contains(&times.len()),
            "{}",
            times.len()
        );
        assert!(
            times
                .iter()
                .zip(&ignition)
                .all(|(ours, theirs)| ours >= theirs)
        );
    }
    // They were all switched on together. In step, each request would share its moment with all others.
    let mut late: Vec<_> = fleet
        .concat()
        .into_iter()
        .filter(|at| *at > MINUTE)
        .collect();
    late.sort();
    let crowd =
        |(first, at): (usize, &Millis)| late[first..].partition_point(|other| *other < at + 200);
    let largest_crowd = late.iter().enumerate().map(crowd).max().unwrap();
    assert!(
        largest_crowd <= MACHINES as usize / 2,
        "{largest_crowd} requests within 200 ms"
    );
    let counts = fleet.iter().map(Vec::len);
    println!(
        "requests: {:?} to {:?}, Ignition {}; largest crowd {largest_crowd}",
        counts.clone().min(),
        counts.max(),
        ignition.len()
    );
}

#[test]
fn retry_after_is_honoured_up_to_ten_minutes() {
    for (asked_s, least) in [
        (0, 200),
        (1, SECOND),
        (45, 45 * SECOND),
        (86_400, 10 * MINUTE),
    ] {
        let times = request_times(Outage::Busy(asked_s), 0, 12 * least.max(5 * SECOND));
        assert!(times.len() >= 10);
        for gap in times.windows(2).map(|pair| pair[1] - pair[0]) {
            assert!(
                (least..least + 7 * SECOND).contains(&gap),
                "{gap} ms after Retry-After: {asked_s}"
            );
        }
    }
}

#[test]
fn waits_lengthen_until_a_slow_server_gets_through() {
    // The waits double from 10 s for a head, and from 20 s within a body.
    for (fault, code, requests) in [
        (Fault::SlowHead(100 * SECOND), Code::HttpHeaderTimeout, 5),
        (Fault::SlowBody(100 * SECOND), Code::BodyStalled, 4),
    ] {
        let boot = boot(&Scenario::pinned().with(fault.during(FOR_EVER)));
        assert_eq!(
            (boot.codes(), boot.log.requests.len()),
            (vec![code], requests)
        );
        assert!(boot.published.is_some());
    }
}

#[test]
fn waiting_turns_stuck_after_ten_minutes_and_after_sixty_for_a_workers_500() {
    for (pool, outage, cmdline, minutes) in [
        ("master", Outage::Status(500), "", 10),
        ("worker", Outage::Status(500), "", 60),
        ("worker", Outage::Status(503), "", 10),
        ("worker", Outage::Restarting, "", 10),
        ("worker", Outage::Status(500), "ignfetch.stuck-after=3m", 3),
    ] {
        let due = minutes * MINUTE;
        let scenario = Scenario {
            cmdline: cmdline.into(),
            ..Scenario::of_pool(pool)
        };
        let boot = boot(&scenario.with(Fault::Server(outage).during(0..due + MINUTE)));
        let [waiting, stuck] = boot.events("failure").collect::<Vec<_>>()[..] else {
            panic!("{:#?}", boot.reports);
        };
        assert_eq!(
            [waiting.text("state"), stuck.text("state")],
            ["waiting", "stuck"]
        );
        assert!(
            (due..due + 7 * SECOND).contains(&stuck.at),
            "{pool} {outage:?}: {stuck:?}"
        );
        assert_eq!(boot.done().text("state"), "ok");
    }
}

#[test]
fn a_server_that_wants_x25519_needs_only_one_hello() {
    let boot = boot(&Scenario::pinned());
    assert_eq!(boot.log.handshakes, [rustls::HandshakeKind::Full]);
}
