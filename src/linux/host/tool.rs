//! Runs a short-lived program of the image without holding up the poll loop.

use std::future::poll_fn;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Duration;

use ignfetch::time::within;
use rustix::io::{Errno, ioctl_fionbio};

use super::Poller;

pub const LONGEST_LINE: usize = 4096;
const LONGEST_RUN: Duration = Duration::from_secs(30);

/// Gives `visit` each line that it prints. A program that is missing or hangs just prints none.
pub async fn run(poller: &Poller, command: &mut Command, visit: &mut dyn FnMut(&[u8])) {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let Ok(mut child) = command.spawn() else {
        return;
    };
    if let Some(output) = child
        .stdout
        .take()
        .filter(|pipe| ioctl_fionbio(pipe, true).is_ok())
    {
        let mut lines = Lines::default();
        let read_all = poll_fn(|_| {
            let mut buffer = [0; 4096];
            match rustix::io::read(&output, &mut buffer) {
                Ok(length @ 1..) => lines.feed(&buffer[..length], visit),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) | Err(_) => return Poll::Ready(()),
            }
            poller.wake_on_readable(&output);
            Poll::Pending
        });
        within(poller, LONGEST_RUN, read_all).await;
    }
    let _ = child.kill();
    let _ = child.wait();
}

/// Cuts a stream into lines. A line of [`LONGEST_LINE`] bytes may have been longer.
#[derive(Default)]
pub struct Lines(Vec<u8>);

impl Lines {
    pub fn feed(&mut self, bytes: &[u8], visit: &mut dyn FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let room = LONGEST_LINE - self.0.len();
            self.0.extend_from_slice(&text[..text.len().min(room)]);
            if text.len() < piece.len() {
                visit(&self.0);
                self.0.clear();
            }
        }
    }
}
