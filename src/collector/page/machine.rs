//! One machine: how it stands, what to do, and what each of its boots reported.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::card::ROWS_IN_A_TABLE;
use super::parts::{
    Reported, approve, badge, clock_time, cluster_facts, element_id, evidence, fact, facts,
    link_to, log_command, next_step, table, time_since,
};
use super::{FRONT_PAGE, Filter, Frame, Refresh};
use crate::fleet::{Assessment, Boot, Cause, Flag, State, Summary};
use crate::report::Report;
use crate::text::counted;
use crate::time::{rfc3339, rounded};

/// The timeline's boots and their reports are newest first.
pub fn machine(one: &Assessment, timeline: &[(Boot, Vec<Report>)], frame: &Frame) -> String {
    let latest = timeline.iter().flat_map(|(_, reports)| reports).next();
    let content = html! {
        h1 { (Reported(one.name())) }
        p.facts.identity {
            (fact("id", one.id()))
            @if let Some(cluster) = &one.cluster { (fact("cluster", cluster)) }
            @if let Some(pool) = one.pool() { (fact("pool", pool)) }
            @if one.addresses().next().is_some() { (fact("addresses", &one.addresses().collect::<Vec<_>>().join(", "))) }
            @if let Some(machine) = &one.machine { (identity(machine)) }
            @for switch in one.switches() { (fact("link", switch)) }
            @if let Some(report) = latest { (facts(&report.machine.other)) }
            @if let Some(listed) = &one.listed {
                (fact("expected as", &format!("{} (line {})", listed.names.join(", "), listed.line)))
            }
        }
        (state_card(one, frame))
        @for (boot, reports) in timeline {
            (boot_section(boot, reports))
        }
    };
    let title = format!("{} is {}", one.name(), one.state.name());
    frame.around(&title, &Filter::default(), Refresh::Always, &content)
}

pub fn namesakes(name: &str, machines: &[Assessment], frame: &Frame) -> String {
    let title = format!("{} go by {name}", counted(machines.len(), "machine"));
    let shown: Vec<_> = machines.iter().take(ROWS_IN_A_TABLE).collect();
    let content = html! {
        h1 { (Reported(&title)) }
        section.card.flagged { (table(&shown, frame.now)) }
    };
    frame.around(&title, &Filter::default(), Refresh::Always, &content)
}

fn identity(machine: &Summary) -> Markup {
    let identity = &machine.identity;
    let lists = [
        ("hostname", identity.hostname.as_slice().concat()),
        ("macs", identity.macs.join(", ")),
        ("serial", identity.serial.as_slice().concat()),
        ("uuid", identity.uuid.as_slice().concat()),
        ("instance", identity.instance.as_slice().concat()),
        ("also known as", machine.former_names.join(", ")),
    ];
    html! { @for (key, list) in lists { @if !list.is_empty() { (fact(key, &list)) } } }
}

fn state_card(one: &Assessment, frame: &Frame) -> Markup {
    let (cause, now) = (one.cause(), frame.now);
    let same_cause = Filter::default().link(FRONT_PAGE, |to| to.cause = Some(cause.key()));
    html! {
        section.card.(one.state.name()) #state {
            div.head {
                (badge(one.state))
                h2 { a href=(same_cause) title="All machines with this cause" { (Reported(&cause.title())) } }
                @if let Some(since) = one.since { span.size { "for " (time_since(since, now)) } }
            }
            p.facts {
                @if let Some(fault) = one.fault() {
                    (fact("code", fault.code().unwrap_or_default()))
                    (fact("stage", &fault.stage))
                    (evidence(fault))
                }
                @if let (Cause::Refused(_) | Cause::Replaced(_), Some(label)) = (cause, cause.label()) { (Reported(&label)) }
                @if let Some(awaited) = one.waits_for() {
                    a href=(Filter::default().link("machine", |to| to.id = Some(awaited.key.to_string()))) { "Show " (Reported(&awaited.name)) }
                }
            }
            p.facts {
                (fact("progress", one.progress().name()))
                @if let Some(machine) = &one.machine {
                    (fact("last heard", &format!("{} ago", rounded(now - machine.heard))))
                }
            }
            p.facts { (cluster_facts(one, now)) }
            (next_step(one.next_step()))
            (approve(&[one]))
            (log_command(one))
            @for (flag, detail) in one.findings() {
                p.finding { span.badge.flagged { (flag.name()) } " " (Reported(&detail)) }
                @let is_the_cause = matches!(cause, Cause::Flagged { flag: own, .. } if own == flag);
                @let is_from_the_fault = flag == Flag::RebootLoop && one.fault().is_some();
                @if !is_the_cause && !is_from_the_fault {
                    (next_step(Some(flag.hint())))
                }
            }
            @if frame.can_remove && one.machine.is_some() {
                p.names { a.more.aside href=(link_to("remove", one)) { "Remove this machine…" } }
            }
        }
    }
}

