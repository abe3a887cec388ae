//! How a standalone boot should end.

use kit::guest::Guest;
use kit::{Report, encode, json};

use crate::rig::master_config;

pub trait Verdict {
    /// The machine must have fetched the `master` config.
    #[track_caller]
    fn expect_success(&self) -> Report;

    /// QEMU also ends after a kernel panic, which every console shows.
    #[track_caller]
    fn expect_power_off(&mut self);
}

impl Verdict for Guest {
    fn expect_success(&self) -> Report {
        let done = self.wait_for_reports(1, |report| report.event() == "done");
        let config = master_config();
        let digest = encode::sha512(&config).replace("sha512-", "*");
        done.expect("", "ok", json!({ "bytes": config.len(), "sha512": digest }));
        done
    }

    fn expect_power_off(&mut self) {
        let console = self.finish();
        assert!(!console.contains("Kernel panic"), "{console}");
    }
}
