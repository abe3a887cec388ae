//! The poll loop, which is also the clock.

use std::cell::{Cell, RefCell};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use ignfetch::time::{Clock, Instant, millis};
use rustix::time::{ClockId, clock_gettime};

use crate::sys;

const MOST_WATCHED: usize = 64;
/// A healthy download does not pause this long, so it keeps its pages.
const IDLE_AFTER_MS: libc::c_int = 20;
/// How soon a descriptor that found no room in the set is tried again.
const OVERFLOW_RETRY: Duration = Duration::from_millis(10);

/// Runs one future. Whatever answers `Pending` first says here what should end the next sleep;
/// each such request lasts for that one sleep.
pub struct Poller {
    watched: RefCell<heapless::Vec<libc::pollfd, MOST_WATCHED>>,
    wake_at: Cell<Instant>,
}

impl Poller {
    pub const fn new() -> Self {
        Self {
            watched: RefCell::new(heapless::Vec::new()),
            wake_at: Cell::new(Instant::NEVER),
        }
    }

    /// Also wakes on an error or a hang-up.
    pub fn wake_on_readable(&self, fd: impl AsFd) {
        self.wake_on(fd.as_fd().as_raw_fd(), libc::POLLIN);
    }

    pub fn wake_on_writable(&self, fd: impl AsFd) {
        self.wake_on(fd.as_fd().as_raw_fd(), libc::POLLOUT);
    }

    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        let mut context = Context::from_waker(Waker::noop());
        loop {
            match future.as_mut().poll(&mut context) {
                Poll::Ready(output) => return output,
                Poll::Pending => self.sleep(),
            }
        }
    }

    fn wake_on(&self, fd: libc::c_int, events: libc::c_short) {
        let mut watched = self.watched.borrow_mut();
        let entry = libc::pollfd {
            fd,
            events,
            revents: 0,
        };
        if let Some(known) = watched.iter_mut().find(|known| known.fd == fd) {
            known.events |= events;
        } else if watched.push(entry).is_err() {
            self.wake_at(self.now() + OVERFLOW_RETRY);
        }
    }

    fn sleep(&self) {
        let wait = self.wake_at.replace(Instant::NEVER) - self.now();
        let timeout = millis(wait).try_into().unwrap_or(libc::c_int::MAX);
        let mut watched = self.watched.borrow_mut();
        let at_first = timeout.min(IDLE_AFTER_MS);
        if sys::io::poll(&mut watched, at_first) && timeout > at_first {
            // An attempt goes twice as deep into the stack as the wait after it, which may last for days.
            sys::memory::release_dead_stack();
            sys::io::poll(&mut watched, timeout - at_first);
        }
        watched.clear();
    }
}

impl Clock for Poller {
    fn now(&self) -> Instant {
        let now = clock_gettime(ClockId::Monotonic);
        Instant::from_millis(now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000)
    }

    fn unix_time(&self) -> i64 {
        clock_gettime(ClockId::Realtime).tv_sec
    }

    fn has_rtc(&self) -> bool {
        // IBM Z has no RTC device: its time-of-day clock comes from the hardware or hypervisor.
        cfg!(target_arch = "s390x") || Path::new("/sys/class/rtc/rtc0").exists()
    }

    fn wake_at(&self, at: Instant) {
        self.wake_at.set(self.wake_at.get().min(at));
    }
}
