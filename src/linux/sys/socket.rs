//! Socket calls that rustix lacks.

use std::os::fd::{AsRawFd, OwnedFd};

use ignfetch::host::Icmp;
use rustix::io::Errno;

/// `T` is the C type that the option takes.
pub fn set_option<T>(socket: &OwnedFd, level: i32, name: i32, value: &T) -> Result<(), Errno> {
    let (pointer, length) = (
        std::ptr::from_ref(value).cast(),
        size_of::<T>() as libc::socklen_t,
    );
    // SAFETY: the pointer and length describe `value`, which the kernel only reads.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, length) } {
        0 => Ok(()),
        _ => Err(last_errno()),
    }
}

/// The one control message of a socket's error queue.
#[repr(C)]
struct QueuedError {
    header: libc::cmsghdr,
    error: libc::sock_extended_err,
    /// A `sockaddr_in` or a `sockaddr_in6`.
    sender: [u8; 28],
}

/// Takes the next of the errors that the kernel has queued, with the ICMP message that brought it.
pub fn take_error(socket: &OwnedFd) -> Option<(Errno, Option<Icmp>)> {
    // SAFETY: both are plain C structures, for which zeroes are valid.
    let (mut queued, mut message): (QueuedError, libc::msghdr) = unsafe { std::mem::zeroed() };
    message.msg_control = std::ptr::from_mut(&mut queued).cast();
    message.msg_controllen = size_of::<QueuedError>() as _;
    // SAFETY: the one pointer in `message` is to a live local, with its length.
    if unsafe { libc::recvmsg(socket.as_raw_fd(), &raw mut message, libc::MSG_ERRQUEUE) } < 0 {
        return None;
    }
    let errno = Errno::from_raw_os_error(queued.error.ee_errno.clamp(1, 4095).cast_signed());
    let sender = match (queued.error.ee_origin, queued.sender) {
        (libc::SO_EE_ORIGIN_ICMP, [_, _, _, _, a, b, c, d, ..]) => [a, b, c, d].into(),
        (libc::SO_EE_ORIGIN_ICMP6, [_, _, _, _, _, _, _, _, address @ .., _, _, _, _]) => {
            address.into()
        }
        _ => return Some((errno, None)),
    };
    let (kind, code) = (queued.error.ee_type, queued.error.ee_code);
    Some((errno, Some(Icmp { sender, kind, code })))
}

pub fn last_errno() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}
