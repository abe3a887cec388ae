//! The monitor on seeded installs.

use fakes::install::Install;
use fakes::systemd::OPTIONS;
use ignfetch::failure::State;
use ignfetch::monitor::{Replay, Stage, Verdict};

const SEEDS: u64 = 1000;

#[test]
fn a_healthy_install_raises_no_alarm_and_any_other_names_its_cause_and_is_never_done() {
    for seed in 0..SEEDS {
        let Install {
            machine,
            fault,
            expected,
            ..
        } = Install::play(seed);
        let (last, story) = (machine.last(), format!("seed {seed}, {fault:?}"));
        assert!(!format!("{:?}", machine.told).contains("CANARY"), "{story}");
        assert_eq!(
            machine.monitor.is_done(),
            fault.is_none(),
            "{story}: {last:?}"
        );
        let Some((code, advice)) = expected else {
            assert!(
                machine.alarms().is_empty(),
                "{story}: {:?}",
                machine.alarms()
            );
            assert_eq!(
                (last.state, last.has_more),
                (State::Ok, Some(false)),
                "{story}"
            );
            continue;
        };
        let failure = last
            .failure
            .as_ref()
            .unwrap_or_else(|| panic!("{story}: {last:?}"));
        assert_eq!(failure.code(), code, "{story}");
        assert!(
            failure.advice().contains(advice),
            "{story}: {failure} {}",
            failure.advice()
        );
    }
}

#[test]
fn a_log_that_is_cut_anywhere_is_never_done_before_the_machine_is() {
    for seed in 0..SEEDS {
        let Install { machine, fault, .. } = Install::play(seed);
        let cut = fastrand::Rng::with_seed(seed).usize(..machine.journal.len());
        let mut replay = Replay::new(OPTIONS);
        (machine.journal[..cut].iter()).for_each(|line| replay.feed(&line.entry()));
        let verdicts = replay.finish(Stage::Firstboot, machine.journal[cut].at);
        assert!(
            !matches!(verdicts.last(), Some((_, Verdict::Done(_)))),
            "seed {seed}, {fault:?}: {verdicts:?}"
        );
    }
}
