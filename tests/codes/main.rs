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
