//! The answer to an MTU black hole: ask for smaller TCP segments.

use core::cell::{Cell, RefCell};
use core::net::SocketAddr;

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

/// A limit for each peer that has lately stalled. A server that merely hangs, such as a sink, must
/// not slow down the others.
#[derive(Default)]
pub struct SegmentLimits(RefCell<heapless::Vec<(SocketAddr, SegmentLimit), 32>>);

impl SegmentLimits {
    pub fn get(&self, peer: SocketAddr) -> Option<u16> {
        let limits = self.0.borrow();
        limits.iter().find(|(known, _)| *known == peer)?.1.get()
    }

    pub fn shrink(&self, peer: SocketAddr) {
        let mut limits = self.0.borrow_mut();
        let place = limits.iter().position(|(known, _)| *known == peer);
        let limit = place.map_or_else(SegmentLimit::default, |place| limits.remove(place).1);
        limit.shrink();
        if limits.is_full() {
            limits.remove(0);
        }
        let _ = limits.push((peer, limit));
    }
}
