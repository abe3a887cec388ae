//! Runs Ignition for the worker, or without it once it is gone.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::task::Poll;
use std::time::Duration;

use ignfetch::stock::Line;
use ignfetch::time::{Clock, Instant};
use rustix::process::{Pid, Signal, kill_process};

use super::channel::{Channel, Incoming, Message};
use super::relay::Relay;
use super::{CANNOT_RUN, Task, become_ignition};
use crate::host::{Poller, file_error};
use crate::ignition::handover::Handover;
use crate::session::boot::{self, Mark};
use crate::sys::exit::{FAILED, complain};
use crate::sys::process::{Forked, fork};
use crate::sys::signals::{self, CHILD_HANGS, HeldSignals, STOP_SIGNALS};

/// Well above the longest that the worker waits for its last report to be delivered.
const WORKER_OVERDUE: Duration = Duration::from_secs(300);
/// A worker that has sent nothing at this many checks in a row hangs. Checks are counted and not
/// time, since a virtual machine that was paused has lost that time in both processes.
const MOST_SILENT_CHECKS: u8 = 6;
const CHECK_EVERY: Duration = Duration::from_secs(10);

/// Gives the exit status of the stage, unless it ends by Ignition's signal.
pub fn run(task: Task<'_>, worker: &dyn Fn(&Channel)) -> u8 {
    let signals = HeldSignals::new();
    let (Some(arrivals), Ok((channel, theirs))) = (signals.descriptor(), Channel::pair()) else {
        return run_alone(task, signals);
    };
    let worker = match fork() {
        Forked::Parent { child } => child,
        Forked::Child => {
            drop((signals, arrivals, channel));
            worker(&theirs);
            std::process::exit(0)
        }
        Forked::Failed => return run_alone(task, signals),
    };
    drop(theirs);
    let poller = Poller::new();
    let mut parent = Parent {
        task,
        signals: &signals,
        arrivals,
        worker: Some((channel, worker)),
        ignition: Ignition::Idle,
        relays: Vec::new(),
        handover: None,
        verdict: None,
        stopped_by: None,
        overdue_at: Instant::NEVER,
        check_at: poller.now() + CHECK_EVERY,
        silent_checks: 0,
        was_restart_ordered: false,
    };
    if !task.may_fetch {
        parent.start(&Message::RunAsGiven);
    }
    let ending = poller.block_on(std::future::poll_fn(|_| parent.turn(&poller)));
    if task.may_fetch && ending.success() && task.ignition.cache().exists() {
        boot::set(Mark::ConfigChecked);
    }
    drop(parent);
    drop(signals);
    ending.code().map_or_else(
        || signals::die_of(ending.signal().unwrap_or(libc::SIGKILL)),
        |code| code as u8,
    )
}

fn run_alone(task: Task<'_>, signals: HeldSignals) -> u8 {
    drop(signals);
    if must_not_run_alone(task) {
        FAILED
    } else {
        become_ignition(task.ignition)
    }
}

fn must_not_run_alone(task: Task<'_>) -> bool {
    let refused = task.may_fetch && !task.may_delegate();
    if refused {
        complain(
            &"INTERNAL: ignfetch failed, and hash, ca or delegate=never rules out Ignition alone",
        );
    }
    refused
}

enum Ignition {
    Idle,
    Running(Child),
    Ended(ExitStatus),
}

struct Parent<'a> {
    task: Task<'a>,
    signals: &'a HeldSignals,
    /// Readable while one of `signals` is pending.
    arrivals: OwnedFd,
    worker: Option<(Channel, Pid)>,
    ignition: Ignition,
    relays: Vec<Relay>,
    handover: Option<Handover>,
    verdict: Option<u8>,
    stopped_by: Option<Signal>,
    /// When a worker that has outlived Ignition is killed.
    overdue_at: Instant,
    check_at: Instant,
    /// The checks on the worker since it last sent anything.
    silent_checks: u8,
    was_restart_ordered: bool,
}

