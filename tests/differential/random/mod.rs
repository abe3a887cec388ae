//! Seeded random config trees. `IGNFETCH_SEEDS` chooses other seeds.

mod spelling;
mod tree;

use std::ops::Range;
use std::thread;

use crate::world::World;

const SEEDS: Range<u64> = 0..320;
const WORKERS: usize = 2;

#[test]
fn random_trees_give_the_same_result_and_most_succeed() {
    let chosen = crate::seeds::chosen();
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
