//! One machine: how it stands, what to do, and what each of its boots reported.

use maud::{Markup, html};

use super::{Filter, Reported, badge, clock_time, fact, facts, layout, next_step, time_since};
use crate::fleet::{Assessment, Boot, Cause, Machine, State};
use crate::report::Report;
use crate::store::Stored;
use crate::time::{Millis, rfc3339, rounded};

pub fn machine(one: &Assessment, timeline: &[(&Boot, Vec<Stored>)], now: Millis) -> String {
    let name = one.name.unwrap_or(one.id);
    let content = html! {
        h1 { (Reported(name)) }
        dl.facts.identity {
            (fact("id", one.id))
            @if let Some(pool) = one.pool { (fact("pool", pool)) }
            @if let Some(machine) = one.machine { (identity(machine)) }
        }
        (standing(one, now))
        @for (boot, reports) in timeline {
            (boot_section(boot, reports))
        }
    };
    layout(
        &format!("{name} is {}", one.state.name()),
        "",
        &content,
        now,
    )
}

pub fn no_such_machine(id: &str, now: Millis) -> String {
    let content = html! {
        h1 { "No such machine" }
        p.empty { "No report from " code { (Reported(id)) } " is stored. " a href="./" { "Show the fleet" } }
    };
    layout("No such machine", "", &content, now)
}

fn identity(machine: &Machine) -> Markup {
    let identity = machine.identity();
    html! {
        @for (key, list) in [("addresses", &identity.addresses), ("macs", &identity.macs)] {
            @if !list.is_empty() { (fact(key, &list.join(", "))) }
        }
        @if let Some(serial) = &identity.serial { (fact("serial", serial)) }
        (facts(&identity.other))
    }
}

fn standing(one: &Assessment, now: Millis) -> Markup {
    let cause = one.cause();
    let same_cause = Filter::default().link(|to| to.cause = Some(cause.key()));
    html! {
        section.card.(one.state.name()) {
            div.head {
                (badge(one.state))
                h2 { a href=(same_cause) title="All machines with this cause" { (Reported(&cause.title())) } }
                @if let Some(since) = one.since { span.size { "for " (time_since(since, now)) } }
            }
            dl.facts {
                @if let Some(report) = one.latest() && let Some(code) = one.code() {
                    (fact("code", code))
                    (facts(&report.evidence))
                }
                (fact("progress", one.progress()))
                @if let Some(machine) = one.machine {
                    (fact("last heard", &format!("{} ago", rounded(now - machine.current.heard))))
                }
            }
            (next_step(one.next_step()))
            @for finding in &one.findings {
                p.finding { span.badge.flagged { (finding.flag.name()) } " " (Reported(&finding.detail)) }
                @if cause != (Cause::Flagged { flag: finding.flag, pool: one.pool }) {
                    (next_step(Some(finding.flag.hint())))
                }
            }
        }
    }
}

fn boot_section(boot: &Boot, newest_first: &[Stored]) -> Markup {
    let started = rfc3339(boot.started).replace('T', " ").replace('Z', " UTC");
    html! {
        section.boot {
            h2 {
                @if boot.live { "Live installer boot" } @else { "Boot" } " at " (started)
                small { (Reported(boot.id())) }
            }
            ol.timeline {
                @for report in newest_first.iter().filter_map(|stored| Report::parse(&stored.json).ok()) {
                    (entry(boot, &report))
                }
            }
        }
    }
}

fn entry(boot: &Boot, report: &Report) -> Markup {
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
    html! {
        li.(tone) {
            span.when { (clock_time(boot.time_of(report))) small { "up " (rounded(report.uptime())) } }
            div {
                p {
                    span.badge.(tone) { (Reported(word)) } " "
                    b { (Reported(&report.stage)) } " " (Reported(what)) " "
                    @if let Some(code) = &report.code { code { (Reported(code)) } " " }
                    (report.meaning().unwrap_or(""))
                }
                dl.facts {
                    @if let Some(url) = &report.url { (fact("url", url)) }
                    @if let Some(attempt) = report.attempt { (fact("attempt", &attempt.to_string())) }
                    (facts(&report.evidence))
                    // The fetcher's version would repeat on every line of a boot.
                    (facts(report.other.iter().filter(|(key, _)| *key != "version" || report.seq == boot.latest.seq)))
                }
                @if let Some(advice) = report.advice().filter(|_| !report.is_heartbeat()) {
                    p.advice { (Reported(advice)) }
                }
            }
        }
    }
}
