//! Time as the poll loop sees it.
//!
//! There are no wakers. The loop polls the one top-level future, then sleeps until a socket that
//! answered `Pending` is ready or the earliest time given to [`Clock::wake_at`] has come.

use core::future::poll_fn;
use core::ops::{Add, Sub};
use core::task::Poll;
use core::time::Duration;

use embassy_futures::select::{Either, select};

/// A point on the monotonic clock, which starts at boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(u64);

impl Instant {
    /// Later than any time that will come.
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_millis(since_boot: u64) -> Self {
        Self(since_boot)
    }

    pub const fn as_millis(self) -> u64 {
        self.0
    }
}

/// Whole milliseconds, saturating.
pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is in fact later.
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

pub trait Clock {
    fn now(&self) -> Instant;

    /// Seconds since 1970 by the machine's wall clock, which may be far off.
    fn unix_time(&self) -> i64;

    /// Whether the wall clock was set from a hardware clock.
    fn has_rtc(&self) -> bool;

    /// Asks for another poll no later than `at`. The request lasts for one sleep of the loop.
    fn wake_at(&self, at: Instant);
}

pub async fn sleep_until(clock: &dyn Clock, at: Instant) {
    poll_fn(|_| {
        if clock.now() >= at {
            return Poll::Ready(());
        }
        clock.wake_at(at);
        Poll::Pending
    })
    .await;
}

pub async fn sleep(clock: &dyn Clock, duration: Duration) {
    sleep_until(clock, clock.now() + duration).await;
}

/// Runs `future`, or gives `None` once `at` has come.
pub async fn before<F: Future>(clock: &dyn Clock, at: Instant, future: F) -> Option<F::Output> {
    match select(future, sleep_until(clock, at)).await {
        Either::First(output) => Some(output),
        Either::Second(()) => None,
    }
}

/// Runs `future`, or gives `None` after `limit`.
pub fn within<F: Future>(
    clock: &dyn Clock,
    limit: Duration,
    future: F,
) -> impl Future<Output = Option<F::Output>> {
    before(clock, clock.now() + limit, future)
}

/// Lets the other tasks run, so that work which never waits cannot starve heartbeats or deadlines.
pub async fn yield_now(clock: &dyn Clock) {
    clock.wake_at(clock.now());
    embassy_futures::yield_now().await;
}
