//! Gives the product an arena like the boot binary's, and everything else the system's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{Mutex, MutexGuard, PoisonError};

use talc::TalcCell;
use talc::source::Claim;

const SIZE: usize = 640 << 10;

static mut MEMORY: [u8; SIZE] = [0; SIZE];

#[global_allocator]
static HEAPS: Heaps = Heaps(Mutex::new(Arena {
    // SAFETY: nothing else reads or writes `MEMORY`.
    talc: TalcCell::new(unsafe { Claim::array(&raw mut MEMORY) }),
    usage: Usage {
        peak: 0,
        reach: 0,
        held: 0,
    },
}));

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The most that was allocated at once.
    pub peak: usize,
    /// How far into the arena any block lay. Fragmentation shows here.
    pub reach: usize,
    pub held: usize,
}

/// The usage since the last call.
pub fn take_usage() -> Usage {
    let mut arena = HEAPS.arena();
    Usage {
        held: arena.talc.counters().allocated_bytes,
        ..std::mem::take(&mut arena.usage)
    }
}

struct Heaps(Mutex<Arena>);

struct Arena {
    talc: TalcCell<Claim>,
    usage: Usage,
}

impl Heaps {
    fn arena(&self) -> MutexGuard<'_, Arena> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allocate(&self, size: usize, call: impl FnOnce(&TalcCell<Claim>) -> *mut u8) -> *mut u8 {
        let Arena { talc, usage } = &mut *self.arena();
        let block = call(talc);
        usage.peak = usage.peak.max(talc.counters().allocated_bytes);
        usage.reach = usage
            .reach
            .max(offset_in_arena(block).map_or(SIZE, |offset| offset + size));
        block
    }
}

fn offset_in_arena(block: *mut u8) -> Option<usize> {
    block
        .addr()
        .checked_sub((&raw const MEMORY).addr())
        .filter(|offset| *offset < SIZE)
}

// SAFETY: each call is passed on unchanged, and a block goes back to the heap that it came from.
unsafe impl GlobalAlloc for Heaps {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        unsafe {
            match fakes::is_product_running() {
                true => self.allocate(layout.size(), |talc| talc.alloc(layout)),
                false => System.alloc(layout),
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps this method's contract.
        unsafe {
            match offset_in_arena(block) {
                Some(_) => self.arena().talc.dealloc(block, layout),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        unsafe {
            match offset_in_arena(block) {
                Some(_) => self.allocate(size, |talc| talc.realloc(block, layout, size)),
                None => System.realloc(block, layout, size),
            }
        }
    }
}
