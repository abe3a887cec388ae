//! The network back ends, and the choice between them.

mod hardware;
mod kernel;
mod netlink;

use std::os::fd::{AsRawFd, OwnedFd};

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::Failure;
use ignfetch::net::{Backend, Network};
use rustix::io::Errno;

use crate::host::Poller;
use kernel::Kernel;

/// Who looks after the machine's network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nobody: ignfetch is PID 1.
    Init,
    /// The image's network manager, which may fail.
    Initramfs,
    /// A running system.
    Command,
}

pub struct Networks {
    kernel: Kernel<'static>,
}

impl Networks {
    /// Call this once in a process.
    pub fn start(_choice: Backend, _role: Role, _has_sinks: bool, poller: &'static Poller) -> Self {
        Self {
            kernel: Kernel::new(poller, Cmdline::default()),
        }
    }

    pub fn for_fetch(&self) -> &dyn Network {
        &self.kernel
    }

    pub fn for_reports(&self) -> &dyn Network {
        &self.kernel
    }

    /// Runs `future`, and beside it whatever keeps the network up. No socket works outside it.
    pub async fn drive<F: Future>(&self, future: F) -> F::Output {
        future.await
    }

    /// The next `NET_RESCUED`.
    pub async fn warning(&self) -> Failure {
        std::future::pending().await
    }
}

/// For the socket options that rustix lacks. `T` is the C type that the option takes.
fn set_option<T>(socket: &OwnedFd, level: i32, name: i32, value: &T) -> Result<(), Errno> {
    let (pointer, length) = (
        std::ptr::from_ref(value).cast(),
        size_of::<T>() as libc::socklen_t,
    );
    // SAFETY: the pointer and length describe `value`, which the kernel only reads.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, length) } {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
    }
}
