//! Every code must come out of a real fault in some other test.

use std::env;
use std::path::PathBuf;

use ignfetch::failure::Code;

#[test]
#[ignore = "tests/run runs it last, on what all other tests recorded"]
fn every_code_was_produced_by_a_scenario() {
    let recorded = PathBuf::from(env::var_os(kit::CODES_VARIABLE).expect("tests/run sets it"));
    let names = Code::ALL.iter().map(|code| code.name());
    let missing: Vec<_> = names.filter(|name| !recorded.join(name).exists()).collect();
    assert!(
        missing.is_empty(),
        "no test produced and asserted {missing:?}"
    );
}

#[test]
fn every_code_has_its_entry_in_the_manual() {
    let manual = std::fs::read_to_string(kit::repository().join("docs/failures.md")).unwrap();
    for code in Code::ALL {
        let row = manual
            .lines()
            .find_map(|line| line.strip_prefix(&format!("| `{code}` | ")));
        let cells: Vec<_> = row
            .unwrap_or_else(|| panic!("{code} has no entry"))
            .split(" | ")
            .collect();
        let [state, _meaning, _causes, _what_to_do] = cells[..] else {
            panic!("{code} lacks a column")
        };
        assert!(
            cells.iter().all(|cell| cell.len() > 2),
            "{code} has an empty column"
        );
        let expected = if code.is_warning() {
            "warning"
        } else {
            code.first_state().name()
        };
        assert!(state.starts_with(expected), "{code} starts as {expected}");
    }
}
