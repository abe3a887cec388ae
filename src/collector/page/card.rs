//! One cause: what was seen, the next step, and the machines that have it.

use foldhash::HashMap;
use maud::{Markup, html};

use super::parts::{
    Reported, approve, badge, cluster_facts, element_id, evidence, fact, link_to, log_command,
    next_step, table, time_since,
};
use super::{FRONT_PAGE, Filter, Frame};
use crate::fleet::{Assessment, Cause, Flag, Group, Healthy, State, looks};
use crate::text::counted;
use crate::time::Millis;

/// A card names this many machines; its own page lists them all, a table at a time.
const NAMES_ON_A_CARD: usize = 8;
pub const ROWS_IN_A_TABLE: usize = 250;
const VARIANTS_ON_A_CARD: usize = 3;
const MOST_COPIES_COMPARED: usize = 1000;

pub fn card(
    group: &Group,
    healthy: &Healthy,
    filter: &Filter,
    as_table: bool,
    frame: &Frame,
) -> Markup {
    let worst = group.worst();
    let is_flag = matches!(group.cause, Cause::Flagged { .. }) && worst.state > State::Silent;
    let is_calm = matches!(group.cause, Cause::Progress(_) | Cause::Retired);
    let key = group.cause.key();
    let own_page = filter.link(FRONT_PAGE, |to| to.cause = Some(key.clone()));
    let states: Vec<_> = (State::ALL.into_iter().zip(group.states))
        .filter(|(_, count)| *count > 0)
        .map(|(state, count)| format!("{count} {}", state.name()))
        .collect();
    html! {
        section.card.(if is_flag { "flagged" } else { worst.state.name() }).calm[is_calm].behind[worst.waits_for().is_some()] id=(element_id(&key)) {
            div.head {
                @if is_flag { span.badge.flagged { "flagged" } } @else { (badge(worst.state)) }
                @if worst.holds_up() > 0 { span.badge { "root cause" } }
                h2 { a href=(own_page) { (Reported(&group.cause.title())) } }
                span.size {
                    b { (counted(group.members.len(), "machine")) }
                    @if states.len() > 1 { " (" (states.join(", ")) ")" }
                    @if let Some(since) = group.oldest.filter(|_| !is_calm && !is_flag) { " · for " (time_since(since, frame.now)) }
                }
            }
            div.why { @if !is_calm { (explanation(group, healthy, frame.now)) } }
            @if as_table { (pages_of_rows(group, filter, &key, frame)) } @else { (names(group, &own_page)) }
        }
    }
}

