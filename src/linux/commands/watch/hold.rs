//! `ignfetch watch hold` is the `ExecStop=` of a unit that systemd stops before the network. It has
//! the watcher look at once, and ends when the watcher hangs up.

use std::fs;
use std::future::poll_fn;
use std::io::Read;
use std::os::unix::net::{UnixListener, UnixStream};
use std::task::Poll;
use std::time::Duration;

use crate::host::{Poller, RUN_DIRECTORY};
use crate::sys::exit::DONE;

const SOCKET: &str = "/run/ignfetch/watcher";
/// For a watcher that hangs. Well within the 90 s after which systemd would fail the unit.
const LONGEST_HOLD: Duration = Duration::from_secs(40);

pub fn until_released() -> u8 {
    if let Ok(mut watcher) = UnixStream::connect(SOCKET)
        && watcher.set_read_timeout(Some(LONGEST_HOLD)).is_ok()
    {
        let _ = watcher.read(&mut [0]);
    }
    DONE
}

/// Without a socket, the watcher still sees the end at its next look.
pub struct Listener(Option<UnixListener>);

impl Listener {
    pub fn new() -> Self {
        let _ = fs::create_dir_all(RUN_DIRECTORY);
        let _ = fs::remove_file(SOCKET);
        let socket = UnixListener::bind(SOCKET).ok();
        Self(socket.filter(|socket| socket.set_nonblocking(true).is_ok()))
    }

    /// The hold lasts until the result is dropped.
    pub async fn next(&self, poller: &Poller) -> UnixStream {
        poll_fn(|_| {
            let Some(socket) = &self.0 else {
                return Poll::Pending;
            };
            poller.wake_on_readable(socket);
            (socket.accept()).map_or(Poll::Pending, |(holder, _)| Poll::Ready(holder))
        })
        .await
    }
}
