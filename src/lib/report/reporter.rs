//! Follows one stage at a time, and picks what is worth a report.

use core::cell::{Cell, RefCell};
use core::fmt::{self, Write};
use core::time::Duration;

use super::entry::Entry;
use super::format::{Event, Identity, News, Report};
use super::history::{Checksum, FaultHistory};
use super::outbox::{Closing, Outbox, Retries, jittered, until};
use super::{Banner, Outlet, Shown, console, line};
use crate::failure::{Code, Evidence, Failure, State};
use crate::host::Entropy;
use crate::progress::{FailedAttempt, Fetched, Observer, Target};
use crate::time::{Clock, Instant, before, millis, yield_now};

/// The lines of a serial terminal, less that of the cursor.
const SCREEN_LINES: usize = 23;
const OVERTIME: Duration = Duration::from_secs(10);

pub struct Reporter<'a> {
    clock: &'a dyn Clock,
    entropy: &'a dyn Entropy,
    outlet: &'a dyn Outlet,
    outboxes: &'a [Outbox<'a>],
    heartbeat: Duration,
    next_heartbeat: Cell<Instant>,
    /// How many lines ago the fault's explanation began.
    explained: Cell<usize>,
    progress: RefCell<Progress>,
    /// Checksums of the latest warnings, which every attempt would repeat.
    warned: RefCell<heapless::HistoryBuf<u32, 32>>,
    mentions_sinks: Cell<bool>,
    shows_json: Cell<bool>,
    names_machine: Cell<bool>,
    more: Cell<Option<bool>>,
    /// How long a busy sink may hold a flush past its limit.
    overtime: Cell<Duration>,
}

#[derive(Default)]
struct Progress {
    stage: heapless::String<64>,
    began: Instant,
    target: Target,
    attempt: u32,
    /// What is wrong now, and since when its code has held.
    fault: Option<(Failure, Instant)>,
    last_code: Option<Code>,
    history: FaultHistory,
    /// What heartbeats say while nothing is wrong.
    work: Evidence,
}

