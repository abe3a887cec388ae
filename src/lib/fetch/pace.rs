//! Tells of a download that moves, but too slowly to end. It is never given up for that.

use core::time::Duration;

use super::download::Download;
use super::retry::Retry;
use crate::failure::{Code, Fact, Failure};
use crate::progress::FailedAttempt;
use crate::time::{Instant, millis};

const WINDOW: Duration = Duration::from_secs(10);
/// At this rate, a control-plane machine's config takes minutes.
const LEAST_PER_MINUTE: u64 = 60_000;

pub(super) struct Pace {
    expected: Option<u64>,
    received: u64,
    /// When the present window began, and how much had arrived by then.
    window: (Instant, u64),
}

impl Pace {
    pub(super) fn new(expected: Option<u64>, now: Instant) -> Self {
        Self {
            expected,
            received: 0,
            window: (now, 0),
        }
    }

    pub(super) fn record(&mut self, length: usize, download: &Download<'_, '_>, retry: &mut Retry) {
        self.received += length as u64;
        let (now, (began, earlier)) = (download.host.clock.now(), self.window);
        if now < began + WINDOW || self.expected == Some(self.received) {
            return;
        }
        self.window = (now, self.received);
        let rate = (self.received - earlier) * 60_000 / millis(now - began);
        let was_slow = core::mem::replace(&mut retry.is_slow, rate < LEAST_PER_MINUTE);
        if retry.is_slow {
            let mut failure = Failure::new(Code::BodySlow)
                .number("bytes_per_minute", rate)
                .with(Fact::Bytes, self.received);
            if let Some(expected) = self.expected {
                failure.evidence_mut().number("expected_bytes", expected);
            }
            (retry.stuck_timer).escalate(&mut failure, None, download.job.stuck_after, now);
            download.observer.lagging(&FailedAttempt {
                failure,
                target: download.target.clone(),
                attempt: retry.attempt,
                needs_network: false,
            });
        } else if was_slow {
            download.observer.recovered();
        }
    }
}
