//! `IGNFETCH_SEEDS=17` replays one seed; `IGNFETCH_SEEDS=0..5000` tries more.

use std::env;
use std::ops::Range;

pub fn chosen() -> Option<Range<u64>> {
    let text = env::var("IGNFETCH_SEEDS").ok()?;
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("IGNFETCH_SEEDS is N or FROM..TO")
    };
    Some(match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    })
}
