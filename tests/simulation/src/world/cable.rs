//! Frames on their way in one direction.

use std::collections::VecDeque;

use super::Surroundings;
use crate::fault::{Fault, Millis};

/// After the Ethernet and IPv4 headers.
const PAYLOAD: usize = 34;
const BLACK_HOLE_OVER: usize = 700;

#[derive(Default)]
pub struct Cable(VecDeque<(Millis, Vec<u8>)>);

impl Cable {
    pub fn send(&mut self, mut frame: Vec<u8>, around: &mut Surroundings<'_>) {
        let (random, mut at) = (&mut around.random, around.now + around.scenario.latency);
        for fault in around.scenario.faults_at(around.now) {
            match fault {
                Fault::NoCarrier => return,
                Fault::Loss(percent) if random.u8(..100) < percent => return,
                Fault::MtuBlackHole if frame.len() > BLACK_HOLE_OVER => return,
                // ARP has only Ethernet's own checksum, by which damage is loss.
                Fault::Noise(percent) if frame[12..14] == [8, 0] && random.u8(..100) < percent => {
                    let byte = random.usize(PAYLOAD..frame.len());
                    frame[byte] ^= 1 << random.u8(..8);
                    // A second flip could cancel the first in the checksum.
                    break;
                }
                Fault::Disorder if random.u8(..8) == 0 => {
                    self.insert(at + random.u64(..200), frame.clone())
                }
                Fault::Disorder => at += random.u64(..50),
                _ => {}
            }
        }
        self.insert(at, frame);
    }

    pub fn take(&mut self, now: Millis) -> Option<Vec<u8>> {
        self.0
            .pop_front_if(|(at, _)| *at <= now)
            .map(|(_, frame)| frame)
    }

    pub fn next_arrival(&self) -> Millis {
        self.0.front().map_or(Millis::MAX, |(at, _)| *at)
    }

    fn insert(&mut self, at: Millis, frame: Vec<u8>) {
        self.0.insert(
            self.0.partition_point(|(other, _)| *other <= at),
            (at, frame),
        );
    }
}
