//! What is wrong with the collector itself. A report that it turns away leaves no trace in the
//! fleet, so the page, `status` and `/healthz` tell of it from here.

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
    bad_list: Option<String>,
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

    pub fn set_list_error(&self, error: Option<anyhow::Error>) {
        let why = error.map(|error| format!("{error:#}"));
        why.iter()
            .for_each(|why| log(format_args!("{why}; the lists stay as they were")));
        self.lock().bad_list = why;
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
                        summary,
                        detail: why.clone(),
                        hint,
                    })
                });
        let bad_list = record.bad_list.iter().map(|why| Problem {
            reason: "list",
            summary: "A list cannot be read",
            detail: why.clone(),
            hint: "Mend the file. Until then, the lists stay as they were.",
        });
        refusals.chain(bad_list).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock().expect("a panic ends the program")
    }
}
