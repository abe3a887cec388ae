//! The front page: a card for each cause, worst first. Its size is bounded, whatever the fleet's.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::filter::{Filter, given};
use super::{Reported, badge, fact, facts, layout, machine_link, next_step, time_since};
use crate::fleet::{self, Assessment, Cause, Group, State};
use crate::text::counted;
use crate::time::Millis;

const MOST_CARDS: usize = 50;
const MOST_POOLS: usize = 16;
/// A card names this many machines; its own page lists them all, a table at a time.
const NAMES_ON_A_CARD: usize = 8;
const ROWS_IN_A_TABLE: usize = 250;

pub fn fleet(all: &[Assessment], filter: &Filter, now: Millis) -> String {
    let groups = fleet::group(filter.apply(all));
    let headline = headline(all);
    let is_one_list =
        given(&filter.cause).is_some() || (groups.len() == 1 && *filter != Filter::default());
    let content = html! {
        h1 { (headline) }
        @if all.is_empty() {
            p.empty { "Boot a machine with " code { "ignfetch.report=URL" } ", where URL is this page's address followed by " code { "v1/reports" } "." }
        } @else {
            (state_tiles(all, filter))
            (pool_chips(all, filter))
            @for group in groups.iter().take(MOST_CARDS) {
                (card(group, filter, is_one_list, now))
            }
            @if groups.is_empty() {
                p.empty { "No machine matches." }
            } @else if groups.len() > MOST_CARDS {
                p.empty { (counted(groups.len() - MOST_CARDS, "more cause")) ". Narrow the list to see them." }
            }
        }
    };
    layout(&headline, given(&filter.q).unwrap_or(""), &content, now)
}

fn headline(all: &[Assessment]) -> String {
    let troubled = all.iter().filter(|one| one.needs_attention());
    let (machines, causes) = (troubled.clone().count(), fleet::group(troubled).len());
    let under_way = all.iter().filter(|one| one.state != State::Ok).count();
    match (machines, under_way) {
        _ if all.is_empty() => "No machine has reported yet".into(),
        (0, 0) => format!("All is well: {} ok", counted(all.len(), "machine")),
        (0, _) => format!(
            "Nothing is stuck: {under_way} of {} under way",
            counted(all.len(), "machine")
        ),
        _ => format!(
            "{} on {machines} of {}",
            counted(causes, "problem"),
            counted(all.len(), "machine")
        ),
    }
}

fn state_tiles(all: &[Assessment], filter: &Filter) -> Markup {
    let any_state = Filter {
        state: None,
        cause: None,
        ..filter.clone()
    };
    let mut counts = State::ALL.map(|state| (state, 0));
    any_state
        .apply(all)
        .for_each(|one| counts[one.state as usize].1 += 1);
    html! {
        nav.states aria-label="Filter by state" {
            @for (state, count) in counts {
                @if state != State::Unknown || count > 0 {
                    @let chosen = given(&filter.state) == Some(state.name());
                    a.tile.(state.name()).none[count == 0] aria-current=[chosen.then_some("true")]
                        href=(any_state.link(|to| to.state = (!chosen).then(|| state.name().into()))) {
                        b { (count) } " " (state.name())
                    }
                }
            }
        }
    }
}

fn pool_chips(all: &[Assessment], filter: &Filter) -> Markup {
    let mut sizes = BTreeMap::<_, usize>::new();
    for pool in all.iter().filter_map(|one| one.pool) {
        *sizes.entry(pool).or_default() += 1;
    }
    let mut pools: Vec<_> = sizes.into_iter().collect();
    pools.sort_by_key(|&(_, size)| usize::MAX - size);
    html! {
        nav.pools aria-label="Filter by pool" {
            @if !pools.is_empty() { span { "Pool" } }
            @for &(pool, size) in pools.iter().take(MOST_POOLS) {
                @let chosen = given(&filter.pool) == Some(pool);
                a.chip aria-current=[chosen.then_some("true")]
                    href=(filter.link(|to| to.pool = (!chosen).then(|| pool.into()))) {
                    (Reported(pool)) " " small { (size) }
                }
            }
            @if *filter != Filter::default() { a.clear href="./" { "Show everything" } }
        }
    }
}

