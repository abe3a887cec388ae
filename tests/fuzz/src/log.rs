//! The collector's decoder of console logs.

#[path = "../../../src/collector/serial/mod.rs"]
pub(crate) mod serial;

use serial::{Decoder, Found};

use crate::split::{Split, however_split};

/// Gives the reports found. Whatever the input is, it must not hide a whole report after it.
pub fn log(input: &[u8]) -> Vec<String> {
    const JSON: &str = r#"{"v":1,"last":true}"#;
    let line = format!(
        "\n@ignfetch {:08x} {JSON}\n",
        crc32fast::hash(JSON.as_bytes())
    );
    let log = [input, line.as_bytes()].concat();
    let mut reports = however_split(input, |split| decode(&log, split));
    assert_eq!(reports.pop().as_deref(), Some(JSON));
    reports
}

fn decode(log: &[u8], split: Split) -> Vec<String> {
    let mut decoder = Decoder::default();
    let mut found: Vec<_> = split
        .apply(log)
        .into_iter()
        .flat_map(|piece| decoder.push(piece))
        .collect();
    found.extend(decoder.finish());
    let report = |found| match found {
        Found::Report(json) => Some(json),
        Found::Stock(_) | Found::Torn => None,
    };
    found.into_iter().filter_map(report).collect()
}
