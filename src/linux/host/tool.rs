//! Runs a short-lived program of the image without holding up the poll loop.

use std::future::poll_fn;
use std::io;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Duration;

use ignfetch::time::{Clock, within};
use rustix::io::{Errno, ioctl_fionbio};

use super::Poller;

pub const LONGEST_LINE: usize = 4096;
/// A program closes its output just before it ends.
const EXIT_IS_CHECKED_EVERY: Duration = Duration::from_millis(1);
const LONGEST_RUN: Duration = Duration::from_secs(30);

/// Gives `visit` each line that it prints.
pub async fn run(
    poller: &Poller,
    command: &mut Command,
    visit: &mut dyn FnMut(&[u8]),
) -> io::Result<()> {
    let mut lines = Lines::default();
    stream(poller, command, &mut |bytes| lines.feed(bytes, visit)).await
}

/// All that it prints, which must be little.
pub async fn output(poller: &Poller, command: &mut Command) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    stream(poller, command, &mut |bytes| {
        output.extend_from_slice(bytes)
    })
    .await?;
    Ok(output)
}

/// Gives `visit` what it prints. It is an error if the program is missing, hangs or fails.
pub async fn stream(
    poller: &Poller,
    command: &mut Command,
    visit: &mut dyn FnMut(&[u8]),
) -> io::Result<()> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    let output = child
        .stdout
        .take()
        .filter(|pipe| ioctl_fionbio(pipe, true).is_ok());
    let to_the_end = poll_fn(|_| {
        let mut buffer = [0; 4096];
        match output
            .as_ref()
            .map(|output| (output, rustix::io::read(output, &mut buffer)))
        {
            Some((output, read @ (Ok(1..) | Err(Errno::AGAIN | Errno::INTR)))) => {
                visit(&buffer[..read.unwrap_or(0)]);
                poller.wake_on_readable(output);
            }
            _ => match child.try_wait() {
                Ok(None) => poller.wake_at(poller.now() + EXIT_IS_CHECKED_EVERY),
                ended => {
                    return Poll::Ready(
                        ended.is_ok_and(|it| it.is_some_and(|status| status.success())),
                    );
                }
            },
        }
        Poll::Pending
    });
    let has_succeeded = within(poller, LONGEST_RUN, to_the_end).await;
    let _ = child.kill();
    let _ = child.wait();
    match has_succeeded {
        Some(true) => Ok(()),
        Some(false) => Err(io::ErrorKind::Other.into()),
        None => Err(io::ErrorKind::TimedOut.into()),
    }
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