fn card(group: &Group, filter: &Filter, as_table: bool, now: Millis) -> Markup {
    let worst = group.worst();
    let is_flag = matches!(group.cause, Cause::Flagged { .. }) && worst.state > State::Silent;
    let is_calm = matches!(group.cause, Cause::Progress(_));
    let oldest = group.members.iter().filter_map(|one| one.since).min();
    let own_page = filter.link(|to| to.cause = Some(group.cause.key()));
    html! {
        section.card.(if is_flag { "flagged" } else { worst.state.name() }).calm[is_calm] {
            div.head {
                @if is_flag { span.badge.flagged { "flagged" } } @else { (badge(worst.state)) }
                h2 { a href=(own_page) { (Reported(&group.cause.title())) } }
                span.size {
                    b { (counted(group.members.len(), "machine")) }
                    @if let Some(since) = oldest.filter(|_| !is_calm && !is_flag) { " · for " (time_since(since, now)) }
                }
            }
            @if !is_calm { (explanation(group)) }
            @if as_table { (table(group, filter, now)) } @else { (names(group, &own_page)) }
        }
    }
}

/// The evidence is the worst machine's, which stands for the rest.
fn explanation(group: &Group) -> Markup {
    let worst = group.worst();
    let label = group.cause.label();
    html! {
        dl.facts {
            @if !label.is_empty() { div { dt hidden { "cause" } dd.label { (Reported(&label)) } } }
            @if let Some(report) = worst.latest() && let Some(code) = worst.code() {
                @if !matches!(group.cause, Cause::Fault { .. }) { (fact("last fault", code)) }
                (facts(&report.evidence))
            }
        }
        @for finding in &worst.findings {
            p.finding { (Reported(worst.name.unwrap_or(worst.id))) ": " (Reported(&finding.detail)) }
        }
        (next_step(worst.next_step()))
    }
}

fn names(group: &Group, own_page: &str) -> Markup {
    html! {
        p.names {
            @for one in group.members.iter().take(NAMES_ON_A_CARD) {
                a.chip href=(machine_link(one.id)) { (Reported(one.name.unwrap_or(one.id))) }
            }
            @if group.members.len() > NAMES_ON_A_CARD {
                a.more href=(own_page) { "and " (group.members.len() - NAMES_ON_A_CARD) " more" }
            }
        }
    }
}

fn table(group: &Group, filter: &Filter, now: Millis) -> Markup {
    let from = filter.from.unwrap_or(0).min(group.members.len());
    let next = from + ROWS_IN_A_TABLE;
    html! {
        div.scroll { table {
            thead { tr { @for heading in ["Machine", "Name", "Address", "Pool", "State", "Stage", "For", "Flags"] { th { (heading) } } } }
            tbody { @for one in group.members[from..].iter().take(ROWS_IN_A_TABLE) { (row(one, now)) } }
        } }
        p.names {
            @if from > 0 { a.more href=(filter.link(|to| to.from = from.checked_sub(ROWS_IN_A_TABLE))) { "Previous" } }
            @if next < group.members.len() { a.more rel="next" href=(filter.link(|to| to.from = Some(next))) { "Next" } }
        }
    }
}

fn row(one: &Assessment, now: Millis) -> Markup {
    let report = one.latest();
    let address = report.and_then(|report| report.machine.addresses.first());
    html! {
        tr {
            td { a href=(machine_link(one.id)) { (Reported(one.id)) } }
            td { (Reported(one.name.unwrap_or(""))) }
            td { (Reported(address.map_or("", String::as_str))) }
            td { (Reported(one.pool.unwrap_or(""))) }
            td { (badge(one.state)) }
            td { (Reported(report.map_or("", |report| &report.stage))) }
            td { @if let Some(since) = one.since { (time_since(since, now)) } }
            td { @for finding in &one.findings { span.badge.flagged title=(finding.detail) { (finding.flag.name()) } " " } }
        }
    }
}
