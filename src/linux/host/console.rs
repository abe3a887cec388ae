//! Where people read. A console that is missing, slow or never read holds up nothing else.

use std::cell::RefCell;
use std::fmt;
use std::fs::OpenOptions;
use std::future::poll_fn;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use ignfetch::report::{Banner, Shown};
use ignfetch::time::{Clock, sleep};

use super::screen::Screen;
use super::stream::Stream;
use super::{Poller, read_fact};

const MOST_CONSOLES: usize = 8;
const DRAIN_STEP: Duration = Duration::from_millis(10);
/// A console that takes no byte for this long is not being read.
const STALLED_AFTER: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Audience<'a> {
    StandardOutput,
    StandardError,
    /// The kernel's active consoles, which PID 1 has to itself.
    ActiveConsoles,
    /// The active consoles of an initramfs, where systemd writes too.
    SharedConsoles,
    /// The consoles of the real root, where a login prompt has the screen. Standard error is the journal.
    SharedConsolesAndJournal,
    /// The `console` setting: names under `/dev`, paths or `stderr`, separated by commas.
    Listed(&'a str),
}

#[derive(PartialEq, Eq)]
enum Place {
    StandardOutput,
    StandardError,
    Path(PathBuf),
}

struct Console {
    place: Place,
    stream: Stream,
    /// A virtual terminal that the `console` setting did not ask for by name.
    screen: Option<Screen>,
}

pub struct Consoles<'a> {
    audience: Audience<'a>,
    poller: &'a Poller,
    open: RefCell<Vec<Console>>,
}

impl<'a> Consoles<'a> {
    pub fn new(audience: Audience<'a>, poller: &'a Poller) -> Self {
        Self {
            audience,
            poller,
            open: RefCell::default(),
        }
    }

    pub fn write(&self, lines: &dyn fmt::Display) {
        self.show(Shown {
            line: &"",
            words: lines,
            banner: Banner::Unchanged,
        });
    }

    /// Shows the explanation of a fault with no report, as a banner where there is a screen.
    pub fn show_fault(&self, explanation: &dyn fmt::Display) {
        self.show(Shown {
            line: &"",
            words: explanation,
            banner: Banner::Fault(explanation),
        });
    }

    pub fn show(&self, report: Shown<'_>) {
        let log = Rc::<str>::from(format!("{}{}", report.line, report.words));
        self.hand_out(report, &log, 0);
        // A console that was hung up fails once, and works when it is opened again.
        let served = self.open.borrow().len();
        self.open_missing();
        self.hand_out(report, &log, served);
    }

    /// Must be polled for slow consoles to get the rest of their lines.
    pub async fn keep_writing(&self) -> ! {
        poll_fn(|_| {
            self.pump();
            Poll::Pending
        })
        .await
    }

    /// Waits while any console still takes bytes, but no longer than `limit`.
    pub async fn drain(&self, limit: Duration) {
        let clock: &dyn Clock = self.poller;
        let began = clock.now();
        let (mut least, mut moved_at) = (usize::MAX, began);
        while clock.now() - began < limit {
            self.pump();
            let unsent = self
                .open
                .borrow()
                .iter()
                .map(|console| console.stream.unsent())
                .sum();
            match unsent {
                0 => return,
                _ if unsent < least => (least, moved_at) = (unsent, clock.now()),
                _ if clock.now() - moved_at < STALLED_AFTER => {}
                _ => return self.abandon_held_up(),
            }
            sleep(clock, DRAIN_STEP).await;
        }
    }

    fn hand_out(&self, report: Shown<'_>, log: &Rc<str>, from: usize) {
        let is_shared = matches!(
            self.audience,
            Audience::SharedConsoles | Audience::SharedConsolesAndJournal
        );
        // systemd's "Job ... running" ticker erases the line above the cursor, so it is given one.
        let spare_line = if is_shared { "\n" } else { "" };
        let spaced = Rc::<str>::from(format!("{log}{spare_line}"));
        for console in &mut self.open.borrow_mut()[from..] {
            console
                .stream
                .push(match (&mut console.screen, &console.place) {
                    (Some(screen), _) => screen.update(report, spare_line).into(),
                    (None, Place::Path(_)) => Rc::clone(&spaced),
                    (None, _) => Rc::clone(log),
                });
        }
        self.pump();
    }

    fn abandon_held_up(&self) {
        for console in self.open.borrow_mut().iter_mut() {
            console.stream.abandon_if_held_up();
        }
    }

    fn pump(&self) {
        (self.open.borrow_mut()).retain_mut(|console| console.stream.pump(self.poller).is_ok());
    }

