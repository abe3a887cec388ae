//! Ways to cut a stream into pieces.

use std::fmt::Debug;

#[derive(Clone, Copy, Debug)]
pub enum Split {
    Whole,
    /// Into pieces of one byte up to `longest`.
    Random {
        seed: u64,
        longest: usize,
    },
}

impl Split {
    pub fn apply(self, mut bytes: &[u8]) -> Vec<&[u8]> {
        let Self::Random { seed, longest } = self else {
            return vec![bytes];
        };
        let (mut random, mut pieces) = (fastrand::Rng::with_seed(seed), Vec::new());
        while !bytes.is_empty() {
            let piece;
            (piece, bytes) = bytes.split_at(random.usize(1..=longest).min(bytes.len()));
            pieces.push(piece);
        }
        pieces
    }
}

/// Gives the result of `run`, which must not depend on the split. The input picks the splits, so
/// that a finding can be replayed.
#[track_caller]
pub fn however_split<T: PartialEq + Debug>(input: &[u8], run: impl Fn(Split) -> T) -> T {
    let (whole, seed) = (run(Split::Whole), crc32fast::hash(input).into());
    for longest in [1 + seed as usize % 3, 1 + input.len() / 4] {
        let split = Split::Random { seed, longest };
        assert_eq!(whole, run(split), "the result changes with {split:?}");
    }
    whole
}
