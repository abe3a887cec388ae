//! The small pieces that all pages are made of.

use std::hash::{DefaultHasher, Hash, Hasher};

use maud::{Markup, Render, html};
use serde_json::Value;

use super::Filter;
use crate::fleet::cluster::{Verdict, command_for_requests, plain_names};
use crate::fleet::{Assessment, State, Status};
use crate::text::{escape_controls, plain};
use crate::time::{Millis, rfc3339, rounded};

const REQUESTS_IN_A_COMMAND: usize = 250;

/// Text that a machine sent.
pub struct Reported<'a>(pub &'a str);

impl Render for Reported<'_> {
    fn render_to(&self, buffer: &mut String) {
        escape_controls(self.0).as_ref().render_to(buffer);
    }
}

/// By this an element is known again when the page is refreshed, and so keeps its focus, its
/// selection and how far it is scrolled.
pub fn element_id(of: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    format!("e{:x}", hasher.finish())
}

pub fn link_to(page: &str, one: &Assessment) -> String {
    Filter::default().link(page, |to| to.id = Some(one.key().into()))
}

pub fn badge(state: State) -> Markup {
    html! { span.badge.(state.name()) { (state.name()) } }
}

pub fn clock_time(at: Millis) -> Markup {
    let stamp = rfc3339(at);
    html! { time datetime=(stamp) title=(stamp) { (stamp[11..19]) } }
}

pub fn time_since(at: Millis, now: Millis) -> Markup {
    let stamp = rfc3339(at);
    html! { time datetime=(stamp) title={ "since " (stamp) } { (rounded(now - at)) } }
}

pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Markup {
    html! {
        @for (key, value) in facts {
            (fact(key, &plain(value)))
        }
    }
}

/// Inline, with its punctuation in the text, so that facts are copied as one line.
pub fn fact(key: &str, value: &str) -> Markup {
    html! { span.fact { span.key { (Reported(key)) ":" } " " code { (Reported(value)) } span.key { ";" } } " " }
}

pub fn evidence(fault: &Status) -> Markup {
    html! {
        @if let Some(url) = fault.file() { (fact("url", url)) }
        (facts(&fault.evidence()))
    }
}

/// Advice marks commands with backticks.
pub fn next_step(advice: Option<&str>) -> Markup {
    html! {
        @if let Some(advice) = advice {
            p.next {
                strong { "Next step " }
                @for (index, part) in advice.split('`').enumerate() {
                    @if index % 2 == 1 { code { (Reported(part)) } } @else { (Reported(part)) }
                }
            }
        }
    }
}

pub fn cluster_facts(one: &Assessment, now: Millis) -> Markup {
    let facts = one.member.iter().flat_map(|member| member.facts(now));
    html! { @for (key, value) in facts { (fact(key, &value)) } }
}

pub fn approve(machines: &[&Assessment]) -> Markup {
    let requests = plain_names(machines.iter().filter_map(|one| Some(&*one.csr()?.name)));
    let are_known = machines
        .iter()
        .all(|one| one.verdict != Some(Verdict::UnknownCsr));
    let shown = &requests[..requests.len().min(REQUESTS_IN_A_COMMAND)];
    html! {
        @if !shown.is_empty() {
            p.next {
                strong { @if are_known { "To approve " } @else { "To see who asks " } }
                code { (command_for_requests(shown, are_known)) }
                @if requests.len() > shown.len() {
                    " These are the first " (shown.len()) " of " (requests.len()) ". The rest show here once they are answered, and "
                    code { "status" } " prints them all."
                }
            }
        }
    }
}

pub fn log_command(one: &Assessment) -> Markup {
    html! {
        @if let Some(command) = one.log_command() {
            p.next { strong { "To get the log of " (Reported(one.name())) " " } code { (Reported(&command)) } }
        }
    }
}

pub fn table(machines: &[&Assessment], now: Millis) -> Markup {
    let has_cluster = machines.iter().any(|one| one.member.is_some());
    let headings = [
        "Machine", "Name", "Address", "Pool", "State", "Code", "Stage", "For", "Flags",
    ];
    let headings = headings
        .into_iter()
        .chain(has_cluster.then_some("In the cluster"));
    html! {
        div.scroll tabindex="0" role="region" aria-label="Machines" { table {
            thead { tr { @for heading in headings { th { (heading) } } } }
            tbody { @for one in machines { (row(one, has_cluster, now)) } }
        } }
    }
}

fn row(one: &Assessment, has_cluster: bool, now: Millis) -> Markup {
    let address = one.addresses().next();
    let member = one.member.as_deref();
    let object = member.and_then(|member| member.machine.as_ref());
    html! {
        tr id=(element_id(("row", one.key()))) {
            td { a href=(link_to("machine", one)) { (Reported(one.id())) } }
            td { @if one.name() != one.id() || one.hostname().is_some() { (Reported(one.name())) } }
            td { (Reported(address.unwrap_or(""))) }
            td { (Reported(one.pool().unwrap_or(""))) " " small { (Reported(one.cluster.as_deref().unwrap_or(""))) } }
            td { (badge(one.state)) }
            td { code { (Reported(one.code().unwrap_or(""))) } }
            td { (Reported(one.status().map_or("", |status| &status.stage))) }
            td { @if let Some(since) = one.since { (time_since(since, now)) } }
            td { @for (flag, detail) in one.findings() { span.badge.flagged title=(Reported(&detail)) { (flag.name()) } " " } }
            @if has_cluster {
                td {
                    (Reported(member.and_then(|member| member.phase()).unwrap_or("")))
                    @if let Some(object) = object { " " small { (time_since(object.created, now)) " old" } }
                    @if let Some(csr) = one.csr() { " " code { (Reported(&csr.name)) } }
                }
            }
        }
    }
}
