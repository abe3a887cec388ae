//! Lets tests crash a supervised child. Only a debug build made for tests holds this module.

use ignfetch::report::Event;

/// Crashes at the first `failure` report, in the way that `IGNFETCH_TEST_CRASH` names.
pub fn after(event: Event) {
    let way = std::env::var("IGNFETCH_TEST_CRASH")
        .ok()
        .filter(|_| event == Event::Failure);
    match way.as_deref() {
        Some("panic") => panic!("a message that quotes CANARY-config"),
        Some("exhaust") => loop {
            std::hint::black_box(vec![1u8; 1024].leak());
        },
        _ => {}
    }
}