fn boot_section(boot: &Boot, newest_first: &[Report]) -> Markup {
    let started = rfc3339(boot.started).replace('T', " ").replace('Z', " UTC");
    html! {
        section.boot id=(element_id(&boot.id)) {
            h2 {
                @if boot.live { "Live installer boot" } @else { "Boot" } " at " (started)
                small { (Reported(&boot.id)) }
            }
            (logs(newest_first))
            ol.timeline {
                @for (age, report) in newest_first.iter().filter(|it| !it.is_unit_log()).enumerate() {
                    (entry(boot, report, age == 0))
                }
            }
        }
    }
}

/// The last lines of each unit that failed. They come in several reports, in any order.
fn logs(newest_first: &[Report]) -> Markup {
    let mut by_unit = BTreeMap::<_, BTreeMap<_, _>>::new();
    for report in newest_first.iter().rev().filter(|it| it.is_unit_log()) {
        let lines = by_unit
            .entry(report.fact("unit").unwrap_or_default())
            .or_default();
        let numbered = report
            .evidence
            .iter()
            .filter(|(key, _)| key.starts_with("line_"));
        lines.extend(numbered.filter_map(|(key, line)| Some((key, line.as_str()?))));
    }
    html! {
        @for (unit, lines) in by_unit {
            h3 { "The last lines of " (Reported(unit)) }
            pre.log { @for line in lines.values() { (Reported(line)) "\n" } }
        }
    }
}

fn entry(boot: &Boot, report: &Report, is_newest: bool) -> Markup {
    let at = boot.started + report.uptime();
    let state = State::from_name(&report.state).unwrap_or(State::Unknown);
    let (tone, word) = match report.is_warning() {
        true => ("flagged", "warning"),
        false => (state.name(), report.state.as_str()),
    };
    let what = match (report.event.as_str(), report.code.is_some()) {
        ("start", _) => "started",
        ("heartbeat", true) => "still",
        ("failure" | "warning", true) => "",
        (event, _) => event,
    };
    // Each heartbeat takes the place of its stage's last one.
    let id = match report.is_heartbeat() {
        true => element_id((&boot.id, &report.stage)),
        false => element_id((&boot.id, report.fingerprint())),
    };
    html! {
        li.(tone) id=(id) {
            span.when { small { (rfc3339(at)[..10]) } " " (clock_time(at)) " " small { "up " (rounded(report.uptime())) } }
            div {
                p {
                    span.badge.(tone) { (Reported(word)) } " "
                    b { (Reported(&report.stage)) } " " (Reported(what)) " "
                    @if let Some(code) = &report.code { code { (Reported(code)) } " " }
                    (report.meaning().unwrap_or(""))
                }
                p.facts {
                    @if let Some(url) = &report.url { (fact("url", url)) }
                    @if let Some(attempt) = report.attempt { (fact("attempt", &attempt.to_string())) }
                    (facts(&report.evidence))
                    // The fetcher's version would repeat on every line of a boot.
                    (facts(report.other.iter().filter(|(key, _)| *key != "version" || is_newest)))
                }
                @if let Some(advice) = report.advice().filter(|_| !report.is_heartbeat()) {
                    p.advice { (Reported(advice)) }
                }
            }
        }
    }
}
