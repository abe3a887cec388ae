//! Seeded random config trees. `IGNFETCH_SEEDS=17` replays one; `IGNFETCH_SEEDS=0..5000` tries more.

mod spelling;
mod tree;

use std::ops::Range;
use std::{env, thread};

use crate::world::World;

const SEEDS: Range<u64> = 0..320;
const WORKERS: usize = 2;

#[test]
fn random_trees_give_the_same_result_and_most_succeed() {
    let chosen = env::var("IGNFETCH_SEEDS")
        .ok()
        .map(|text| parse_seeds(&text));
    let seeds = chosen.clone().unwrap_or(SEEDS);
    let succeeded: usize = thread::scope(|scope| {
        let share = |worker| seeds.clone().skip(worker).step_by(WORKERS);
        let workers: Vec<_> = (0..WORKERS)
            .map(share)
            .map(|seeds| scope.spawn(|| count_successes(seeds)))
            .collect();
        workers
            .into_iter()
            .map(|worker| worker.join().expect("no tree differs"))
            .sum()
    });
    let tried = seeds.count();
    println!("{succeeded} of {tried} trees succeeded, and both refused the rest");
    if chosen.is_none() {
        assert!(
            succeeded * 5 >= tried * 4 && succeeded < tried,
            "{succeeded} of {tried}"
        );
    }
}

fn count_successes(seeds: impl Iterator<Item = u64>) -> usize {
    let world = World::new();
    let succeeds = |&seed: &u64| {
        let pointer = tree::plant(&world, seed);
        let comparison = world.compare(&pointer);
        let agreement = comparison
            .agree()
            .map_err(|how| format!("IGNFETCH_SEEDS={seed}: {how}"));
        world.note(pointer.as_bytes(), &comparison, agreement.clone().map(drop));
        agreement == Ok(true)
    };
    seeds.filter(succeeds).count()
}

fn parse_seeds(text: &str) -> Range<u64> {
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("IGNFETCH_SEEDS is N or FROM..TO")
    };
    match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(text)..number(text) + 1,
    }
}