impl Parent<'_> {
    fn turn(&mut self, poller: &Poller) -> Poll<ExitStatus> {
        while let Some(signal) = self.signals.pending() {
            if let Some(signal) =
                Signal::from_named_raw(signal).filter(|_| STOP_SIGNALS.contains(&signal))
            {
                self.stop(signal);
            }
        }
        self.listen();
        self.check_on_worker(poller);
        self.follow_ignition(poller);
        if let Some(ending) = self.ending() {
            return Poll::Ready(ending);
        }
        poller.wake_on_readable(&self.arrivals);
        self.relays
            .iter()
            .for_each(|relay| poller.wake_on_readable(relay));
        if let Some((channel, _)) = &self.worker {
            poller.wake_on_readable(channel);
            poller.wake_at(self.overdue_at.min(self.check_at));
        }
        Poll::Pending
    }

    /// The supervisor treats a worker that hangs as one that has crashed. If the silence
    /// goes on, the stage goes on without both.
    fn check_on_worker(&mut self, clock: &dyn Clock) {
        let Some((_, supervisor)) = self.worker else {
            return;
        };
        if clock.now() >= self.check_at {
            self.check_at = clock.now() + CHECK_EVERY;
            self.silent_checks += 1;
        }
        let is_silent = self.silent_checks > MOST_SILENT_CHECKS;
        if clock.now() >= self.overdue_at || (is_silent && self.was_restart_ordered) {
            let _ = kill_process(supervisor, Signal::KILL);
            self.worker = None;
        } else if is_silent {
            let _ = kill_process(supervisor, CHILD_HANGS);
            (self.silent_checks, self.was_restart_ordered) = (0, true);
        }
    }

    fn stop(&mut self, signal: Signal) {
        self.stopped_by = Some(signal);
        let _ = match (&self.ignition, &self.worker) {
            (Ignition::Running(child), _) => kill_process(Pid::from_child(child), signal),
            (_, Some((_, worker))) => kill_process(*worker, signal),
            _ => Ok(()),
        };
    }

    fn listen(&mut self) {
        while let Some((channel, _)) = &self.worker {
            let incoming = channel.receive();
            if matches!(incoming, Incoming::Message(_)) {
                self.silent_checks = 0;
            }
            match incoming {
                Incoming::Message(
                    order @ (Message::RunAsGiven | Message::RunOn(_) | Message::Try),
                ) => self.start(&order),
                Incoming::Message(Message::Withdraw) => self.withdraw(),
                Incoming::Message(Message::Rejoin) => self.tell_progress(),
                Incoming::Message(Message::Verdict(status)) => {
                    self.verdict = self.verdict.or(Some(status))
                }
                Incoming::Message(_) => {}
                Incoming::Nothing => return,
                Incoming::Closed => self.worker = None,
            }
        }
    }

    fn start(&mut self, order: &Message) {
        if matches!(self.ignition, Ignition::Idle) {
            match self.spawn(order) {
                Ok(child) => self.ignition = Ignition::Running(child),
                Err(error) => {
                    self.handover = None;
                    return self.tell(&Message::NotStarted(file_error(error).to_string()));
                }
            }
        }
        self.tell_progress();
    }

    fn withdraw(&mut self) {
        if let Ignition::Running(child) = &mut self.ignition {
            let _ = child.kill().and_then(|()| child.wait());
        }
        for mut relay in std::mem::take(&mut self.relays) {
            relay.pass_on(&mut |_| {});
        }
        (self.ignition, self.overdue_at) = (Ignition::Idle, Instant::NEVER);
        match self.stopped_by {
            // The signal went to Ignition, but was meant for the stage.
            Some(signal) => self.stop(signal),
            None => self.tell_progress(),
        }
    }

    fn tell_progress(&mut self) {
        match &self.ignition {
            Ignition::Running(child) => self.tell(&Message::Started(child.id().cast_signed())),
            Ignition::Ended(status) => self.tell(&Message::Ended(status.into_raw())),
            Ignition::Idle => self.tell(&Message::NotStarted(String::new())),
        }
    }

    fn spawn(&mut self, order: &Message) -> io::Result<Child> {
        let mut command = match order {
            Message::Try => self.task.ignition.printing_its_log(),
            _ => self.task.ignition.as_given(),
        };
        if let Message::RunOn(config) = order {
            let handover = Handover::new(self.task.directory(), File::open(config)?)?;
            self.handover.insert(handover).apply_to(&mut command)?;
        }
        self.signals.release_in(&mut command);
        let relays = Relay::attach(&mut command)?;
        command.spawn().inspect(|_| self.relays = relays)
    }

    /// Ignition's end is looked for first, so that the worker has all its output before it hears of that.
    fn follow_ignition(&mut self, clock: &dyn Clock) {
        let ended = match &mut self.ignition {
            Ignition::Running(child) => child.try_wait().ok().flatten(),
            _ => None,
        };
        let mut relays = std::mem::take(&mut self.relays);
        relays.retain_mut(|relay| {
            relay.pass_on(&mut |line| {
                if Line::is_above_debug(line)
                    || Line::parse(&String::from_utf8_lossy(line)).is_some()
                {
                    self.tell(&Message::Printed(line.into()));
                }
            })
        });
        self.relays = relays;
        if let Some(status) = ended {
            self.ignition = Ignition::Ended(status);
            self.handover = None;
            self.overdue_at = clock.now() + WORKER_OVERDUE;
            self.tell(&Message::Ended(status.into_raw()));
        }
    }

    fn tell(&mut self, message: &Message) {
        self.worker.take_if(|(channel, _)| !channel.send(message));
    }

    /// `None` while Ignition or the worker is at work.
    fn ending(&mut self) -> Option<ExitStatus> {
        let exit = |code: u8| Some(ExitStatus::from_raw(i32::from(code) << 8));
        match (&self.ignition, self.verdict, self.stopped_by) {
            _ if self.worker.is_some() => None,
            (Ignition::Running(_), ..) => None,
            (_, Some(verdict), _) => exit(verdict),
            (Ignition::Ended(status), ..) => Some(*status),
            (Ignition::Idle, _, Some(signal)) => Some(ExitStatus::from_raw(signal.as_raw())),
            (Ignition::Idle, ..) if must_not_run_alone(self.task) => exit(FAILED),
            (Ignition::Idle, ..) => {
                self.start(&Message::RunAsGiven);
                exit(CANNOT_RUN).filter(|_| matches!(self.ignition, Ignition::Idle))
            }
        }
    }
}
