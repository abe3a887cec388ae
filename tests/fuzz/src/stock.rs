//! Other programs' lines, from a log in any form to the reports.

use serde_json::Value;

use crate::assert_printable;
use crate::log::decode;
use crate::split::however_split;

const SECRET: &str = "s3cr3t-of-the-config";

pub fn console(input: &[u8]) {
    for report in however_split(input, |split| decode(input, split).of_others) {
        assert!(report.len() <= 8192, "{report}");
        let report: Value = report.parse().unwrap();
        let evidence = report["evidence"].as_object().unwrap();
        for text in evidence.values().chain([&report["url"]]) {
            assert_printable(text.as_str().unwrap_or(""));
        }
    }
    a_dump_stays_unread(input);
}

/// The input is a string of a failed stage's config, with a secret at the end of each of its lines.
fn a_dump_stays_unread(input: &[u8]) {
    let content = String::from_utf8_lossy(input).replace('\n', &format!("{SECRET}\n")) + SECRET;
    let line = format!("[    9.000000] ignition[7]:   {}\n", Value::from(content));
    let log = format!("[    9.000000] ignition[7]: Full config:\n{line}");
    let reports = however_split(input, |split| decode(log.as_bytes(), split).of_others);
    assert!(!reports.concat().contains(SECRET), "{reports:?}");
}
