//! Randomness that never waits for the kernel's generator.

use std::cell::Cell;
use std::sync::Once;

use ignfetch::host::Entropy;
use rustix::io::Errno;
use rustix::rand::{GetRandomFlags, getrandom};
use rustix::time::{ClockId, clock_gettime};

use crate::sys::process::in_background;

#[derive(Default)]
pub struct SystemEntropy {
    fallback: Cell<u64>,
}

impl SystemEntropy {
    /// SplitMix64 stirred with the clock, for an unseeded kernel older than `GRND_INSECURE`.
    fn stir(&self) -> u64 {
        let nanoseconds = clock_gettime(ClockId::Realtime).tv_nsec as u64;
        let state = (self.fallback.get() ^ nanoseconds).wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.fallback.set(state);
        let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

impl Entropy for SystemEntropy {
    fn is_seeded(&self) -> bool {
        static ASKED: Once = Once::new();
        let is_seeded = getrandom(&mut [0; 1], GetRandomFlags::NONBLOCK) != Err(Errno::AGAIN);
        if !is_seeded {
            // The kernel makes entropy from timing jitter, but only for a caller that blocks for
            // it. Without one, an idle machine with no hardware generator stays unseeded for long.
            ASKED.call_once(|| {
                in_background(|| {
                    let _ = getrandom(&mut [0; 1], GetRandomFlags::empty());
                })
            });
        }
        is_seeded
    }

    fn random(&self) -> u64 {
        let mut bytes = [0; 8];
        let filled = [GetRandomFlags::INSECURE, GetRandomFlags::NONBLOCK]
            .into_iter()
            .any(|flags| getrandom(&mut bytes, flags) == Ok(8));
        if filled {
            u64::from_ne_bytes(bytes)
        } else {
            self.stir()
        }
    }
}
