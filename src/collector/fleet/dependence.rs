//! Which machines only wait for another. Masters need the bootstrap machine's MCS, workers need the
//! control plane's, and bootkube needs the masters.

use std::sync::Arc;

use foldhash::HashMap;
use ignfetch::failure::{Code, Topic};

use super::assessment::{Assessment, Awaited, Dependence, Need};
use super::stage::{StageKind, Step};
use super::state::State;
use super::status::Text;
use crate::time::{DAY, Millis};

/// How bootkube's steps begin once it has started the MCS.
const STEPS_AFTER_MCS: [&str; 5] = ["cco-", "resolve-", "wait-", "cb-", "tear-down"];
/// A bootstrap machine that was last heard this long before a fault began is an earlier install's.
const LONGEST_INSTALL: Millis = DAY;

/// `are_dated` is false for reports from logs.
pub fn link(all: &mut [Assessment], are_dated: bool) {
    let mut clusters = HashMap::<Option<Text>, Vec<usize>>::default();
    let mut bootstraps = Vec::new();
    for (index, one) in all.iter().enumerate() {
        if is_bootstrap(one) {
            bootstraps.push(index);
        } else if is_master(one) && one.state.is_faulty() {
            clusters.entry(one.cluster.clone()).or_default();
        }
    }
    if clusters.is_empty() && bootstraps.is_empty() {
        return;
    }
    // A bootstrap machine asks no MCS, so its reports may not name its cluster. With one install
    // that needs it and one that it may be of, there is no doubt.
    let waiting = all.iter().filter(|one| waits_for_mcs(one));
    let mut in_need = clusters
        .keys()
        .chain(
            waiting
                .filter(|_| clusters.is_empty())
                .map(|one| &one.cluster),
        )
        .flatten();
    let only_cluster = in_need
        .next()
        .filter(|first| in_need.all(|it| it == *first))
        .cloned();
    let newest = bootstraps
        .iter()
        .map(|&index| heard(&all[index]))
        .max()
        .unwrap_or(0);
    let is_homeless = |index: &&usize| {
        all[**index].cluster.is_none() && newest - heard(&all[**index]) < LONGEST_INSTALL
    };
    if let [&only] = bootstraps.iter().filter(is_homeless).collect::<Vec<_>>()[..] {
        all[only].cluster = only_cluster.clone();
    }
    for &index in &bootstraps {
        clusters.entry(all[index].cluster.clone()).or_default();
    }
    for (index, one) in all
        .iter()
        .enumerate()
        .filter(|(_, one)| one.state != State::Retired)
    {
        // Logs that name no cluster were given together with those that do.
        let cluster = one
            .cluster
            .as_ref()
            .or(only_cluster.as_ref().filter(|_| !are_dated));
        if let Some(members) = clusters.get_mut(&cluster.cloned()) {
            members.push(index);
        }
    }
    for members in clusters.values() {
        link_cluster(all, members, are_dated);
    }
}

