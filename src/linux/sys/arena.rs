//! The whole heap: a fixed arena, so that the memory bound is enforced and not just hoped for.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use spinning_top::RawSpinlock;
use talc::TalcLock;
use talc::source::Claim;

use super::notes;

/// The test harness needs room of its own.
pub const SIZE: usize = if cfg!(test) { 256 << 20 } else { 640 << 10 };

static mut MEMORY: [u8; SIZE] = [0; SIZE];

#[global_allocator]
static ARENA: Arena = Arena {
    // SAFETY: nothing else refers to `MEMORY`.
    talc: TalcLock::new(unsafe { Claim::array(&raw mut MEMORY) }),
    peak: AtomicUsize::new(0),
};

/// The most bytes that were ever allocated at once.
pub fn high_water_mark() -> usize {
    ARENA.peak.load(Ordering::Relaxed)
}

struct Arena {
    /// Never contended outside tests, since each process has one thread.
    talc: TalcLock<RawSpinlock, Claim>,
    peak: AtomicUsize,
}

impl Arena {
    fn account(&self, block: *mut u8, wanted: usize) -> *mut u8 {
        let in_use = self.talc.lock().counters().allocated_bytes;
        self.peak.fetch_max(in_use, Ordering::Relaxed);
        if block.is_null() {
            notes::leave_last_words(format_args!(
                "arena exhausted: {wanted} bytes wanted, {in_use} of {SIZE} in use"
            ));
        }
        block
    }
}

// SAFETY: every call is passed on to talc unchanged, and so is its result.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        self.account(unsafe { self.talc.alloc(layout) }, layout.size())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps this method's contract.
        unsafe { self.talc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        self.account(unsafe { self.talc.realloc(block, layout, size) }, size)
    }
}
