use crate::for_cases;

/// Random bytes would hardly ever look like a frame of a switch, so real ones are damaged.
#[test]
fn damaged_frames_of_switches_give_only_bounded_and_printable_evidence() {
    let frames = include_bytes!("../../corpus/link/all");
    let (_, hear) = (fuzz::TARGETS.iter().find(|(name, _)| *name == "link")).unwrap();
    for_cases(5000, |random| {
        let mut input = frames.to_vec();
        for _ in 0..random.usize(1..40) {
            let at = random.usize(..input.len());
            match random.u8(..8) {
                0 => _ = input.remove(at),
                1 => drop(input.splice(at..at, vec![random.u8(..); random.usize(..300)])),
                _ => input[at] = random.u8(..),
            }
        }
        hear(&input);
    });
}
