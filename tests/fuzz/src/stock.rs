//! Stock Ignition's lines, from a console log as a cloud's tool saves it to the reports.

use std::io::Read;

use serde_json::Value;

use crate::assert_printable;
use crate::log::serial::{Decoder, Found, saved};
use crate::split::{Split, however_split};

const SECRET: &str = "s3cr3t-of-the-config";

pub fn console(input: &[u8]) {
    for mut log in saved::open(input).into_iter().flatten() {
        let mut text = Vec::new();
        log.text.read_to_end(&mut text).unwrap();
        for report in however_split(input, |split| decode(split, log.name.clone(), &text)) {
            assert!(report.len() <= 8192, "{report}");
            let report: Value = report.parse().unwrap();
            let evidence = report["evidence"].as_object().unwrap();
            for text in evidence.values().chain([&report["url"]]) {
                assert_printable(text.as_str().unwrap_or(""));
            }
        }
    }
    a_dump_stays_unread(input);
}

/// The input is a string of a failed stage's config, with a secret at the end of each of its lines.
fn a_dump_stays_unread(input: &[u8]) {
    let content = String::from_utf8_lossy(input).replace('\n', &format!("{SECRET}\n")) + SECRET;
    let line = format!("[    9.000000] ignition[7]:   {}\n", Value::from(content));
    let log = format!("[    9.000000] ignition[7]: Full config:\n{line}");
    let reports = however_split(input, |split| decode(split, None, log.as_bytes()));
    assert!(!reports.concat().contains(SECRET), "{reports:?}");
}

fn decode(split: Split, name: Option<String>, log: &[u8]) -> Vec<String> {
    let mut decoder = Decoder::naming(name, "log".into());
    for piece in split.apply(log) {
        decoder.push(piece);
    }
    let stock = |found| match found {
        Found::Stock(json) => Some(json),
        Found::Report(_) | Found::Torn => None,
    };
    decoder.finish().into_iter().filter_map(stock).collect()
}