/// The machines whose faults read alike: the worst of them, and their number.
fn variants<'a>(group: &Group<'a>) -> Vec<(&'a Assessment, usize)> {
    // Most machines share one copy of their status, so addresses sort them quickly.
    let mut by_copy = HashMap::default();
    let add = |known: &mut (&'a Assessment, usize), one: &'a Assessment, count| {
        known.1 += count;
        if one.worst_first(known.0).is_lt() {
            known.0 = one;
        }
    };
    // Where each has a copy of its own, a sample stands for the rest.
    for &one in &group.members {
        if by_copy.len() == MOST_COPIES_COMPARED {
            break;
        }
        add(
            by_copy
                .entry(one.fault().map(std::ptr::from_ref))
                .or_insert((one, 0)),
            one,
            1,
        );
    }
    let mut by_looks = HashMap::default();
    for (one, count) in by_copy.into_values() {
        let is_own = |word: &str| one.addresses().chain(one.hostname()).any(|it| it == word);
        let seen = one
            .fault()
            .map(|it| (it.code(), it.file(), looks(&it.evidence(), is_own)));
        add(by_looks.entry(seen).or_insert((one, 0)), one, count);
    }
    let mut variants: Vec<_> = by_looks.into_values().collect();
    variants.sort_by(|one, other| {
        (one.0.state, other.1)
            .cmp(&(other.0.state, one.1))
            .then_with(|| one.0.worst_first(other.0))
    });
    variants
}

fn explanation(group: &Group, healthy: &Healthy, now: Millis) -> Markup {
    let variants = variants(group);
    let shown = &variants[..variants.len().min(VARIANTS_ON_A_CARD)];
    let advice = group.worst().next_step();
    let is_advice_shared = variants.iter().all(|(one, _)| one.next_step() == advice);
    let seen = |one: &Assessment| {
        html! {
            @if let Some(fault) = one.fault() {
                @if !matches!(group.cause, Cause::Fault(_)) { (fact("last fault", fault.code().unwrap_or_default())) }
                (evidence(fault))
            } @else if variants.len() > 1 { "no fault was reported" }
        }
    };
    html! {
        p.facts {
            @if let Some(label) = group.cause.label() { span.fact { code.label { (Reported(&label)) } } " " }
            @if let [(only, _)] = shown { (seen(only)) } @else { span.differs { "The evidence differs between these machines." } }
        }
        @if variants.len() > 1 {
            ul.variants {
                @for (one, count) in shown {
                    li {
                        p.facts {
                            span.fact { b { (Reported(one.name())) @if *count > 1 { " and " (count - 1) " more" } } } " "
                            (seen(one))
                        }
                        @if !is_advice_shared { (next_step(one.next_step())) }
                    }
                }
                @let rest = group.members.len() - shown.iter().map(|(_, count)| count).sum::<usize>();
                @if rest > 0 { li.differs { "And " (counted(rest, "more machine")) "." } }
            }
        }
        (in_cluster(group, now))
        (flags(group))
        @for sentence in healthy.lack(&group.members) { p.finding { (Reported(&sentence)) } }
        @if is_advice_shared { (next_step(advice)) }
        (approve(&group.with_csr))
        (log_command(group.worst()))
    }
}

/// What the cluster says of the first few, where that is the cause or they are all that there are.
fn in_cluster(group: &Group, now: Millis) -> Markup {
    let rest = group.members.len().saturating_sub(VARIANTS_ON_A_CARD);
    if rest > 0 && !matches!(group.cause, Cause::Cluster(_)) {
        return html! {};
    }
    let mut shown = group.first(VARIANTS_ON_A_CARD);
    shown.retain(|one| one.member.is_some());
    html! {
        @if !shown.is_empty() {
            ul.variants {
                @for one in shown {
                    li { p.facts {
                        @if one.member.iter().all(|member| member.phase().is_none()) { (fact("name", one.name())) }
                        (cluster_facts(one, now))
                    } }
                }
                @if rest > 0 { li.differs { "And " (counted(rest, "more machine")) "." } }
            }
        }
    }
}

/// Each flag that any member has, with one of them as the example.
fn flags(group: &Group) -> Markup {
    html! {
        @for (flag, found) in Flag::ALL.into_iter().zip(group.flagged) {
            @if let Some((example, count)) = found {
                p.finding {
                    @if !matches!(group.cause, Cause::Flagged { flag: own, .. } if own == flag) {
                        span.badge.flagged { (flag.name()) } " "
                        @if count > 1 { "On " (count) " machines, such as " }
                    }
                    (Reported(example.name())) ": " (Reported(&example.findings()[&flag]))
                }
            }
        }
    }
}

fn names(group: &Group, own_page: &str) -> Markup {
    let shown = group.first(NAMES_ON_A_CARD);
    let is_shared = |name| shown.iter().filter(|it| it.name() == name).count() > 1;
    html! {
        p.names {
            @for one in &shown {
                @let name = if is_shared(one.name()) { one.key() } else { one.name() };
                a.chip id=(element_id(("chip", one.key()))) href=(link_to("machine", one)) { (Reported(name)) }
            }
            @if group.members.len() > NAMES_ON_A_CARD {
                a.more href=(own_page) { "and " (group.members.len() - NAMES_ON_A_CARD) " more" }
            }
        }
    }
}

fn pages_of_rows(group: &Group, filter: &Filter, key: &str, frame: &Frame) -> Markup {
    let last_page = (group.members.len() - 1) / ROWS_IN_A_TABLE * ROWS_IN_A_TABLE;
    let from = filter
        .from
        .filter(|&from| from < group.members.len())
        .unwrap_or(filter.from.map_or(0, |_| last_page));
    let next = from + ROWS_IN_A_TABLE;
    html! {
        (table(&group.first(next)[from..], frame.now))
        p.names {
            @if from > 0 { a.more href=(filter.link(FRONT_PAGE, |to| to.from = from.checked_sub(ROWS_IN_A_TABLE))) { "Previous" } }
            @if next < group.members.len() { a.more rel="next" href=(filter.link(FRONT_PAGE, |to| to.from = Some(next))) { "Next" } }
            @if frame.can_remove && group.worst().machine.is_some() {
                a.more.aside href=(filter.link("remove", |to| (to.cause, to.from) = (Some(key.into()), (from > 0).then_some(from)))) { "Remove machines…" }
            }
        }
    }
}
