use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use ignfetch::time::{Clock, Instant};

/// Time passes only while the poll loop sleeps, and takes no time to.
pub struct VirtualClock {
    now: Cell<Instant>,
    wake_at: Cell<Instant>,
    /// Seconds by which the wall clock is wrong.
    pub skew: Cell<i64>,
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self {
            now: Cell::default(),
            wake_at: Cell::new(Instant::NEVER),
            skew: Cell::new(0),
        }
    }
}

impl VirtualClock {
    /// The true time at boot: 1 July 2030.
    const BOOTED_AT: i64 = 1_909_094_400;

    /// The earliest time that was asked for since the last call.
    pub fn take_wake(&self) -> Instant {
        self.wake_at.replace(Instant::NEVER)
    }

    pub fn advance_to(&self, at: Instant) {
        assert_ne!(at, Instant::NEVER, "everything waits, and for nothing");
        self.now.set(self.now().max(at));
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            match future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
            {
                Poll::Ready(output) => return output,
                Poll::Pending => self.advance_to(self.take_wake()),
            }
        }
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Instant {
        self.now.get()
    }

    fn unix_time(&self) -> i64 {
        Self::BOOTED_AT + (self.now().as_millis() / 1000).cast_signed() + self.skew.get()
    }

    fn has_rtc(&self) -> bool {
        true
    }

    fn wake_at(&self, at: Instant) {
        self.wake_at.update(|earliest| earliest.min(at));
    }
}
