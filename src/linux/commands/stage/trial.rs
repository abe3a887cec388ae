//! The safety net. No list can name every way in which Go differs, so whatever fault lasts, stock
//! Ignition gets a try at the original pointer.
//!
//! A try ends at Ignition's first failed request, so the MCS gets no more than Ignition alone would
//! send. None runs past the deadline. Ignition logs to standard output meanwhile, which keeps the
//! warnings of a failed try off the login banner.

use std::fs;
use std::time::Duration;

use ignfetch::failure::Layer;
use ignfetch::progress::FailedAttempt;
use ignfetch::time::{Clock, Instant, sleep_until};

use super::Task;
use super::channel::{Channel, Message};
use super::delegation::Remedy;
use super::follow::{Run, withdraw};
use crate::session::Session;

const FIRST_AFTER: Duration = Duration::from_secs(30);
/// The pause between two tries, which doubles from the first value to the second.
const GAPS: [Duration; 2] = [Duration::from_secs(120), Duration::from_secs(300)];
/// The time that one try may take. It doubles after each that ran out, as a slow download may.
const LIMITS: [Duration; 2] = [Duration::from_secs(20), Duration::from_secs(160)];
/// Twice Ignition's longest pause: the try takes the place of one of our own requests.
const REST: Duration = Duration::from_secs(10);
const CACHE_POLL: Duration = Duration::from_millis(200);

pub struct Trials<'a, 's> {
    task: Task<'a>,
    session: &'a Session<'s>,
    channel: &'a Channel,
    deadline: Instant,
    schedule: Schedule,
    limit: Duration,
}

impl<'a, 's> Trials<'a, 's> {
    /// `began` is when the fetch did, from which `deadline` counts.
    pub fn new(
        task: Task<'a>,
        session: &'a Session<'s>,
        channel: &'a Channel,
        began: Instant,
    ) -> Self {
        let deadline = task.settings.deadline;
        let last_call = deadline.map(|time| began + (time - LIMITS[0].min(time / 2)));
        Self {
            task,
            session,
            channel,
            deadline: deadline.map_or(Instant::NEVER, |time| began + time),
            schedule: Schedule {
                last_call: last_call.unwrap_or(Instant::NEVER),
                ..Schedule::new()
            },
            limit: LIMITS[0],
        }
    }

    /// Call this after each attempt that will be retried. Gives Ignition's run if a try was due and got
    /// through.
    pub async fn between_attempts(
        &mut self,
        failed: &FailedAttempt,
        remedy: Remedy,
    ) -> Option<Run<'a, 's>> {
        let (began, layer) = (self.session.poller.now(), failed.failure.code().layer());
        if !self.schedule.is_due(layer, remedy, began) {
            return None;
        }
        let run = self.give_try(false).await;
        if run.is_none() && layer >= Layer::Http {
            sleep_until(self.session.poller, self.deadline.min(began + REST)).await;
        }
        run
    }

    /// The try before a fault fails the stage. With `is_only_hope`, no retry of ours could
    /// help, so an Ignition that has got past the fault and waits for a server is left to it.
    pub async fn last(&mut self, is_only_hope: bool) -> Option<Run<'a, 's>> {
        let now = self.session.poller.now();
        if now >= self.deadline || (!is_only_hope && self.schedule.has_just_tried(now)) {
            return None;
        }
        self.give_try(is_only_hope).await
    }

    async fn give_try(&mut self, may_retry: bool) -> Option<Run<'a, 's>> {
        let (clock, cache) = (self.session.poller, self.task.ignition.cache());
        let had_cache = cache.exists();
        let give_up_at = self.deadline.min(clock.now() + self.limit);
        let mut run = Run::order(self.session, self.channel, &Message::Try);
        loop {
            run.listen(give_up_at.min(clock.now() + CACHE_POLL)).await;
            // Once Ignition has its config it must not be stopped: an old release goes on to the disks.
            if run.has_succeeded() || (!had_cache && cache.exists()) {
                return Some(run);
            }
            if run.ended.is_some() || (!may_retry && run.errors.failing_download().is_some()) {
                break;
            }
            if clock.now() >= give_up_at {
                if may_retry && run.errors.attempt > 0 {
                    return Some(run);
                }
                self.limit = LIMITS[1].min(2 * self.limit);
                break;
            }
        }
        self.schedule.tried(clock.now(), run.errors.was_answered());
        let error = run.errors.failing_download().or(run.errors.cause());
        self.session.reporter.say(&format_args!(
            "stock Ignition had a try, and failed: {}",
            error.unwrap_or("no result")
        ));
        withdraw(self.session, self.channel).await;
        if !had_cache {
            // Ignition may have begun to write a cache just now, which some releases would go on to use.
            let _ = fs::remove_file(cache);
        }
        None
    }
}