fn link_cluster(all: &mut [Assessment], members: &[usize], are_dated: bool) {
    let those = |all: &[Assessment], test: &dyn Fn(&Assessment) -> bool| -> Vec<usize> {
        members
            .iter()
            .copied()
            .filter(|&index| test(&all[index]))
            .collect()
    };
    let bootstraps = those(all, &is_bootstrap).into_iter();
    let bootstrap = bootstraps.max_by_key(|&index| heard(&all[index]));
    let is_of_its_install = |one: &Assessment, bootstrap: Millis| {
        !are_dated
            || one
                .since
                .is_some_and(|since| since - bootstrap < LONGEST_INSTALL)
    };
    let last_heard = bootstrap.map_or(0, |index| heard(&all[index]));
    let waiting = those(all, &|one| waits_for_mcs(one) && !is_bootstrap(one));
    let (masters, workers): (Vec<usize>, Vec<usize>) =
        waiting.iter().partition(|&&it| is_master(&all[it]));
    let bootstrap = bootstrap.filter(|_| {
        waiting
            .iter()
            .all(|&it| is_of_its_install(&all[it], last_heard))
    });

    if bootstrap.is_some_and(|index| all[index].state == State::Ok) {
        masters
            .iter()
            .for_each(|&it| all[it].dependence = Some(Dependence::BootstrapGone));
        return;
    }
    // What was served before the bootstrap machine booted is of an earlier install.
    let booted = bootstrap.and_then(|index| all[index].machine.as_ref()?.kubelet_boot.started);
    let booted = booted.filter(|_| are_dated).unwrap_or(0);
    let served = those(all, &|one| {
        one.pool().is_some() && one.passed() >= Some(Step::Fetch) && heard(one) >= booted
    });
    let faulty_bootstrap = bootstrap.filter(|&index| all[index].state.is_faulty());
    if let Some(root) = faulty_bootstrap.filter(|&it| served.is_empty() && !has_mcs(&all[it])) {
        return wait(all, root, &waiting, Need::BootstrapMcs);
    }

    let view = members.iter().find_map(|&index| all[index].view.clone());
    let ready_masters = served
        .iter()
        .filter(|&&it| all[it].state == State::Ok)
        .count();
    let is_up = served.iter().any(|&index| !is_master(&all[index]))
        || ready_masters > 1
        || view.is_some_and(|view| view.has_control_plane());
    let faulty_masters = those(all, &|one| is_master(one) && one.state.is_faulty());
    let master = faulty_masters
        .into_iter()
        .min_by(|&one, &other| all[one].worst_first(&all[other]));
    let Some(root) = master.or(faulty_bootstrap).filter(|_| !is_up) else {
        return;
    };
    // With no word from a bootstrap machine, only its 500 shows that an install is under way.
    let follows = |index: &usize| {
        let one = &all[*index];
        one.cause() != all[root].cause() && (bootstrap.is_some() || is_refused(one))
    };
    let mut behind: Vec<usize> = workers.into_iter().filter(follows).collect();
    behind.extend(faulty_bootstrap.filter(|&it| it != root && awaits_masters(&all[it])));
    wait(all, root, &behind, Need::ControlPlane);
}

fn wait(all: &mut [Assessment], root: usize, waiting: &[usize], need: Need) {
    let Some(worst) = waiting.iter().map(|&index| all[index].state).min() else {
        return;
    };
    // The root takes over their alert.
    if worst <= State::Stuck && all[root].state == State::Waiting {
        all[root].state = State::Stuck;
    }
    let awaited = Arc::new(Awaited {
        key: all[root].key().into(),
        name: all[root].name().into(),
        need,
    });
    all[root].dependence = Some(Dependence::HoldsUp(waiting.len()));
    for &index in waiting {
        all[index].dependence = Some(Dependence::WaitsFor(awaited.clone()));
        all[index]
            .findings
            .retain(|finding| !finding.is_about_failing());
    }
}

/// Whether linking may change what is said of this machine.
pub fn may_be_linked(one: &Assessment) -> bool {
    one.state.is_faulty() && (is_bootstrap(one) || is_master(one) || waits_for_mcs(one))
}

fn heard(one: &Assessment) -> Millis {
    one.machine
        .as_ref()
        .map_or(Millis::MAX, |machine| machine.heard)
}

fn is_bootstrap(one: &Assessment) -> bool {
    one.gist.is_bootstrap
}

fn is_master(one: &Assessment) -> bool {
    one.gist.is_master
}

fn code(one: &Assessment) -> Option<Code> {
    one.fault()?.fault.as_ref()?.known
}

fn is_refused(one: &Assessment) -> bool {
    match &one.refusal {
        Some(refusal) => refusal.is_by_bootstrap(),
        None => code(one) == Some(Code::Http5xx),
    }
}

/// Whether its fault is what a machine sees while no MCS serves its pool. One of DNS, of a
/// certificate or of its own link would still be there afterwards.
fn waits_for_mcs(one: &Assessment) -> bool {
    let is_fetching = || {
        one.status()
            .is_none_or(|it| it.kind == StageKind::Step(Step::Fetch))
    };
    let finds_nobody =
        || code(one).is_some_and(|it| it.topic() == Topic::Tcp || it == Code::TlsClosedEarly);
    matches!(one.state, State::Waiting | State::Stuck)
        && one.pool().is_some()
        && is_fetching()
        && (finds_nobody() || is_refused(one))
}

fn has_mcs(bootstrap: &Assessment) -> bool {
    let step = bootstrap
        .fault()
        .and_then(|fault| fault.evidence().remove("failed_step"));
    let step = step.as_ref().and_then(|step| step.as_str()).unwrap_or("");
    awaits_masters(bootstrap)
        || STEPS_AFTER_MCS.iter().any(|start| step.starts_with(start))
        || (bootstrap.view.iter()).any(|view| view.requests.servers > 0)
}

fn awaits_masters(bootstrap: &Assessment) -> bool {
    (bootstrap.fault()).is_some_and(|fault| fault.evidence().contains_key("pod"))
}