    /// Runs for each message, since a console's driver may load late.
    fn open_missing(&self) {
        match self.audience {
            Audience::StandardOutput => self.add(Place::StandardOutput),
            Audience::StandardError => self.add(Place::StandardError),
            Audience::Listed("none") => return,
            Audience::Listed(list) => listed(list).for_each(|place| self.add(place)),
            Audience::ActiveConsoles | Audience::SharedConsoles => self.add_active(),
            Audience::SharedConsolesAndJournal => {
                self.add(Place::StandardError);
                self.add_active();
            }
        }
        let is_for_people = !matches!(self.audience, Audience::StandardOutput);
        if is_for_people && self.open.borrow().is_empty() {
            self.add(Place::StandardError);
        }
    }

    fn add_active(&self) {
        (active(Path::new("/")).into_iter()).for_each(|path| self.add(Place::Path(path)));
    }

    fn add(&self, place: Place) {
        let mut open = self.open.borrow_mut();
        if open.len() == MOST_CONSOLES || open.iter().any(|known| known.place == place) {
            return;
        }
        let stream = match &place {
            Place::StandardOutput => Stream::inherit(io::stdout().as_fd()),
            Place::StandardError => Stream::inherit(io::stderr().as_fd()),
            Place::Path(path) => Stream::open(path),
        };
        let Ok(stream) = stream else { return };
        let screen = match self.audience {
            _ if !stream.is_virtual_terminal() => None,
            Audience::ActiveConsoles | Audience::SharedConsoles => Some(Screen::with_banner()),
            Audience::SharedConsolesAndJournal => Some(Screen::scrolling()),
            _ => None,
        };
        open.push(Console {
            place,
            stream,
            screen,
        });
    }
}

/// For what goes wrong outside a session. The kernel shows errors on every console, even with `quiet`.
pub fn kernel_log(problem: fmt::Arguments<'_>) {
    const DAEMON_ERROR: &str = "<27>";
    if let Ok(mut log) = OpenOptions::new().write(true).open("/dev/kmsg") {
        let _ = log.write_all(format!("{DAEMON_ERROR}ignfetch: {problem}\n").as_bytes());
    }
}

fn listed(list: &str) -> impl Iterator<Item = Place> {
    list.split(',').filter_map(|name| match name.trim() {
        "stderr" | "/dev/stderr" => Some(Place::StandardError),
        "stdout" | "/dev/stdout" => Some(Place::StandardOutput),
        name if name.starts_with('.') => Some(Place::Path(name.into())),
        "" => None,
        name => Some(Place::Path(Path::new("/dev").join(name))),
    })
}

/// The device of each console that the kernel writes to.
fn active(root: &Path) -> Vec<PathBuf> {
    let devices = root.join("dev");
    let table = read_fact(root.join("proc/consoles")).unwrap_or_default();
    let mut paths: Vec<_> = (table.lines())
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            let name = words.next()?;
            // Consoles and their devices need not share a name: on IBM Z, `ttyS0` is `sclp_line0`.
            let by_number = words.last().and_then(|number| device_name(root, number));
            let names = by_number.as_deref().into_iter().chain([name]);
            names
                .map(|name| devices.join(name))
                .find(|path| path.exists())
        })
        .collect();
    if paths.is_empty() {
        paths.push(devices.join("console"));
    }
    paths
}

fn device_name(root: &Path, number: &str) -> Option<String> {
    let uevent = read_fact(root.join("sys/dev/char").join(number).join("uevent"))?;
    let name = uevent
        .lines()
        .find_map(|line| line.strip_prefix("DEVNAME="));
    name.map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn consoles_are_found_by_device_number_and_else_by_name() {
        let root = tempfile::tempdir().unwrap();
        let table = "ttyS0                -W- (EC p  )    4:64\n\
                     tty3270              -W- (E     )  227:1\n\
                     netcon0              -W- (E     )\n\
                     hvc0                 -W- (E  p  )  229:0\n";
        for (path, text) in [
            ("proc/consoles", table),
            ("sys/dev/char/4:64/uevent", "MAJOR=4\nDEVNAME=sclp_line0\n"),
            ("sys/dev/char/227:1/uevent", "DEVNAME=3270/tty1\n"),
            ("dev/sclp_line0", ""),
            ("dev/3270/tty1", ""),
            ("dev/hvc0", ""),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let expected = ["sclp_line0", "3270/tty1", "hvc0"];
        let expected = expected.map(|name| root.path().join("dev").join(name));
        assert_eq!(active(root.path()), expected);
    }
}
