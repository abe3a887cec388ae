//! Seeded certificate chains, DNS answers and response heads. Whatever Ignition fetches, the drop-in
//! must fetch too, with the same result. `IGNFETCH_SEEDS` chooses other seeds.

mod chains;
mod heads;
mod names;

use std::fmt::Debug;
use std::ops::Range;

use fastrand::Rng;

use crate::seeds;
use crate::world::World;

/// What `ignfetch fetch`, which cannot delegate, may do where it differs from Ignition.
#[derive(Clone, Copy, Default)]
struct Leeway {
    /// It may refuse with this code.
    refusal: Option<&'static str>,
    may_accept_more: bool,
}

/// Something for the servers to do.
trait Case: Debug {
    /// Sets the servers up, and gives the pointer.
    fn stage(&self, world: &World) -> String;

    fn leeway(&self) -> Leeway;
}

/// Tries the case that each seed draws. Of the usual seeds, many must succeed and some must fail.
fn try_seeds<C: Case>(world: &World, usual: Range<u64>, draw: impl Fn(&mut Rng) -> C) {
    let chosen = seeds::chosen();
    let seeds = chosen.clone().unwrap_or(usual);
    let tried = seeds.clone().count();
    let is_fetched = |&seed: &u64| {
        let case = draw(&mut Rng::with_seed(seed));
        check(world, &format!("IGNFETCH_SEEDS={seed}"), &case).is_fetched_by_ignition
    };
    let fetched = seeds.filter(is_fetched).count();
    println!("Ignition fetched {fetched} of {tried}");
    assert!(chosen.is_some() || (tried / 3..tried).contains(&fetched));
}

/// Tries a written case. `expected` is the files that `ignfetch fetch` gives, or its code.
#[track_caller]
fn expect(world: &World, case: &impl Case, expected: Result<&str, &str>) {
    let ours = check(world, "a written case", case).ours;
    if ours.as_deref().map_err(String::as_str) != expected {
        world.disagree(format!("{case:?}\ngave {ours:?}, not {expected:?}"));
    }
}

struct Outcome {
    is_fetched_by_ignition: bool,
    ours: Result<String, String>,
}

#[track_caller]
fn check(world: &World, label: &str, case: &impl Case) -> Outcome {
    let (pointer, leeway) = (case.stage(world), case.leeway());
    let comparison = world.compare(&pointer);
    let (stock, ours) = (&comparison.stock, comparison.ours());
    let alone = match &ours {
        Ok(_) if !stock.succeeded() && leeway.may_accept_more => Ok(()),
        Err(code) if leeway.refusal == Some(code) => Ok(()),
        _ => comparison.agree().map(drop),
    };
    let verdict = alone.and_then(|()| match stock.succeeded() {
        true => world.drop_in_agrees(&pointer, stock),
        false => Ok(()),
    });
    let description = format!("{label}: {case:?}");
    world.note(description.as_bytes(), &comparison, verdict);
    Outcome {
        is_fetched_by_ignition: stock.succeeded(),
        ours,
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
