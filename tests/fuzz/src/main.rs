//! Runs the target that `FUZZ_TARGET` names: under libFuzzer when `tests/fuzz/run` has built it, and
//! otherwise on each file given.

#![cfg_attr(fuzzing, no_main)]

use std::sync::LazyLock;

static TARGET: LazyLock<fuzz::Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = fuzz::TARGETS.iter().find(|(name, _)| *name == wanted);
    found
        .expect("FUZZ_TARGET names a directory in tests/fuzz/corpus")
        .1
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut paths = std::env::args_os().skip(1);
    paths.try_for_each(|path| std::fs::read(path).map(|input| TARGET(&input)))
}
