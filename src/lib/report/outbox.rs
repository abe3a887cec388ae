//! When one sink is tried, tried again, and given up on.

use core::cell::{Cell, RefCell};
use core::fmt::Display;
use core::future::{pending, poll_fn};
use core::task::Poll;
use core::time::Duration;

use embassy_futures::select::{Either, select};

use super::entry::Entry;
use super::queue::{Fate, Queue};
use super::sink::Sink;
use crate::failure::{Code, Failure};
use crate::host::Entropy;
use crate::time::{Clock, Instant, millis, sleep_until};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Short, since such attempts cost the sink nothing and the network may be back any moment.
const LONGEST_PAUSE_UNREACHED: Duration = Duration::from_secs(3);
const LONGEST_PAUSE_REACHED: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const HANGING_AFTER: Duration = Duration::from_secs(2);
/// What a flush allows for the next attempt, beyond twice the time of the last.
const ATTEMPT_ALLOWANCE: Duration = Duration::from_secs(1);
const CLOSING_PAUSE: Duration = Duration::from_millis(200);
/// About ten seconds' worth, in which a healthy boot gets its address.
const TRIES_WHILE_NETWORK_STARTS: u32 = 5;

/// Keeps undelivered reports for the next process of this boot.
pub trait PendingStore {
    /// Replaces what this process keeps for the sink with this key.
    fn keep(&self, sink: u32, lines: Option<&dyn Display>);

    /// Takes over, line by line, what ended processes have kept for the sink.
    fn adopt(&self, sink: u32, visit: &mut dyn FnMut(&str));
}

/// How often a flush tries a sink that fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    /// A sink that fails once more is left alone.
    Once,
    /// Failing sinks are tried until time is up, for when the network may be about to come up.
    UntilLimit,
}

/// The terms of a flush.
#[derive(Clone, Copy)]
pub(super) struct Closing {
    pub end: Instant,
    /// How far a sink that is busy, but answers, may move `end`.
    pub latest: Instant,
    pub retries: Retries,
}

pub(super) trait Courier {
    async fn send(&mut self, entry: &Entry) -> Result<(), Undelivered>;
}

pub(super) struct Undelivered {
    pub failure: Failure,
    pub next: Next,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// The sink was never reached.
    RetrySoon,
    BackOff,
    /// The sink is busy, and asks for this pause or for none in particular.
    RetryAfter(Duration),
    /// The sink will never take this report, which must not hold up the others.
    Skip,
}

pub struct Outbox<'a> {
    pub(super) sink: Sink<'a>,
    queue: RefCell<&'a mut Queue>,
    store: Option<&'a dyn PendingStore>,
    clock: &'a dyn Clock,
    /// Ends the current pause.
    hurried: Cell<bool>,
    closing: Cell<Option<Closing>>,
    given_up: Cell<bool>,
    /// The code of the latest attempt, if that failed.
    pub(super) last_code: Cell<Option<Code>>,
    pub(super) was_mentioned: Cell<bool>,
}

impl<'a> Outbox<'a> {
    pub fn new(
        sink: Sink<'a>,
        queue: &'a mut Queue,
        store: Option<&'a dyn PendingStore>,
        clock: &'a dyn Clock,
    ) -> Self {
        queue.clear();
        let outbox = Self {
            sink,
            queue: RefCell::new(queue),
            store,
            clock,
            hurried: Cell::new(false),
            closing: Cell::new(None),
            given_up: Cell::new(false),
            last_code: Cell::new(None),
            was_mentioned: Cell::new(false),
        };
        outbox.adopt();
        outbox
    }

    pub(super) fn adopt(&self) {
        let mut has_adopted = false;
        if let Some(store) = self.store {
            store.adopt(self.sink.key(), &mut |line| {
                self.queue.borrow_mut().restore(line);
                has_adopted = true;
            });
        }
        if has_adopted {
            self.changed();
        }
    }

    pub(super) fn post(&self, entry: &Entry) {
        self.queue.borrow_mut().push(entry);
        self.changed();
    }

    pub(super) fn close_at(&self, closing: Option<Closing>) {
        self.closing.set(closing);
        self.given_up.set(false);
        self.hurried.set(closing.is_some());
        self.clock.wake_at(self.clock.now());
    }

    /// `None` unless a flush is waiting for this sink.
    pub(super) fn closes_at(&self) -> Option<Instant> {
        Some(self.closing.get().filter(|_| !self.is_settled())?.end)
    }

    /// Has a flush wait for an attempt that will be over within `needed`. Says whether it will.
    fn extend_closing(&self, needed: Duration) -> bool {
        let over = self.clock.now() + needed;
        let closing = self.closing.get().filter(|closing| over <= closing.latest);
        (closing.inspect(|it| {
            self.closing.set(Some(Closing {
                end: it.end.max(over),
                ..*it
            }))
        }))
        .is_some()
    }

