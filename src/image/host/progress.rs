//! What the operator is told on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, IsTerminal, Seek, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const PREFIX: &str = "ignfetch-image: ";

pub fn say(text: impl Display) {
    print(format_args!("{PREFIX}{}\n", printable(&text.to_string())));
}

/// Names and text from an image must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Does `work`, and shows how far it is: in place on a terminal, and now and then in a log.
pub fn step<T>(label: &str, percent: impl Fn() -> u64 + Send, work: impl FnOnce() -> T) -> T {
    let (period, end) = match io::stderr().is_terminal() {
        true => (Duration::from_millis(250), '\r'),
        false => (Duration::from_secs(10), '\n'),
    };
    print(format_args!("{PREFIX}{label}{end}"));
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                print(format_args!("{PREFIX}{label}: {:3}%{end}", percent()));
            }
            if end == '\r' {
                print(format_args!("{PREFIX}{label}      \n"));
            }
        });
        let _until_the_work_ends = working;
        work()
    })
}

/// A step that goes through `file` once.
pub fn reading<T>(label: &str, file: &File, work: impl FnOnce() -> T) -> T {
    let length = file.metadata().map_or(0, |file| file.len()).max(1);
    let percent = || { file }.stream_position().unwrap_or(0) * 100 / length;
    step(label, percent, work)
}

fn print(text: impl Display) {
    // A closed terminal is no reason to lose the work.
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}
