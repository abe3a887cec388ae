//! One machine as the API gives it. Fields are added, never renamed or retyped.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::assessment::Assessment;
use super::cluster::{Asked, Member, Verdict};
use super::contrast::Healthy;
use super::goal::Goal;
use super::group::group;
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
    pub cluster_name: Option<String>,
    /// The key of the machine that is the root cause.
    #[serde(default)]
    pub waits_for: Option<String>,
    /// Sentences on what the machines with its cause have in common.
    #[serde(default)]
    pub shared: Vec<String>,
    #[serde(default)]
    pub log_command: Option<String>,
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
    /// What the MCS's log says of it.
    #[serde(default)]
    pub mcs: Option<String>,
    /// Nothing but its CSR says that there is such a machine.
    #[serde(default)]
    pub unknown: bool,
}

impl InCluster {
    fn of(member: &Member, verdict: Option<Verdict>) -> Self {
        let object = member.machine.as_ref();
        Self {
            machine: object.map(|object| object.name.to_string()),
            host: member.host.as_deref().map(Into::into),
            node: member.node.as_ref().map(|node| node.name.to_string()),
            csr: member.csr.as_ref().map(|csr| csr.name.to_string()),
            phase: member.phase().map(Into::into),
            created: object.map(|object| rfc3339(object.created)),
            error: member.complaint().map(Into::into),
            mcs: member.asked.as_ref().map(Asked::describe),
            unknown: verdict == Some(Verdict::UnknownCsr),
        }
    }
}

impl Row {
    /// The rows of `chosen`, which are some of `all`, each as of the time that `as_of` gives.
    pub fn of_each<'a>(
        chosen: &'a [&'a Assessment],
        all: &'a [Assessment],
        as_of: impl Fn(&Assessment) -> Millis,
    ) -> impl Iterator<Item = Self> {
        let healthy = Healthy::among(all);
        let problems = group(all.iter().filter(|one| one.state.is_faulty())).into_iter();
        let shared: HashMap<_, _> = problems
            .map(|it| (it.cause, healthy.lack(&it.members)))
            .collect();
        chosen.iter().map(move |one| {
            let mut row = Self::new(one, as_of(one));
            (row.shared).extend(shared.get(&one.cause()).into_iter().flatten().cloned());
            row
        })
    }

    pub fn new(one: &Assessment, now: Millis) -> Self {
        let machine = one.machine.as_deref();
        let shown = one.fault().or(one.status());
        let heard = machine.map(|machine| machine.heard);
        let warnings = machine.iter().flat_map(|machine| &machine.warnings);
        let findings = one.findings().into_iter();
        let seconds_ago = |at: Millis| (now - at).max(0) / SECOND;
        let cause = one.cause();
        let mut evidence = shown.map(Status::evidence).unwrap_or_default();
        let reason = one.refusal.iter().map(|refusal| &*refusal.reason);
        evidence.extend(reason.map(|reason| ("mcs_error".into(), reason.into())));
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
            cluster: (one.member.as_deref()).map(|member| InCluster::of(member, one.verdict)),
            cluster_name: one.cluster.as_deref().map(Into::into),
            waits_for: one.waits_for().map(|awaited| awaited.key.to_string()),
            shared: one.churn.iter().map(|churn| churn.describe()).collect(),
            log_command: one.log_command(),
            goal: one.goal(),
            progress: one.progress().name().into(),
            passed: one.passed().map(|step| step.name().into()),
            cause: cause.key(),
            summary: cause.title(),
            hint: one.next_step().map(Into::into),
            url: shown
                .and_then(|status| status.url.as_deref())
                .map(Into::into),
            evidence,
            since: one.since.map(rfc3339),
            for_s: one.since.map(seconds_ago),
            last_heard: heard.map(rfc3339),
            quiet_s: heard.map(seconds_ago),
        }
    }
}
