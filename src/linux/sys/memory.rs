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
