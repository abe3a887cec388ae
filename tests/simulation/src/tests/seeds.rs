//! Boots under random faults. `IGNFETCH_SEEDS=N` replays one and shows its story; `A..B` runs others.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::catch_unwind;

use kit::encode;

use super::draw::{Drawn, Shape, draw};
use crate::fault::{Fault, MINUTE, Millis, SECOND};
use crate::machine::{Boot, boot};
use crate::scenario::{SECRET, Scenario};

const VARIABLE: &str = "IGNFETCH_SEEDS";
const SEEDS: Range<u64> = 0..10_000;
/// How long a fault can be felt after it has ended: a lease runs out, or an idle wait that has doubled.
const AFTERMATH: Millis = 90 * SECOND;

#[test]
fn every_seed_ends_with_the_right_bytes_and_a_fitting_account() {
    let (mut failed, mut codes, mut slowest) = (Vec::new(), BTreeMap::<_, u32>::new(), 0);
    let seeds = seeds();
    for seed in seeds.clone() {
        match catch_unwind(|| run(seed, seeds.end - seeds.start == 1)) {
            Ok((seen, recovery)) => {
                seen.into_iter()
                    .for_each(|code| *codes.entry(code).or_default() += 1);
                slowest = slowest.max(recovery);
            }
            Err(_) if failed.len() < 10 => failed.push(seed),
            Err(_) => break,
        }
    }
    assert!(failed.is_empty(), "replay with {VARIABLE}=SEED: {failed:?}");
    println!("slowest recovery: {slowest} ms; boots that met each code: {codes:#?}");
    if seeds == SEEDS {
        assert!(codes.len() >= 22, "the faults no longer reach the machine");
    }
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..50 {
        let [first, second] = [(); 2].map(|()| boot(&draw(seed).scenario));
        assert_eq!(first.reports, second.reports, "seed {seed}");
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var(VARIABLE) else {
        return SEEDS;
    };
    let number = |text: &str| text.parse().expect("a seed, or a range like 0..100");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Gives the codes that were reported, and how long the fetch outlasted the faults.
fn run(seed: u64, tells_story: bool) -> (BTreeSet<&'static str>, Millis) {
    let mut drawn = draw(seed);
    let faults_end = drawn
        .scenario
        .episodes
        .iter()
        .map(|episode| episode.during.end)
        .max()
        .unwrap_or(0);
    drawn.scenario.ends_at = faults_end + 10 * MINUTE;
    let boot = boot(&drawn.scenario);
    if tells_story {
        tell_story(&drawn, &boot);
    }
    check_result(&drawn, &boot);
    check_codes(&drawn.scenario, &boot);
    check_reports(&boot);
    check_delivery(&drawn.scenario, &boot);
    assert_eq!(boot.arena.held, 0, "memory has leaked");
    let recovery = boot.done().at.saturating_sub(faults_end);
    assert!(
        recovery <= AFTERMATH,
        "the fetch outlasted the faults by {recovery} ms"
    );
    (
        boot.codes().iter().map(|code| code.name()).collect(),
        recovery,
    )
}

fn tell_story(
    Drawn {
        scenario,
        shape,
        config,
    }: &Drawn,
    boot: &Boot,
) {
    let Scenario {
        cmdline,
        framing,
        latency,
        lease_s,
        ..
    } = scenario;
    println!(
        "{shape:?}, {} bytes, {framing:?}, latency {latency} ms, lease {lease_s} s\n{cmdline}",
        config.len()
    );
    let faults = scenario
        .episodes
        .iter()
        .map(|episode| (episode.during.start, format!("{episode:?}")));
    let requests = boot
        .log
        .requests
        .iter()
        .map(|request| (request.at, format!("GET {}", request.path)));
    let reports = boot
        .reports
        .iter()
        .map(|report| (report.at, report.json.clone()));
    let mut story: Vec<_> = faults.chain(requests).chain(reports).collect();
    story.sort_by_key(|(at, _)| *at);
    story
        .iter()
        .for_each(|(at, what)| println!("{at:>7} {what}"));
}

fn check_result(drawn: &Drawn, boot: &Boot) {
    let (done, config) = (boot.done(), drawn.config.as_bytes());
    assert_eq!(done.text("state"), "ok", "{}", done.json);
    let published = boot.published.as_deref().expect("a result");
    let is_right = match drawn.shape {
        // The pointer is added before the last brace.
        Shape::Merge => published
            .strip_prefix(&config[..config.len() - 1])
            .is_some_and(|added| added.starts_with(br#","ignition":"#)),
        Shape::Direct | Shape::Chain => published == config,
    };
    assert!(is_right, "wrong bytes were published");
    assert_eq!(
        format!("sha512-{}", done.text("sha512")),
        encode::sha512(config)
    );
}

fn check_codes(scenario: &Scenario, boot: &Boot) {
    for report in boot.events("failure") {
        let code = report.code().expect("a failure has a code");
        let mut recent = scenario.episodes.iter().filter(|episode| {
            (episode.during.start..episode.during.end + AFTERMATH).contains(&report.at)
        });
        assert!(
            recent.any(|episode| episode.fault.explains(code)),
            "no fault explains {}",
            report.json
        );
    }
    assert_eq!(boot.events("warning").next(), None);
}

fn check_reports(boot: &Boot) {
    for pair in boot.reports.windows(2) {
        assert!(
            pair[1].at - pair[0].at <= 30 * SECOND,
            "a heartbeat is missing before {}",
            pair[1].json
        );
    }
    assert_eq!(
        boot.reports
            .iter()
            .find(|report| report.json.contains(SECRET)),
        None
    );
}

fn check_delivery(scenario: &Scenario, boot: &Boot) {
    let is_copy = |delivered: &str, made: &str| delivered.starts_with(made.trim_end_matches('}'));
    for delivered in &boot.log.delivered {
        assert!(
            boot.reports
                .iter()
                .any(|report| is_copy(delivered, &report.json)),
            "the sink got {delivered}"
        );
    }
    let spares_the_sink = |fault| {
        use Fault::*;
        !matches!(
            fault,
            NoCarrier
                | Loss(_)
                | Noise(_)
                | Disorder
                | MtuBlackHole
                | DhcpSilent
                | LeaseRevoked
                | ClockJump(_)
                | Sink(_)
        )
    };
    if scenario.cmdline.contains("report=")
        && scenario
            .episodes
            .iter()
            .all(|episode| spares_the_sink(episode.fault))
    {
        assert!(
            boot.log
                .delivered
                .iter()
                .any(|delivered| is_copy(delivered, &boot.done().json)),
            "a healthy sink never got the result"
        );
    }
}
