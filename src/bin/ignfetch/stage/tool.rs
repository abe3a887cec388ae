//! Runs a short-lived program of the image without holding up the poll loop.

use std::future::poll_fn;
use std::process::{Command, Stdio};
use std::task::Poll;
use std::time::Duration;

use ignfetch::time::within;
use rustix::io::{Errno, ioctl_fionbio};

use super::log::Lines;
use crate::host::Poller;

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
