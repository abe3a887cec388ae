//! One machine as the API gives it. Fields are added, never renamed or retyped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::assessment::Assessment;
use super::cluster::Member;
use super::goal::Goal;
use super::state::State;
use super::status::Status;
use crate::time::{Millis, SECOND, rfc3339};

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    /// Names this machine alone, even where others have its id.
    pub key: String,
    #[serde(default)]
    pub serial: Option<String>,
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
    #[serde(default)]
    pub switches: Vec<String>,
    #[serde(default)]
    pub cluster: Option<InCluster>,
    #[serde(default)]
    pub goal: Option<Goal>,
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

/// The names of its objects in the cluster, and what they say.
#[derive(Serialize, Deserialize)]
pub struct InCluster {
    pub machine: Option<String>,
    pub host: Option<String>,
    pub node: Option<String>,
    pub csr: Option<String>,
    pub phase: Option<String>,
    pub created: Option<String>,
    pub error: Option<String>,
}

impl InCluster {
    fn of(member: &Member) -> Self {
        let object = member.machine.as_ref();
        Self {
            machine: object.map(|object| object.name.to_string()),
            host: member.host.as_deref().map(Into::into),
            node: member.node.as_ref().map(|node| node.name.to_string()),
            csr: member.csr.as_ref().map(|csr| csr.name.to_string()),
            phase: member.phase().map(Into::into),
            created: object.map(|object| rfc3339(object.created)),
            error: member.complaint().map(Into::into),
        }
    }
}

impl Row {
    pub fn new(one: &Assessment, now: Millis) -> Self {
        let machine = one.machine.as_deref();
        let shown = one.fault().or(one.status());
        let heard = machine.map(|machine| machine.heard);
        let warnings = machine.iter().flat_map(|machine| &machine.warnings);
        let findings = one.findings().into_iter();
        let seconds_ago = |at: Millis| (now - at).max(0) / SECOND;
        let cause = one.cause();
        Self {
            id: one.id().into(),
            key: one.key().into(),
            serial: machine
                .and_then(|machine| machine.identity.serial.as_deref())
                .map(Into::into),
            state: one.state,
            code: one.code().map(Into::into),
            stage: one.status().map(|status| status.stage.to_string()),
            pool: one.pool().map(Into::into),
            flags: one.flags().map(|flag| flag.name().into()).collect(),
            findings: findings
                .map(|(flag, detail)| (flag.name().into(), detail))
                .collect(),
            warnings: warnings.map(ToString::to_string).collect(),
            hostname: one.hostname().map(Into::into),
            addresses: one.addresses().map(Into::into).collect(),
            switches: one.switches().map(Into::into).collect(),
            cluster: one.member.as_deref().map(InCluster::of),
            goal: one.goal(),
            progress: one.progress().name().into(),
            passed: one.passed().map(|step| step.name().into()),
            cause: cause.key(),
            summary: cause.title(),
            hint: one.next_step().map(Into::into),
            url: shown
                .and_then(|status| status.url.as_deref())
                .map(Into::into),
            evidence: shown.map(Status::evidence).unwrap_or_default(),
            since: one.since.map(rfc3339),
            for_s: one.since.map(seconds_ago),
            last_heard: heard.map(rfc3339),
            quiet_s: heard.map(seconds_ago),
        }
    }
}
