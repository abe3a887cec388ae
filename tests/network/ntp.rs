//! A clock that is a year slow.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use kit::json;
use kit::pki::{Authority, Template};

use crate::lab::{Backend, Lab, SERVER, SMALLEST_CONFIG, in_router};

const YEAR: i64 = 365 * 24 * 3600;
const SECONDS_FROM_1900_TO_1970: i64 = 2_208_988_800;

on_both_back_ends!(a_time_server_gets_a_slow_clock_through);

fn now() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs() as i64
}

/// An SNTP server, as RFC 4330 section 6 has it, for which it is now `unix_time`.
fn serve_time(lab: &Lab, address: &str, stratum: u8, unix_time: impl Fn() -> i64 + Send + 'static) {
    lab.udp_server(address, move |request| {
        let now = (((unix_time() + SECONDS_FROM_1900_TO_1970) as u64) << 32).to_be_bytes();
        assert_eq!((request.len(), request[0] & 7), (48, 3));
        let header = [request[0] & 0x38 | 4, stratum, request[2], 0xec];
        [
            &header[..],
            &[0; 8],
            b"LOCL",
            &now,
            &request[40..],
            &now,
            &now,
        ]
        .concat()
    });
}

fn a_time_server_gets_a_slow_clock_through(backend: Backend) {
    let lab = Lab::online(backend);
    let true_time = now() + YEAR;
    let authority = Authority::new("lab");
    let identity = authority.issue(Template::server(&[SERVER]).valid(YEAR - 3600, YEAR + 3600));
    let server = in_router(|| lab.server(&format!("{SERVER}:443"), Some(&identity)));
    let url = server.file("/config.ign", SMALLEST_CONFIG);
    let fetch = |ntp| {
        lab.get(&url)
            .args(&["--ca", &authority.data_url(), "--ntp", ntp])
            .once()
    };

    serve_time(&lab, "198.51.100.16:123", 16, move || true_time);
    fetch("198.51.100.16")
        .run()
        .fails_with("CERT_NOT_YET_VALID", json!({}))
        .last()
        .advises("ntp server did not answer");

    serve_time(&lab, "198.51.100.2:123", 2, move || true_time);
    lab.add_host("time.demo.test", "198.51.100.2");
    fetch("time.demo.test").run().success();
}

#[test]
fn a_time_server_that_was_wrong_at_first_is_asked_again() {
    let lab = Lab::online(Backend::Kernel);
    let authority = Authority::new("lab");
    let server =
        in_router(|| lab.server(&format!("{SERVER}:443"), Some(&authority.server(&[SERVER]))));
    let is_first = AtomicBool::new(true);
    serve_time(&lab, "198.51.100.2:123", 10, move || {
        now() - YEAR * i64::from(is_first.swap(false, Ordering::Relaxed))
    });
    let fetch = lab.get(&server.file("/config.ign", SMALLEST_CONFIG));
    let run = fetch
        .args(&["--ca", &authority.data_url(), "--ntp", "198.51.100.2"])
        .run();
    let run = run.success();
    let report = run
        .report("CERT_NOT_YET_VALID")
        .does_not_advise("ignfetch.ntp=");
    assert_eq!(report.event(), "failure");
}
