//! The reporter and its outboxes in virtual time.

mod delivery;
mod format;
mod progress;

use core::cell::{Cell, RefCell};
use core::fmt::Display;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use std::prelude::v1::*;

use embassy_futures::select::{Either, select};
use serde_json::Value;

use super::*;
use crate::host::Entropy;
use crate::time::{Clock, Instant, sleep};

const HEARTBEAT: Duration = Duration::from_secs(30);

/// A process whose clock jumps to the next wake-up, and which keeps all that it is told.
#[derive(Default)]
struct World {
    now: Cell<Instant>,
    wake_at: Cell<Option<Instant>>,
    random: Cell<u64>,
    machine: Identity,
    reports: RefCell<Vec<Value>>,
    console: RefCell<String>,
}

impl World {
    fn reporter<'a>(&'a self, outboxes: &'a [Outbox<'a>]) -> Reporter<'a> {
        Reporter::new(self, self, self, outboxes, HEARTBEAT)
    }

    fn run(&self, story: impl Future<Output = ()>, background: impl Future) {
        let mut both = pin!(select(story, background));
        loop {
            match both.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(ended) => return assert!(matches!(ended, Either::First(()))),
                Poll::Pending => self.now.set(self.wake_at.take().expect("a wake-up")),
            }
        }
    }

    async fn pass(&self, seconds: u64) {
        sleep(self, Duration::from_secs(seconds)).await;
    }
}

/// `event state code` for each report.
fn story(reports: &[Value]) -> Vec<String> {
    let words = |report: &Value| {
        let words = ["event", "state", "code"].map(|key| report[key].as_str().unwrap_or(""));
        words.join(" ").trim_end().to_owned()
    };
    reports.iter().map(words).collect()
}

fn parse(json: &str) -> Value {
    assert!(json.len() <= LONGEST, "{json}");
    serde_json::from_str(json).unwrap()
}

impl Clock for World {
    fn now(&self) -> Instant {
        self.now.get()
    }

    fn unix_time(&self) -> i64 {
        0
    }

    fn has_rtc(&self) -> bool {
        false
    }

    fn wake_at(&self, at: Instant) {
        self.wake_at
            .update(|known| Some(known.map_or(at, |known| known.min(at))));
    }
}

impl Entropy for World {
    fn is_seeded(&self) -> bool {
        true
    }

    fn random(&self) -> u64 {
        self.random
            .update(|last| last.wrapping_add(0x9e37_79b9_7f4a_7c15));
        self.random.get()
    }
}

impl Outlet for World {
    fn boot_id(&self) -> &str {
        "6f0c0000-0000-4000-8000-000000000000"
    }

    fn next_seq(&self) -> u64 {
        self.reports.borrow().len() as u64 + 1
    }

    fn machine(&self) -> Identity {
        self.machine.clone()
    }

    fn record(&self, json: &str) {
        self.reports.borrow_mut().push(parse(json));
    }

    fn show(&self, lines: &dyn Display) {
        *self.console.borrow_mut() += &lines.to_string();
    }
}
