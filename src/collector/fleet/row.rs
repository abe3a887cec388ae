//! One machine as the API gives it. Fields are added, never renamed or retyped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Assessment, State};
use crate::time::{Millis, SECOND, rfc3339};

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub state: State,
    pub code: Option<String>,
    pub stage: Option<String>,
    pub pool: Option<String>,
    pub flags: Vec<String>,
    /// What was seen, for each flag.
    pub findings: BTreeMap<String, String>,
    pub warnings: Vec<String>,
    pub hostname: Option<String>,
    pub addresses: Vec<String>,
    pub progress: String,
    pub passed: Option<String>,
    /// The same for all machines with the same problem.
    pub cause: String,
    pub summary: String,
    pub hint: Option<String>,
    pub url: Option<String>,
    pub evidence: Map<String, Value>,
    pub since: Option<String>,
    pub for_s: Option<i64>,
    pub last_heard: Option<String>,
    pub quiet_s: Option<i64>,
}

impl Row {
    pub fn new(one: &Assessment, now: Millis) -> Self {
        let report = one.latest();
        let boot = one.machine.map(|machine| &machine.current);
        let heard = boot.map(|boot| boot.heard);
        let warnings = boot.iter().flat_map(|boot| &boot.warnings);
        let findings = one.findings.iter();
        let seconds_ago = |at: Millis| (now - at).max(0) / SECOND;
        let cause = one.cause();
        Self {
            id: one.id.into(),
            state: one.state,
            code: one.code().map(Into::into),
            stage: report.map(|report| report.stage.clone()),
            pool: one.pool.map(Into::into),
            flags: findings
                .clone()
                .map(|found| found.flag.name().into())
                .collect(),
            findings: findings
                .map(|found| (found.flag.name().into(), found.detail.clone()))
                .collect(),
            warnings: warnings
                .filter_map(|warning| warning.code.clone())
                .collect(),
            hostname: one.name.map(Into::into),
            addresses: report
                .map(|report| report.machine.addresses.clone())
                .unwrap_or_default(),
            progress: one.progress().into(),
            passed: boot.and_then(|boot| boot.passed()).map(Into::into),
            cause: cause.key(),
            summary: cause.title(),
            hint: one.next_step().map(Into::into),
            url: report.and_then(|report| report.url.clone()),
            evidence: report
                .map(|report| report.evidence.clone())
                .unwrap_or_default(),
            since: one.since.map(rfc3339),
            for_s: one.since.map(seconds_ago),
            last_heard: heard.map(rfc3339),
            quiet_s: heard.map(seconds_ago),
        }
    }
}
