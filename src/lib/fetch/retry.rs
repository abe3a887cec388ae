//! When to try a resource again, and how patiently. Every pause has jitter, so that a rack does not
//! stay in step, and each timeout doubles the next wait, so that a slow server gets through in the end.

use core::time::Duration;

use crate::config::{Fingerprint, Spec};
use crate::failure::{Clue, Code, Fact, Failure, State};
use crate::http::Response;
use crate::mcs;
use crate::time::{Instant, millis};
use crate::tree::Step;

/// The default of `stuck-after`.
pub const STUCK_AFTER: Duration = Duration::from_secs(10 * 60);
/// A server cannot send a machine away for longer than this at a time.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
const MOST_DOUBLINGS: u32 = 5;
/// No wait is doubled past this, since one hung connection costs all of it.
const LONGEST_DOUBLED: Duration = Duration::from_secs(10 * 60);

/// A pause that doubles from `first_ms` up to `last_ms`, plus up to `jitter` hundredths more.
struct Schedule {
    first_ms: u64,
    last_ms: u64,
    jitter: u64,
}

/// For failures that cost the server nothing.
const EAGER: Schedule = Schedule {
    first_ms: 50,
    last_ms: 300,
    jitter: 100,
};
/// For the rest. No pause is shorter than Ignition's, which doubles from 0.2 s to 5 s.
const GENTLE: Schedule = Schedule {
    first_ms: 200,
    last_ms: 5000,
    jitter: 25,
};

impl Schedule {
    fn pause(&self, earlier_failures: u32, random: u64) -> Duration {
        let base = (self.first_ms << earlier_failures.min(16)).min(self.last_ms);
        Duration::from_millis(base + random % (base * self.jitter / 100 + 1))
    }
}

/// The attempts at one resource.
pub(super) struct Retry {
    pub step: Step,
    /// Of the resource, which a mended parent may replace with another in the same place.
    pub identity: Fingerprint,
    pub stuck_timer: StuckTimer,
    /// The attempt in progress, from 1.
    pub attempt: u32,
    /// Whether the attempt in progress got an answer from a server before it failed elsewhere.
    pub was_answered: bool,
    pub retry_after: Option<Duration>,
    pub previous: Option<Failure>,
    /// The server has given something that only a person can mend.
    pub needs_mending: bool,
    /// The observer has been told that the body crawls.
    pub is_slow: bool,
    /// How often an MCS has answered 500.
    pub mcs_errors: u32,
    /// The spec in which it served the pool when it was last asked for a newer one.
    pub newer_spec: Option<Spec>,
    /// The MCS has refused all specs that are newer, and is not asked for them again.
    pub newest_known: Spec,
    eager_failures: u32,
    gentle_failures: u32,
    header_timeouts: u32,
    stalls: u32,
}

impl Retry {
    pub(super) fn new(step: Step, identity: Fingerprint, now: Instant) -> Self {
        Self {
            step,
            identity,
            stuck_timer: StuckTimer::since(now),
            attempt: 0,
            was_answered: false,
            retry_after: None,
            previous: None,
            needs_mending: false,
            is_slow: false,
            mcs_errors: 0,
            newer_spec: None,
            newest_known: Spec::NEWEST,
            eager_failures: 0,
            gentle_failures: 0,
            header_timeouts: 0,
            stalls: 0,
        }
    }

    pub(super) fn begin_attempt(&mut self) {
        self.attempt = self.attempt.saturating_add(1);
        (self.was_answered, self.retry_after) = (false, None);
    }

    /// A server that is slow, rather than gone, must get through in the end.
    pub(super) fn header_wait(&self, first: Duration) -> Duration {
        doubled(first, self.header_timeouts)
    }

    pub(super) fn idle_wait(&self) -> Duration {
        doubled(Response::IDLE_WAIT, self.stalls)
    }

    /// Learns from a failure, and gives the pause before the next attempt.
    pub(super) fn pause_after(
        &mut self,
        failure: &mut Failure,
        first_header_wait: Duration,
        random: u64,
    ) -> Duration {
        self.needs_mending |= failure.code().is_about_answer() && failure.state() == State::Stuck;
        match failure.code() {
            Code::HttpHeaderTimeout => {
                self.header_timeouts = self.header_timeouts.saturating_add(1);
                failure
                    .evidence_mut()
                    .number("next_wait_ms", millis(self.header_wait(first_header_wait)));
            }
            Code::BodyStalled => self.stalls = self.stalls.saturating_add(1),
            _ => {}
        }
        let (schedule, failures) = match costs_nothing(failure) && !self.was_answered {
            true => (EAGER, &mut self.eager_failures),
            false => (GENTLE, &mut self.gentle_failures),
        };
        let pause = schedule.pause(*failures, random);
        *failures = failures.saturating_add(1);
        // Added, not compared, so that machines sent away together keep their jitter.
        pause
            + self
                .retry_after
                .unwrap_or_default()
                .min(LONGEST_RETRY_AFTER)
                .saturating_sub(Duration::from_millis(schedule.first_ms))
    }
}

