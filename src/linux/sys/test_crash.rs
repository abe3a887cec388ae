//! Lets tests crash a supervised child. Release builds do not hold this module.

use ignfetch::report::field;

/// Crashes at the first `failure` report, in the way that `IGNFETCH_TEST_CRASH` names.
pub fn after_report(json: &str) {
    let way = std::env::var("IGNFETCH_TEST_CRASH")
        .ok()
        .filter(|_| field(json, "event") == Some("failure"));
    match way.as_deref() {
        Some("panic") => panic!("a message that quotes CANARY-config"),
        Some("exhaust") => loop {
            std::hint::black_box(vec![1u8; 1024].leak());
        },
        _ => {}
    }
}