impl<'a> Reporter<'a> {
    pub fn new(
        clock: &'a dyn Clock,
        entropy: &'a dyn Entropy,
        outlet: &'a dyn Outlet,
        outboxes: &'a [Outbox<'a>],
        heartbeat: Duration,
    ) -> Self {
        Self {
            clock,
            entropy,
            outlet,
            outboxes,
            heartbeat,
            next_heartbeat: Cell::new(Instant::NEVER),
            explained: Cell::default(),
            progress: RefCell::default(),
            warned: RefCell::default(),
            mentions_sinks: Cell::new(true),
            shows_json: Cell::new(true),
            names_machine: Cell::new(false),
            more: Cell::new(None),
            overtime: Cell::default(),
        }
    }

    /// Goes on with a stage without reporting its start. The name must be printable ASCII.
    pub fn enter(&self, stage: &str) {
        *self.progress.borrow_mut() = Progress {
            stage: stage.try_into().unwrap_or_default(),
            began: self.clock.now(),
            ..Progress::default()
        };
        self.put_off_heartbeat();
    }

    /// Enters a stage that has been under way for `elapsed`.
    pub fn enter_late(&self, stage: &str, elapsed: Duration) {
        self.enter(stage);
        let began = self.clock.now().as_millis().saturating_sub(millis(elapsed));
        self.progress.borrow_mut().began = Instant::from_millis(began);
    }

    pub fn start(&self, stage: &str) {
        self.start_with(stage, &Target::default(), &Evidence::new());
    }

    pub fn start_with(&self, stage: &str, target: &Target, evidence: &Evidence) {
        self.enter(stage);
        self.attempting(target, 0);
        self.publish(News {
            evidence,
            ..self.news(Event::Start, &self.progress.borrow())
        });
    }

    /// The stage goes on, but something is wrong. Only a new code or state is reported at once.
    pub fn failing(&self, failure: &Failure) {
        if self.set_fault(failure.clone()) {
            self.publish(self.news(Event::Failure, &self.progress.borrow()));
            self.put_off_heartbeat();
        }
    }

    /// Sets the evidence of this stage's heartbeats, for while nothing is wrong.
    pub fn working_on(&self, evidence: &Evidence) {
        self.progress.borrow_mut().work.clone_from(evidence);
    }

    /// Sends no heartbeats until the next start or failure.
    pub fn rest(&self) {
        self.next_heartbeat.set(Instant::NEVER);
    }

    /// Takes over what processes that have ended since could not deliver.
    pub fn adopt_undelivered(&self) {
        self.outboxes.iter().for_each(Outbox::adopt);
    }

    pub fn warn(&self, warning: &Failure) {
        self.warning(warning, &Target::default());
    }

    /// Has each success from now on say whether another stage follows. `None` if nobody can know.
    pub fn expect_more(&self, more: Option<bool>) {
        self.more.set(more);
    }

    /// Ends the stage and its heartbeats.
    pub fn succeeded(&self, evidence: &Evidence) {
        self.recovered();
        self.publish(News {
            state: State::Ok,
            evidence,
            ..self.news(Event::Done, &self.progress.borrow())
        });
        self.next_heartbeat.set(Instant::NEVER);
    }

    /// Ends the stage. Heartbeats repeat the failure for as long as the process stays.
    pub fn failed(&self, failure: &Failure) {
        self.set_fault(failure.clone().starting_as(State::Failed));
        self.publish(self.news(Event::Done, &self.progress.borrow()));
        self.put_off_heartbeat();
    }

    /// Ends the stage with the result of a fetch.
    pub fn finished(&self, result: &Result<Fetched, FailedAttempt>) {
        match result {
            Ok(fetched) => {
                self.attempting(&fetched.target, fetched.attempt);
                self.succeeded(&fetched.evidence);
            }
            Err(failed) => {
                let mut failed = failed.clone();
                failed.failure.set_state(State::Failed);
                self.set_fault_of_attempt(&failed);
                self.publish(self.news(Event::Done, &self.progress.borrow()));
                self.put_off_heartbeat();
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.news(Event::Done, &self.progress.borrow()).state == State::Failed
    }

    /// Shows a remark that is no report.
    pub fn say(&self, remark: &dyn fmt::Display) {
        (self.outlet).show(&console::paragraph(format_args!("ignfetch: {remark}")));
    }

    /// For a stage that runs before the network is due, where failing sinks are no news.
    pub fn expect_no_network(&self) {
        self.mentions_sinks.set(false);
    }

    /// For a process whose backlog nobody will take over. A flush then goes on past its limit
    /// while a sink takes reports slowly or asks for a pause.
    pub fn expect_no_successor(&self) {
        self.overtime.set(OVERTIME);
    }

    /// For a console whose log nobody will decode.
    pub fn show_words_only(&self) {
        self.shows_json.set(false);
    }

    /// For a console that is seen from afar, as one picture among many.
    pub fn name_the_machine(&self) {
        self.names_machine.set(true);
    }

    /// Must be polled beside the stage's work.
    pub async fn heartbeats(&self) -> ! {
        loop {
            let due = self.next_heartbeat.get();
            let put_off = until(|| (self.next_heartbeat.get() != due).then_some(()));
            if before(self.clock, due, put_off).await.is_none() {
                self.publish(self.news(Event::Heartbeat, &self.progress.borrow()));
                self.put_off_heartbeat();
                // However short the period, the other tasks get their turn.
                yield_now(self.clock).await;
            }
        }
    }

    /// Waits until every sink has its reports, and leaves the pauses between tries as they are.
    pub async fn delivered(&self) {
        until(|| self.outboxes.iter().all(Outbox::is_settled).then_some(())).await;
    }

    /// Tries every sink at once, and waits for delivery for no longer than `limit`.
    pub async fn flush(&self, limit: Duration, retries: Retries) {
        let end = self.clock.now() + limit;
        let latest = end + self.overtime.get();
        for outbox in self.outboxes {
            outbox.close_at(Some(Closing {
                end,
                latest,
                retries,
            }));
        }
        while let Some(end) = self.outboxes.iter().filter_map(Outbox::closes_at).max()
            && end > self.clock.now()
            && before(self.clock, end, self.delivered()).await.is_none()
        {}
        for outbox in self.outboxes {
            outbox.close_at(None);
            if !outbox.is_empty() {
                let why = outbox
                    .last_code
                    .get()
                    .map_or("no answer in time", Code::name);
                self.mention_once(outbox, &why);
            }
        }
    }

    pub(super) fn mention_once(&self, outbox: &Outbox<'_>, why: &dyn fmt::Display) {
        if self.mentions_sinks.get() && !outbox.was_mentioned.replace(true) {
            let sink = outbox.sink.url.redacted();
            self.say(&format_args!("cannot report to {sink}: {why}"));
        }
    }

    /// Makes this the stage's fault, and says whether its code or state is new.
    fn set_fault(&self, failure: Failure) -> bool {
        let mut progress = self.progress.borrow_mut();
        let same = (progress.fault.take()).filter(|(known, _)| known.code() == failure.code());
        let is_new = (same.as_ref()).is_none_or(|(known, _)| known.state() != failure.state());
        let since = same.map_or(self.clock.now(), |(_, since)| since);
        progress.last_code = Some(failure.code());
        progress.fault = Some((failure, since));
        is_new
    }

    /// Makes a failed attempt the stage's fault, and says whether that is worth a report. A fault
    /// that alternates with another is not, each time.
    fn set_fault_of_attempt(&self, failed: &FailedAttempt) -> bool {
        self.attempting(&failed.target, failed.attempt);
        let (mut progress, mut failure) = (self.progress.borrow_mut(), failed.failure.clone());
        let (mut since, mut is_news) = progress.history.record(&mut failure, self.clock.now());
        if let Some((known, known_since)) = &progress.fault {
            is_news |= known.state() != failure.state();
            if known.code() == failure.code() {
                since = since.min(*known_since);
            }
        }
        progress.last_code = Some(failure.code());
        progress.fault = Some((failure, since));
        is_news
    }

    fn put_off_heartbeat(&self) {
        let now = self.clock.now();
        (self.next_heartbeat).set(now + jittered(self.heartbeat, self.entropy));
        self.clock.wake_at(now);
    }

    fn news<'p>(&self, event: Event, progress: &'p Progress) -> News<'p> {
        let failure = progress.fault.as_ref().map(|(failure, _)| failure);
        let since = (progress.fault.as_ref()).map_or(progress.began, |(_, since)| *since);
        News {
            event,
            state: failure.map_or(State::Running, |failure| failure.state()),
            stage: &progress.stage,
            code: failure.map(|failure| failure.code()),
            attempt: progress.attempt,
            for_ms: millis(self.clock.now() - since),
            target: &progress.target,
            evidence: failure.map_or(&progress.work, |failure| failure.evidence()),
            hint: failure.map_or("", Failure::advice),
        }
    }

    fn publish(&self, news: News<'_>) {
        let report = Report {
            boot_id: self.outlet.boot_id(),
            seq: self.outlet.next_seq(),
            uptime_ms: self.clock.now().as_millis(),
            heartbeat_s: millis(self.heartbeat).div_ceil(1000),
            machine: &self.outlet.machine(),
            news,
            more: self.more.get().filter(|_| news.state == State::Ok),
        };
        let entry = Entry::of(&report);
        self.outboxes.iter().for_each(|outbox| outbox.post(&entry));
        self.outlet.observe(news);
        self.outlet.record(&entry.json);
        self.show(news, report.machine, &entry.json);
    }

    fn show(&self, news: News<'_>, machine: &Identity, json: &str) {
        let is_fault = news.code.is_some() && news.event != Event::Warning;
        let machine = (is_fault && self.names_machine.get()).then_some(machine);
        let (explanation, headline) =
            (console::explanation(news, machine), console::headline(news));
        // Under systemd, a line of its own follows each message.
        let lines_of = |words: &dyn fmt::Display| console::height(words) + 1;
        let is_news = news.event != Event::Heartbeat;
        let after_headline = self.explained.get() + lines_of(&headline);
        let (words, explained): (&dyn fmt::Display, _) = match (is_news, is_fault) {
            (true, false) => (&explanation, SCREEN_LINES),
            (false, false) => (&headline, SCREEN_LINES),
            (false, true) if after_headline <= SCREEN_LINES => (&headline, after_headline),
            (_, true) => (&explanation, lines_of(&explanation)),
        };
        self.explained.set(explained);
        let line = line::framed(json);
        self.outlet.show_report(Shown {
            line: if is_news && self.shows_json.get() {
                &line
            } else {
                &""
            },
            words,
            banner: match news.event {
                Event::Warning => Banner::Unchanged,
                _ if is_fault => Banner::Fault(&explanation),
                _ if news.stage == crate::stage::INITRAMFS && news.state == State::Running => {
                    Banner::Withdrawn
                }
                _ => Banner::Cleared,
            },
        });
    }
}