struct Schedule {
    due_at: Instant,
    gap: Duration,
    /// When one more is due, so that it can end before the deadline.
    last_call: Instant,
    /// The highest layer that an attempt has failed at.
    furthest: Option<Layer>,
    has_hurried: bool,
    tried_at: Option<Instant>,
}

impl Schedule {
    fn new() -> Self {
        Self {
            due_at: Instant::NEVER,
            gap: GAPS[0],
            last_call: Instant::NEVER,
            furthest: None,
            has_hurried: false,
            tried_at: None,
        }
    }

    /// Whether a try should follow an attempt that has failed at `layer`.
    fn is_due(&mut self, layer: Layer, remedy: Remedy, now: Instant) -> bool {
        if remedy == Remedy::None {
            return false;
        }
        // A try that failed while there was no network says nothing about a certificate.
        if Some(layer) > self.furthest {
            (self.furthest, self.gap) = (Some(layer), GAPS[0]);
            self.due_at = self.due_at.min(now + FIRST_AFTER);
        }
        let hurries =
            remedy == Remedy::TryAtOnce && !std::mem::replace(&mut self.has_hurried, true);
        let is_last_call = now >= self.last_call && !self.has_just_tried(now);
        if is_last_call {
            self.last_call = Instant::NEVER;
        }
        hurries || is_last_call || now >= self.due_at
    }

    fn tried(&mut self, now: Instant, was_answered: bool) {
        self.tried_at = Some(now);
        // Only Ignition reaches the server, so only a try will see that it has become ready.
        if was_answered && self.furthest < Some(Layer::Http) {
            self.due_at = now + FIRST_AFTER;
        } else {
            self.due_at = now + self.gap;
            self.gap = GAPS[1].min(2 * self.gap);
        }
    }

    fn has_just_tried(&self, now: Instant) -> bool {
        self.tried_at.is_some_and(|at| now - at < REST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which tries come in 20 minutes, with an attempt each second.
    fn tries(fault_at: impl Fn(u64) -> (Layer, Remedy)) -> Vec<u64> {
        let mut schedule = Schedule::new();
        let is_tried = |second: &u64| {
            let ((layer, remedy), now) = (fault_at(*second), Instant::from_millis(second * 1000));
            (schedule
                .is_due(layer, remedy, now)
                .then(|| schedule.tried(now, false)))
            .is_some()
        };
        (0..1200).filter(is_tried).collect()
    }

    #[test]
    fn tries_start_after_30_seconds_and_grow_rare() {
        assert_eq!(
            tries(|_| (Layer::Http, Remedy::Try)),
            [30, 150, 390, 690, 990]
        );
        assert_eq!(
            tries(|_| (Layer::Tls, Remedy::TryAtOnce))[..3],
            [0, 120, 360]
        );
        assert_eq!(tries(|_| (Layer::Config, Remedy::None)), [0; 0]);
    }

    #[test]
    fn a_fault_that_lies_further_on_gets_a_try_of_its_own() {
        let layer = |second| {
            if second < 700 {
                Layer::Address
            } else {
                Layer::Tls
            }
        };
        assert_eq!(
            tries(|second| (layer(second), Remedy::Try))[3..6],
            [690, 730, 850]
        );
    }

    #[test]
    fn tries_stay_frequent_while_only_ignition_gets_an_answer() {
        for (layer, is_due) in [(Layer::Tls, true), (Layer::Http, false)] {
            let (mut schedule, start) = (Schedule::new(), Instant::default());
            schedule.is_due(layer, Remedy::Try, start);
            schedule.tried(start, true);
            assert_eq!(
                schedule.is_due(layer, Remedy::Try, start + FIRST_AFTER),
                is_due
            );
        }
    }

    #[test]
    fn one_try_comes_in_time_for_the_deadline() {
        let mut schedule = Schedule {
            last_call: Instant::from_millis(5000),
            ..Schedule::new()
        };
        let is_due = |second: u64| {
            schedule.is_due(
                Layer::Http,
                Remedy::Try,
                Instant::from_millis(second * 1000),
            )
        };
        assert_eq!([0, 4, 6, 9].map(is_due), [false, false, true, false]);
    }

    #[test]
    fn faults_that_take_turns_count_as_one() {
        let layer = |second: u64| [Layer::Http, Layer::Tls][second as usize % 2];
        assert_eq!(
            tries(|second| (layer(second), Remedy::Try))[..3],
            [30, 150, 390]
        );
    }
}
