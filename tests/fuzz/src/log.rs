//! The collector's readers of consoles and journals.

#[allow(dead_code, unused_imports, reason = "the collector uses the rest")]
#[path = "../../../src/collector/logs/mod.rs"]
pub(crate) mod logs;

use std::io::{self, Read};

use ignfetch::monitor::Words;
use logs::{Found, Reader, saved};

use crate::split::{Split, however_split};

/// Gives the reports found. Whatever the input is, it must not hide a whole report after it.
pub fn log(input: &[u8]) -> Vec<String> {
    const JSON: &str = r#"{"v":1,"last":true}"#;
    let line = format!(
        "\n@ignfetch {:08x} {JSON}\n",
        crc32fast::hash(JSON.as_bytes())
    );
    let log = [b"a console\n", input, b"\n}", line.as_bytes()].concat();
    let mut reports = however_split(input, |split| decode(&log, split).own);
    assert_eq!(reports.pop().as_deref(), Some(JSON));
    reports
}

/// Reports, as JSON.
#[derive(Default)]
pub(crate) struct Decoded {
    /// Those that ignfetch had printed.
    own: Vec<String>,
    /// Those made of other programs' lines.
    pub of_others: Vec<String>,
}

pub(crate) fn decode(log: &[u8], split: Split) -> Decoded {
    let mut decoded = Decoded::default();
    for mut saved in saved::open(Pieces(split.apply(log).into())).unwrap_or_default() {
        let mut reader = Reader::new(Words::Shipped);
        while let Ok(true) = reader.read_some(&mut saved, "bootkube.json") {}
        let (found, machine) = reader.finish(saved.name, "log".into());
        decoded
            .own
            .extend(found.into_iter().filter_map(|found| match found {
                Found::Report(json) => Some(json),
                Found::Torn => None,
            }));
        decoded.of_others.extend(machine.reports());
    }
    decoded
}

/// Each read gives at most one piece.
struct Pieces<'a>(std::collections::VecDeque<&'a [u8]>);

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.0.pop_front_if(|piece| piece.is_empty()).is_some() {}
        self.0.front_mut().map_or(Ok(0), |piece| piece.read(buffer))
    }
}
