//! Every console gets the report, and none can hold anything up.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::process::Command;

use kit::{Behaviour, Report, Sandbox, wait_until};
use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Action, tcflow};

use crate::config;

/// A pseudo-terminal, named as under `/dev`.
struct Terminal {
    name: String,
    screen: File,
    device: File,
    shown: String,
}

impl Terminal {
    fn new() -> Self {
        let screen =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&screen).unwrap();
        rustix::io::ioctl_fionbio(&screen, true).unwrap();
        let path = pty::ptsname(&screen, []).unwrap().into_string().unwrap();
        Self {
            name: path.replace("/dev/", ""),
            screen: screen.into(),
            device: File::options()
                .write(true)
                .custom_flags(libc::O_NOCTTY)
                .open(path)
                .unwrap(),
            shown: String::new(),
        }
    }

    fn wait_for(&mut self, text: &str) -> Vec<Report> {
        wait_until(text, || {
            let _until_it_would_block = self.screen.read_to_string(&mut self.shown);
            self.shown.contains(text)
        });
        Report::all_in(&self.shown)
    }
}

fn activate(sandbox: &Sandbox, names: &[&str]) {
    sandbox.install("/etc/initrd-release", "");
    let lines = names.iter().map(|name| format!("{name:20} -W- (EC p a)\n"));
    sandbox.cover("/proc/consoles", lines.collect::<String>());
}

fn fill(mut stream: impl Write) {
    while stream.write(b".").is_ok() {}
}

#[test]
fn in_early_boot_every_active_console_is_written_to_past_missing_and_stopped_ones() {
    let sandbox = Sandbox::new();
    let [stopped, mut first, mut second] = [(); 3].map(|()| Terminal::new());
    tcflow(&stopped.device, Action::OOff).unwrap();
    activate(
        &sandbox,
        &["ttyMISSING0", &stopped.name, &first.name, &second.name],
    );
    let run = sandbox.fetch_pointer(config("a")).run().success();
    let reports = first.wait_for("fetch done: ok");
    assert_eq!(reports.len(), 2);
    assert_eq!(second.wait_for("fetch done: ok"), reports);
    assert_eq!(run.stderr, "");
    assert!(!fs::exists("/dev/ttyMISSING0").unwrap());
}

#[test]
fn a_console_that_was_stopped_for_long_gets_whole_lines_and_the_latest_report() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::new();
    tcflow(&terminal.device, Action::OOff).unwrap();
    activate(&sandbox, &[&terminal.name]);
    let server = sandbox.http();
    server.play(Behaviour::Absent);
    let launch = sandbox.fetch(&server.url("/config"));
    let running = launch.args(&["--heartbeat", "1ms", "--json"]).start();
    running.wait_for_text(r#""seq":700,"#);
    server.play(Behaviour::Serve);
    running.wait_for_text("HTTP_NOT_FOUND");
    tcflow(&terminal.device, Action::OOn).unwrap();
    let reports = terminal.wait_for("What to do: Correct the path");
    assert_eq!(reports.last().unwrap().code(), "HTTP_NOT_FOUND");
    assert!(
        !terminal.shown.contains("fetch started"),
        "the oldest lines made way"
    );
}

#[test]
fn a_console_that_a_getty_has_hung_up_misses_no_report() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::new();
    activate(&sandbox, &[&terminal.name]);
    let server = sandbox.http();
    server.play(Behaviour::Absent);
    let launch = sandbox.fetch(&server.file("/config", config("a")));
    let _running = launch.args(&["--heartbeat", "1h"]).start();
    terminal.wait_for("What to do");
    // SAFETY: this request takes no argument.
    let status = unsafe { libc::ioctl(terminal.device.as_raw_fd(), libc::TIOCVHANGUP) };
    assert_eq!(status, 0);
    server.play(Behaviour::Serve);
    assert_eq!(terminal.wait_for("fetch done: ok").len(), 3);
}

#[test]
fn the_console_setting_names_devices_and_files() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::new();
    mkfifoat(CWD, sandbox.path("unread"), Mode::RWXU).unwrap();
    let list = format!(
        "./unread,{},115200n8,{}",
        terminal.name,
        sandbox.path("log")
    );
    let run = sandbox
        .fetch_pointer(config("a"))
        .args(&["--console", &list])
        .run()
        .success();
    let log = fs::read_to_string(sandbox.path("log")).unwrap();
    assert_eq!(terminal.wait_for("fetch done: ok"), Report::all_in(&log));
    assert_eq!(run.stderr, "");
}

#[test]
fn on_a_terminal_a_command_is_a_persons_even_in_an_initramfs() {
    let sandbox = Sandbox::new();
    let mut terminal = Terminal::new();
    activate(&sandbox, &[]);
    let source = sandbox.write("source", config("a"));
    for (command, reports) in [("verify", 0), ("fetch", 2)] {
        let status = Command::new(kit::binary("ignfetch"))
            .args([command, &source, "--out", &sandbox.out_path()])
            .stderr(terminal.device.try_clone().unwrap())
            .status();
        assert!(status.unwrap().success());
        assert_eq!(
            terminal.wait_for(&format!("{command} done: ok")).len(),
            reports
        );
    }
    assert!(!fs::exists("/run/ignfetch").unwrap());
}

#[test]
fn when_no_console_can_be_opened_standard_error_stands_in() {
    let sandbox = Sandbox::new();
    let launch = sandbox
        .fetch_pointer(config("a"))
        .args(&["--console", "ttyMISSING0"]);
    assert_eq!(launch.run().success().reports.len(), 2);
}

#[test]
fn standard_streams_that_are_full_or_broken_block_nothing() {
    let sandbox = Sandbox::new();
    let source = sandbox.write("source", config("a"));
    let (_reader, full_pipe) = std::io::pipe().unwrap();
    let (_journal, full_socket) = UnixStream::pair().unwrap();
    let (_, broken_pipe) = std::io::pipe().unwrap();
    let streams: [OwnedFd; 3] = [full_pipe.into(), full_socket.into(), broken_pipe.into()];
    for stream in streams.map(File::from) {
        rustix::io::ioctl_fionbio(&stream, true).unwrap();
        fill(&stream);
        rustix::io::ioctl_fionbio(&stream, false).unwrap();
        let mut child = Command::new(kit::binary("ignfetch"))
            .args(["fetch", &source, "--json", "--out", &sandbox.out_path()])
            .stdout(stream.try_clone().unwrap())
            .stderr(stream)
            .spawn()
            .unwrap();
        wait_until("it has exited", || child.try_wait().unwrap().is_some());
        assert!(child.wait().unwrap().success());
    }
}
