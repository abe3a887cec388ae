//! Generated inputs for the streaming decoders. Each `fuzz` function feeds its input whole and cut at
//! random, and panics if the results differ; here they are also held against what was encoded.

mod codecs;
mod documents;
mod generate;
mod json;
mod link;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

fn for_cases(count: u64, check: impl Fn(&mut Rng)) {
    for seed in 0..count {
        let checked = catch_unwind(AssertUnwindSafe(|| check(&mut Rng::with_seed(seed))));
        assert!(checked.is_ok(), "case {seed} failed");
    }
}
