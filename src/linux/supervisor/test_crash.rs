//! Lets tests crash a supervised child. Release builds do not hold this module.

use ignfetch::report::field;

use crate::host::variable;

/// Crashes at the first `failure` report, in the way that `IGNFETCH_TEST_CRASH` names.
pub fn after_report(json: &str) {
    let way = variable("IGNFETCH_TEST_CRASH").filter(|_| field(json, "event") == Some("failure"));
    match way.as_deref() {
        Some("panic") => panic!("a message that quotes CANARY-config"),
        Some("exhaust") => loop {
            std::hint::black_box(vec![1u8; 1024].leak());
        },
        _ => {}
    }
}
