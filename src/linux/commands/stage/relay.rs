//! Passes Ignition's output on unchanged, and reads along.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::stdio::{stderr, stdout};

use crate::host::tool::Lines;

/// More than a pipe holds, so that one turn after Ignition's end gets all that it wrote, and yet a
/// talkative child of its cannot keep the turn for ever.
const MOST_PER_TURN: usize = 1 << 20;

pub struct Relay {
    from: PipeReader,
    to: BorrowedFd<'static>,
    lines: Lines,
}

impl Relay {
    /// Both streams share a pipe if they lead to one place, which keeps their order.
    pub fn attach(command: &mut Command) -> io::Result<Vec<Self>> {
        let mut relays = Vec::new();
        let mut pipe_to = |to| {
            let (from, writer) = io::pipe()?;
            ioctl_fionbio(&from, true)?;
            relays.push(Self {
                from,
                to,
                lines: Lines::default(),
            });
            io::Result::Ok(writer)
        };
        let place = |stream| rustix::fs::fstat(stream).map(|file| (file.st_dev, file.st_ino));
        let output = pipe_to(stdout())?;
        let errors = if place(stdout()) == place(stderr()) {
            output.try_clone()?
        } else {
            pipe_to(stderr())?
        };
        command.stdout(output).stderr(errors);
        Ok(relays)
    }

    /// Passes on what has arrived, and says whether more may come.
    pub fn pass_on(&mut self, visit: &mut dyn FnMut(&[u8])) -> bool {
        let mut buffer = [0; 8192];
        let mut passed = 0;
        while passed < MOST_PER_TURN {
            match rustix::io::read(&self.from, &mut buffer) {
                Ok(length @ 1..) => {
                    write_all(self.to, &buffer[..length]);
                    self.lines.feed(&buffer[..length], visit);
                    passed += length;
                }
                Err(Errno::AGAIN | Errno::INTR) => break,
                Ok(0) | Err(_) => {
                    self.lines.feed(b"\n", visit);
                    return false;
                }
            }
        }
        true
    }
}

impl AsFd for Relay {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.from.as_fd()
    }
}

/// Output that nobody takes is dropped: that is no reason to fail a stage.
fn write_all(to: BorrowedFd<'_>, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match rustix::io::write(to, bytes) {
            Ok(length @ 1..) => bytes = &bytes[length..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&to, PollFlags::OUT)], None);
            }
            Ok(0) | Err(_) => return,
        }
    }
}
