//! The answer to an MTU black hole: ask for smaller TCP segments.

use core::cell::Cell;

/// The first size fits the 1,280 bytes that every tunnel carries; the last, any IPv4 path.
const SIZES: [u16; 2] = [1200, 536];

/// Shrinks with each stall and never grows back, since small segments cost little.
#[derive(Default)]
pub struct SegmentLimit(Cell<Option<u16>>);

impl SegmentLimit {
    pub fn get(&self) -> Option<u16> {
        self.0.get()
    }

    pub fn shrink(&self) {
        self.0.set(Some(SIZES[usize::from(self.get().is_some())]));
    }
}