    pub(super) fn is_settled(&self) -> bool {
        self.given_up.get() || self.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.borrow().is_empty()
    }

    /// Sends whatever is posted, and tells `failed` of each failure that is news.
    pub(super) async fn deliver(
        &self,
        courier: &mut impl Courier,
        entropy: &dyn Entropy,
        failed: &dyn Fn(&Failure),
    ) -> ! {
        let mut failures = 0;
        let mut last_took = Duration::ZERO;
        loop {
            let entry = until(|| {
                let newest = self.is_short_of_time(last_took);
                self.queue.borrow_mut().take(newest)
            })
            .await;
            self.hurried.set(false);
            let began = self.clock.now();
            let outcome = select(courier.send(&entry), self.closes_on_hang(began)).await;
            last_took = self.clock.now() - began;
            let Either::First(outcome) = outcome else {
                self.settle(Fate::Kept);
                continue;
            };
            let Err(Undelivered { failure, next }) = outcome else {
                self.settle(Fate::Delivered);
                self.last_code.set(None);
                failures = 0;
                self.extend_closing(2 * last_took + ATTEMPT_ALLOWANCE);
                continue;
            };
            self.last_code.set(Some(failure.code()));
            if failures >= TRIES_WHILE_NETWORK_STARTS || !is_network_down(failure.code()) {
                failed(&failure);
            }
            if next == Next::Skip {
                self.settle(Fate::Dropped);
                continue;
            }
            self.settle(Fate::Kept);
            failures += 1;
            let pause = pause_after(failures, next, entropy);
            let is_awaited = matches!(next, Next::RetryAfter(_))
                && self.extend_closing(pause + 2 * last_took + ATTEMPT_ALLOWANCE);
            self.pause(pause, next, is_awaited).await;
        }
    }

    /// Ends if closing finds that an attempt has long been under way. It may date from before the
    /// network worked, so the time left is better spent on a fresh one.
    async fn closes_on_hang(&self, began: Instant) {
        until(|| self.hurried.get().then_some(())).await;
        if self.clock.now() - began < HANGING_AFTER {
            pending::<()>().await;
        }
    }

    /// Whether the backlog would outlast the process. The result then goes first.
    fn is_short_of_time(&self, each: Duration) -> bool {
        let backlog = self.queue.borrow().len() as u32;
        (self.closing.get()).is_some_and(|it| self.clock.now() + each * backlog > it.latest)
    }

    async fn pause(&self, usual: Duration, next: Next, is_awaited: bool) {
        let pause = match self.closing.get().map(|closing| closing.retries) {
            // A sink that has answered is not hurried: a whole rack may be failing at once.
            Some(Retries::UntilLimit) if next == Next::RetrySoon => CLOSING_PAUSE,
            Some(Retries::Once) if !self.hurried.get() && !is_awaited => {
                self.given_up.set(true);
                usual
            }
            _ => usual,
        };
        let hurried = until(|| self.hurried.get().then_some(()));
        select(hurried, sleep_until(self.clock, self.clock.now() + pause)).await;
    }

    fn settle(&self, fate: Fate) {
        self.queue.borrow_mut().settle(fate);
        self.changed();
    }

    fn changed(&self) {
        let queue = self.queue.borrow();
        if let Some(store) = self.store {
            let lines: &dyn Display = &**queue;
            store.keep(
                self.sink.key(),
                (!queue.has_nothing_to_keep()).then_some(lines),
            );
        }
        // Whoever waits on the queue may already have been polled in this round.
        self.clock.wake_at(self.clock.now());
    }
}

fn is_network_down(code: Code) -> bool {
    matches!(
        code,
        Code::NetNoDevice | Code::NetNoCarrier | Code::NetNoAddress
    )
}

fn pause_after(failures: u32, next: Next, entropy: &dyn Entropy) -> Duration {
    let doubled = FIRST_PAUSE * (1 << (failures - 1).min(8));
    let backed_off = jittered(doubled.min(LONGEST_PAUSE_REACHED), entropy);
    match next {
        Next::RetrySoon => jittered(doubled.min(LONGEST_PAUSE_UNREACHED), entropy),
        Next::RetryAfter(asked) => {
            backed_off.max(asked.min(LONGEST_RETRY_AFTER) + jittered(FIRST_PAUSE, entropy))
        }
        Next::BackOff | Next::Skip => backed_off,
    }
}

/// Up to a fifth shorter, so that machines which boot together drift apart.
pub(super) fn jittered(period: Duration, entropy: &dyn Entropy) -> Duration {
    let period = millis(period);
    Duration::from_millis(period - entropy.random() % (period / 5 + 1))
}

/// Waits on state in this process. Whoever changes that state asks the clock for another poll.
pub(super) async fn until<T>(mut check: impl FnMut() -> Option<T>) -> T {
    poll_fn(|_| check().map_or(Poll::Pending, Poll::Ready)).await
}