/// Tells when one resource has been failing for long enough to be `stuck`.
pub(crate) struct StuckTimer {
    pub started: Instant,
    /// The last time at which the fault was one that is normal for long.
    tolerated_at: Instant,
}

impl StuckTimer {
    pub(crate) fn since(started: Instant) -> Self {
        Self {
            started,
            tolerated_at: started,
        }
    }

    /// Turns `waiting` into `stuck` once the resource has been failing for too long.
    pub(crate) fn escalate(
        &mut self,
        failure: &mut Failure,
        pool: Option<&str>,
        stuck_after: Option<Duration>,
        now: Instant,
    ) {
        let tolerated = pool.and_then(|pool| mcs::normal_for(failure, pool));
        let stuck_at = match (stuck_after, tolerated) {
            (Some(limit), _) => self.started + limit,
            (None, Some(limit)) => {
                if now < self.started + limit {
                    self.tolerated_at = now;
                }
                self.started + limit
            }
            // A worker that has rightly waited for long is not stuck at its first refusal.
            (None, None) => self.tolerated_at + STUCK_AFTER,
        };
        if now >= stuck_at {
            failure.set_state(failure.state().max(State::Stuck));
            failure.note(Clue::HasLasted, true);
        }
    }
}

fn doubled(first: Duration, times: u32) -> Duration {
    (first.saturating_mul(1 << times.min(MOST_DOUBLINGS))).min(LONGEST_DOUBLED.max(first))
}

fn costs_nothing(failure: &Failure) -> bool {
    match failure.code() {
        Code::TlsClosedEarly => !failure.has(Fact::Bytes),
        code => code.is_before_connection(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    fn fresh() -> Retry {
        Retry::new(
            Step::Document(0),
            Fingerprint::default(),
            Instant::default(),
        )
    }

    fn pauses_ms(code: Code, random: u64) -> Vec<u64> {
        let mut retry = fresh();
        (0..100)
            .map(|_| {
                millis(retry.pause_after(&mut Failure::new(code), Duration::from_secs(10), random))
            })
            .collect()
    }

    #[test]
    fn a_server_that_answers_is_asked_no_sooner_than_by_ignition() {
        assert_eq!(
            pauses_ms(Code::Http5xx, 0)[..7],
            [200, 400, 800, 1600, 3200, 5000, 5000]
        );
        assert_eq!(pauses_ms(Code::Http5xx, 1250)[99], 6250);
    }

    #[test]
    fn a_refused_connection_is_retried_within_600_ms() {
        assert_eq!(
            (0..2000)
                .flat_map(|random| pauses_ms(Code::TcpRefused, random))
                .max(),
            Some(600)
        );
    }

    #[test]
    fn a_worker_gets_an_hour_of_500s_and_the_control_plane_ten_minutes() {
        let state = |pool, minutes: u64| {
            let mut failure = Failure::new(Code::Http5xx).with(Fact::Status, 500);
            fresh().stuck_timer.escalate(
                &mut failure,
                pool,
                None,
                Instant::from_millis(minutes * 60_000),
            );
            failure.state()
        };
        assert_eq!(
            [state(Some("worker"), 59), state(Some("worker"), 60)],
            [State::Waiting, State::Stuck]
        );
        assert_eq!(
            [
                state(Some("master"), 9),
                state(Some("master"), 10),
                state(None, 10)
            ],
            [State::Waiting, State::Stuck, State::Stuck]
        );
    }

    #[test]
    fn time_spent_on_a_workers_500s_does_not_count_against_another_fault() {
        let mut retry = fresh();
        let mut state_at = |minutes: u64, code| {
            let mut failure = Failure::new(code).with(Fact::Status, 500);
            let now = Instant::from_millis(minutes * 60_000);
            retry
                .stuck_timer
                .escalate(&mut failure, Some("worker"), None, now);
            failure.state()
        };
        assert_eq!(state_at(25, Code::Http5xx), State::Waiting);
        assert_eq!(state_at(34, Code::TcpRefused), State::Waiting);
        assert_eq!(state_at(35, Code::TcpRefused), State::Stuck);
    }

    #[test]
    fn a_wait_is_doubled_to_ten_minutes_at_most_but_never_shortened() {
        let minutes = |first: u64| doubled(Duration::from_secs(first * 60), 9).as_secs() / 60;
        assert_eq!([minutes(1), minutes(10), minutes(30)], [10, 10, 30]);
    }
}
