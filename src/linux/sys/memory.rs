//! Memory outside the arena.

use std::ptr::null_mut;

use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// Memory borrowed from the kernel for one module. Whoever compressed the module chose the size
/// of the window, so it cannot come from the fixed arena.
pub struct Scratch {
    start: *mut u8,
    length: usize,
}

impl Scratch {
    pub fn new(length: usize) -> Result<Self, Errno> {
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an address that nothing else uses.
        let mapped = unsafe { mmap_anonymous(null_mut(), length, protection, flags) };
        let start = mapped?.cast();
        Ok(Self { start, length })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is zero-filled, is ours alone and lives as long as `self`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it is left.
        let _ = unsafe { munmap(self.start.cast(), self.length) };
    }
}

/// Gives back the pages of the stack that only calls which have returned were using.
#[inline(never)]
pub fn release_dead_stack() {
    const DEPTH: usize = 256 * 1024;
    const ROOM_FOR_THE_CALL: usize = 4096;
    // SAFETY: this only reads a constant.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if rustix::thread::gettid() != rustix::process::getpid() {
        return;
    }
    let end = (&raw const page as usize - ROOM_FOR_THE_CALL) & !(page - 1);
    // SAFETY: nothing lives below this frame, and Linux maps nothing close below the first thread's
    // stack. Where the stack has not grown that far, the call does the part that there is.
    unsafe {
        libc::madvise(
            (end - DEPTH) as *mut libc::c_void,
            DEPTH,
            libc::MADV_DONTNEED,
        )
    };
}
