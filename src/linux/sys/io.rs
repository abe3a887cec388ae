//! Calls on descriptors that rustix lacks.

use std::os::fd::{AsFd, AsRawFd};

/// Unlike rustix's, this takes descriptors that may have been closed since they were listed. Such
/// a one only ends the sleep early, as an error does. Says whether the time ran out.
pub fn poll(watched: &mut [libc::pollfd], timeout_ms: libc::c_int) -> bool {
    // SAFETY: the pointer and length describe `watched`.
    unsafe {
        libc::poll(
            watched.as_mut_ptr(),
            watched.len() as libc::nfds_t,
            timeout_ms,
        ) == 0
    }
}

/// The bytes that a terminal has yet to send.
pub fn output_queue(terminal: impl AsFd) -> usize {
    let mut queued: libc::c_int = 0;
    // SAFETY: TIOCOUTQ writes one int through the pointer.
    unsafe {
        libc::ioctl(
            terminal.as_fd().as_raw_fd(),
            libc::TIOCOUTQ,
            &raw mut queued,
        )
    };
    queued.unsigned_abs() as usize
}
