//! `fuzz::json::scanner` also panics unless `serde_json` gives the same verdict and the same value.

use fastrand::Rng;

use crate::for_cases;
use crate::generate::{damaged, pick, text};

fn value(random: &mut Rng, depth: u8) -> String {
    let several = |random: &mut Rng, item: &dyn Fn(&mut Rng) -> String| {
        (0..random.u8(..5))
            .map(|_| item(random))
            .collect::<Vec<_>>()
            .join(",")
    };
    let value = match random.u8(if depth < 4 { 0..7 } else { 3..7 }) {
        0 => format!("[{}]", several(random, &|random| value(random, depth + 1))),
        1 | 2 => format!(
            "{{{}}}",
            several(random, &|random| format!(
                "{}:{}",
                string(random),
                value(random, depth + 1)
            ))
        ),
        3 => pick(random, &["true", "false", "null"]).into(),
        4 => [
            &["", "-"][..],
            &["0", "7", "18446744073709551616"],
            &["", ".50"],
            &["", "e1", "E-07", "e+2"],
        ]
        .map(|parts| pick(random, parts))
        .concat(),
        _ => string(random),
    };
    let [before, after] = [(); 2].map(|()| pick(random, &["", "", "", " ", "\r\n\t"]));
    format!("{before}{value}{after}")
}

/// Each character is written in any of the ways that JSON has for it.
fn string(random: &mut Rng) -> String {
    let text = text(random);
    let spell = |character: char| match character {
        '"' | '\\' | '/' if random.bool() => format!("\\{character}"),
        '\n' if random.bool() => r"\n".into(),
        ' '.. if !matches!(character, '"' | '\\') && random.u8(..8) > 0 => character.into(),
        _ => character
            .encode_utf16(&mut [0; 2])
            .iter()
            .map(|unit| format!("\\u{unit:04x}"))
            .collect(),
    };
    format!("\"{}\"", text.chars().map(spell).collect::<String>())
}

#[test]
fn valid_json_gives_the_value_that_serde_json_gives() {
    for_cases(1000, |random| {
        let json = value(random, 0);
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
        assert!(fuzz::json::scanner(json.as_bytes()));
    });
}

#[test]
fn damaged_json_gets_the_verdict_that_serde_json_gives() {
    let refused = std::cell::Cell::new(0);
    for_cases(3000, |random| {
        let json = value(random, 2);
        refused.update(|count| {
            count + u32::from(!fuzz::json::scanner(&damaged(random, json.as_bytes())))
        });
    });
    assert!(
        (500..2500).contains(&refused.get()),
        "both verdicts must be tried"
    );
}

#[test]
fn the_habits_of_go_are_where_the_two_part() {
    for json in [&b"\"\xff\""[..], br#""\ud800""#, b"1e999"] {
        assert!(fuzz::json::scanner(json));
        assert!(serde_json::from_slice::<serde_json::Value>(json).is_err());
    }
}
