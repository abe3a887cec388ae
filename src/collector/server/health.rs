//! What is wrong with the collector itself. A report that it turns away leaves no trace in the
//! fleet, so the page, `status` and `/healthz` tell of it from here.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use crate::page::Problem;
use crate::text::{log, shortened};
use crate::time::{self, MINUTE, Millis};

/// How long a refusal stays on the page. A fetcher that is turned away tries again well within this.
pub const SHOWN_FOR: Millis = 5 * MINUTE;

/// Gravest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rejection {
    Storage,
    Machines,
    Token,
    Connections,
    Busy,
    Rate,
    Invalid,
}

impl Rejection {
    pub const ALL: [Self; 7] = [
        Self::Storage,
        Self::Machines,
        Self::Token,
        Self::Connections,
        Self::Busy,
        Self::Rate,
        Self::Invalid,
    ];

    /// Its name in metrics, what it means, and the next step.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Self::Storage => [
                "storage",
                "Reports cannot be stored",
                "Make room on the database's disk, or remove machines. The machines keep their reports and try again.",
            ],
            Self::Machines => [
                "machines",
                "New machines are turned away",
                "Raise `--max-machines`, or remove retired machines.",
            ],
            Self::Token => [
                "token",
                "Reports come without the right token",
                "Give the machines the write token as `report-token`. It is in `write.token` beside the database, unless `--write-token-file` is given. For boot images that have none, start the collector with `--no-tokens`.",
            ],
            Self::Connections => [
                "connections",
                "Connections are turned away",
                "Raise `--max-connections`, or find what holds so many.",
            ],
            Self::Busy => [
                "busy",
                "The disk cannot keep up with the reports",
                "Put the database on a faster disk.",
            ],
            Self::Rate => [
                "rate",
                "A machine reports too often",
                "Lengthen its `heartbeat`, or raise `--max-reports-per-minute`.",
            ],
            Self::Invalid => [
                "invalid",
                "Something sends what is not a report",
                "Check what runs at the sender's address, and any pipeline in between.",
            ],
        }
    }
}

#[derive(Default)]
pub struct Health(Mutex<Record>);

#[derive(Default)]
struct Record {
    counts: [i64; Rejection::ALL.len()],
    /// When and why, unless it is known to be over.
    latest: [Option<(Millis, String)>; Rejection::ALL.len()],
    /// When a report was last refused that may have been any machine's.
    last_refusal: Option<Millis>,
    /// Why each cannot be used, by its source.
    bad_files: BTreeMap<String, String>,
    cluster_troubles: BTreeMap<String, String>,
}

impl Health {
    pub fn reject(&self, reason: Rejection, why: String) {
        let (mut record, now) = (self.lock(), time::now());
        record.counts[reason as usize] += 1;
        record.latest[reason as usize] = Some((now, shortened(&why, 400).into()));
        if !matches!(reason, Rejection::Rate | Rejection::Invalid) {
            record.last_refusal = Some(now);
        }
    }

    pub fn clear(&self, reason: Rejection) {
        self.lock().latest[reason as usize] = None;
    }

    pub fn set_bad_file(&self, source: &str, error: Option<anyhow::Error>) {
        let why = error.map(|error| format!("{error:#}"));
        if let Some(why) = set(&mut self.lock().bad_files, source, why) {
            log(format_args!("{why}; what it held before stays"));
        }
    }

    pub fn set_cluster_trouble(&self, source: &str, why: Option<String>) {
        if let Some(why) = set(&mut self.lock().cluster_troubles, source, why) {
            log(format_args!("cannot read all of {source}: {why}"));
        }
    }

    pub fn troubled_clusters(&self) -> usize {
        self.lock().cluster_troubles.len()
    }

    pub fn count(&self, reason: Rejection) -> i64 {
        self.lock().counts[reason as usize]
    }

    pub fn last_refusal(&self, now: Millis) -> Option<Millis> {
        self.lock()
            .last_refusal
            .filter(|at| (now - at).abs() < SHOWN_FOR)
    }

    pub fn problems(&self, now: Millis) -> Vec<Problem> {
        let record = self.lock();
        let refusals =
            Rejection::ALL
                .into_iter()
                .zip(&record.latest)
                .filter_map(|(rejection, latest)| {
                    let (_, why) = latest
                        .as_ref()
                        .filter(|(at, _)| (now - at).abs() < SHOWN_FOR)?;
                    let [reason, summary, hint] = rejection.words();
                    Some(Problem {
                        reason,
                        about: String::new(),
                        summary,
                        detail: why.clone(),
                        hint,
                    })
                });
        let bad_files = record.bad_files.iter().map(|(source, why)| Problem {
            reason: "list",
            about: source.clone(),
            summary: "A file cannot be used",
            detail: why.clone(),
            hint: "Mend the file. Until then, what it held before stays.",
        });
        let troubles = record.cluster_troubles.iter().map(|(source, why)| Problem {
            reason: "cluster",
            about: source.clone(),
            summary: "A cluster cannot be read in full",
            detail: format!("{source}: {why}"),
            hint: "The collector keeps trying, and reads the credentials anew each time. Until then, its view may be out of date.",
        });
        refusals.chain(bad_files).chain(troubles).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().expect("a panic ends the program")
    }
}

/// Gives the reason back if it is news.
fn set(
    reasons: &mut BTreeMap<String, String>,
    source: &str,
    why: Option<String>,
) -> Option<String> {
    let before = match why.clone() {
        Some(why) => reasons.insert(source.into(), why),
        None => reasons.remove(source),
    };
    why.filter(|why| Some(why) != before.as_ref())
}