impl Observer for Reporter<'_> {
    fn attempting(&self, target: &Target, attempt: u32) {
        let mut progress = self.progress.borrow_mut();
        progress.target.clone_from(target);
        progress.attempt = attempt;
    }

    fn retrying(&self, failed: &FailedAttempt) {
        if self.set_fault_of_attempt(failed) {
            self.publish(self.news(Event::Failure, &self.progress.borrow()));
            self.put_off_heartbeat();
        }
    }

    fn lagging(&self, attempt: &FailedAttempt) {
        self.retrying(attempt);
    }

    fn recovered(&self) {
        let mut progress = self.progress.borrow_mut();
        (progress.fault, progress.history) = (None, FaultHistory::default());
    }

    fn warning(&self, warning: &Failure, target: &Target) {
        let mut checksum = Checksum::default();
        let _ = write!(checksum, "{warning}{}", target.url);
        let checksum = checksum.0.finalize();
        if self.warned.borrow().contains(&checksum) {
            return;
        }
        self.warned.borrow_mut().write(checksum);
        self.publish(News {
            code: Some(warning.code()),
            target,
            evidence: warning.evidence(),
            hint: warning.advice(),
            ..self.news(Event::Warning, &self.progress.borrow())
        });
    }

    fn last_code(&self) -> Option<Code> {
        self.progress.borrow().last_code
    }
}
