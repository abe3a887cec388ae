//! The front page: a card for each cause, worst first. Its size is bounded, whatever the fleet's.

use foldhash::HashMap;
use maud::{Markup, html};

use super::card::{ROWS_IN_A_TABLE, card};
use super::parts::{Reported, element_id, table};
use super::{FRONT_PAGE, Filter, Frame, Refresh};
use crate::fleet::{self, Assessment, Group, Healthy, State};
use crate::text::counted;
use crate::time::rounded;

const MOST_CARDS: usize = 50;
const MOST_POOLS: usize = 16;
const MOST_CLUSTERS: usize = 100;

/// Where machines report to.
pub struct Sink {
    pub url: String,
    pub needs_token: bool,
}

pub fn fleet(all: &[Assessment], filter: &Filter, sink: &Sink, frame: &Frame) -> String {
    let is_filtered = *filter != Filter::default();
    let any_state = Filter {
        state: None,
        cause: None,
        code: None,
        ..filter.clone()
    };
    // The search is the costly part, and the tiles need its result too.
    let found: Vec<_> = any_state.apply(all).collect();
    let rest = Filter {
        q: None,
        ..filter.clone()
    };
    let (mut exact, others) = filter.set_exact_apart(rest.apply(found.iter().copied()));
    let (groups, healthy) = (fleet::group(others), Healthy::among(all));
    exact.sort_by(|one, other| one.worst_first(other));
    let headline = match is_filtered {
        true => headline(&fleet::group(all), frame),
        false => headline(&groups, frame),
    };
    let is_one_list = groups.len() == 1 && is_filtered;
    let content = html! {
        h1 #headline { (headline) }
        @if all.is_empty() {
            p { "Save these settings as " code { "site.conf" } @if sink.needs_token { ", with the write token in place of TOKEN" } ":" }
            pre.copy { "report=" (Reported(&sink.url)) @if sink.needs_token { "\nreport-token=TOKEN" } }
            p { "Add them to the config that your machines boot with:" }
            pre.copy { "ignfetch-image config worker.ign --settings site.conf --out worker.ign" }
        } @else {
            (state_tiles(&found, &any_state, filter))
            (chips(all, filter, FRONT_PAGE))
            @if !exact.is_empty() {
                section.card.unknown #exact {
                    div.head { h2 { "Exact match" } }
                    (table(&exact[..exact.len().min(ROWS_IN_A_TABLE)], frame.now))
                }
            }
            @for group in groups.iter().take(MOST_CARDS) {
                (card(group, &healthy, filter, is_one_list, frame))
            }
            @if groups.is_empty() {
                (nothing_found(all, filter))
            } @else if groups.len() > MOST_CARDS {
                p.empty { (counted(groups.len() - MOST_CARDS, "more cause")) ". Narrow the list to see them." }
            }
        }
    };
    frame.around(&headline, filter, Refresh::Always, &content)
}

/// It counts as the cards do: a problem has all the machines of its card.
fn headline(groups: &[Group], frame: &Frame) -> String {
    let size = |test: &dyn Fn(&Group) -> bool| -> usize {
        groups
            .iter()
            .filter(|group| test(group))
            .map(|group| group.members.len())
            .sum()
    };
    let is_problem = |group: &Group| group.worst().needs_attention();
    let is_waiting = |group: &Group| !is_problem(group) && group.worst().state == State::Waiting;
    let is_own_problem = |group: &&Group| is_problem(group) && group.worst().waits_for().is_none();
    let problems = counted(groups.iter().filter(is_own_problem).count(), "problem");
    let all = size(&|group| group.worst().state != State::Retired);
    let under_way = size(&|group| !group.worst().state.is_settled());
    let unconfirmed = size(&|group| group.worst().state == State::Unconfirmed);
    let fleet = counted(all, "machine");
    match (size(&is_problem), size(&is_waiting), frame.problems.first()) {
        (troubled @ 1.., 0, _) => format!("{problems} on {troubled} of {fleet}"),
        (troubled @ 1.., waiting, _) => {
            format!("{problems} on {troubled} of {fleet}, and {waiting} more failing and retrying")
        }
        (0, waiting @ 1.., _) => {
            let since = groups
                .iter()
                .filter(|group| is_waiting(group))
                .filter_map(|group| group.worst().since)
                .min();
            let longest = rounded(frame.now - since.unwrap_or(frame.now));
            format!("{waiting} of {fleet} failing and retrying, for up to {longest}")
        }
        (0, 0, Some(_)) => "The collector itself has a problem".into(),
        _ if all == 0 && !groups.is_empty() => "All machines are retired".into(),
        _ if all == 0 => "No machine has reported yet".into(),
        _ if under_way == 0 && unconfirmed > 0 => {
            format!("No fault is known: {unconfirmed} of {fleet} unconfirmed")
        }
        _ if under_way == 0 => format!("All is well: {fleet} ok"),
        _ => format!("Nothing is stuck: {under_way} of {fleet} under way"),
    }
}

fn nothing_found(all: &[Assessment], filter: &Filter) -> Markup {
    let search_alone = Filter {
        q: filter.q.clone(),
        ..Filter::default()
    };
    let elsewhere = filter
        .q
        .as_ref()
        .map_or(0, |_| search_alone.apply(all).count());
    html! {
        p.empty {
            @if elsewhere > 0 {
                "No machine matches within these filters. "
                a href=(search_alone.link(FRONT_PAGE, |_| ())) { "Show " (counted(elsewhere, "machine")) " outside them" }
            } @else {
                @match filter.cause.as_ref().or(filter.code.as_ref()).filter(|_| filter.q.is_none()) {
                    Some(cause) => { "No machine here has " code { (Reported(cause)) } " any more. They have got past it, have another fault, or were removed. " }
                    None => "No machine matches. ",
                }
                a href=(FRONT_PAGE) { "Show the fleet as it is now" }
            }
        }
    }
}

fn state_tiles(found: &[&Assessment], any_state: &Filter, filter: &Filter) -> Markup {
    let mut counts = State::ALL.map(|state| (state, 0));
    found
        .iter()
        .for_each(|one| counts[one.state as usize].1 += 1);
    html! {
        nav.states #states aria-label="Filter by state" {
            @for (state, count) in counts {
                @if state < State::Retired || count > 0 {
                    @let chosen = filter.state.as_deref() == Some(state.name());
                    a.tile.(state.name()).none[count == 0] id={ "tile-" (state.name()) } aria-current=[chosen.then_some("true")]
                        href=(any_state.link(FRONT_PAGE, |to| to.state = (!chosen).then(|| state.name().into()))) {
                        b { (count) } " " (state.name())
                    }
                }
            }
        }
    }
}

/// The largest first.
fn sizes<'a>(names: impl Iterator<Item = &'a str>, most: usize) -> Vec<(&'a str, usize)> {
    let mut sizes = HashMap::<_, usize>::default();
    names.for_each(|name| *sizes.entry(name).or_default() += 1);
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    sizes.sort_by_key(|&(name, size)| (usize::MAX - size, name));
    sizes.truncate(most);
    sizes
}

/// Of clusters, where there are several, and of pools.
pub fn chips(all: &[Assessment], filter: &Filter, page: &str) -> Markup {
    let mut clusters = sizes(
        all.iter().filter_map(|one| one.cluster.as_deref()),
        MOST_CLUSTERS,
    );
    clusters.sort_unstable();
    let is_here = |one: &&Assessment| {
        filter
            .cluster
            .as_deref()
            .is_none_or(|it| one.cluster.as_deref() == Some(it))
    };
    let pools = sizes(
        all.iter().filter(is_here).filter_map(Assessment::pool),
        MOST_POOLS,
    );
    let row =
        |names: &[(&str, usize)], kind: &str, field: fn(&mut Filter) -> &mut Option<String>| {
            html! {
                @if !names.is_empty() { span { (kind) } }
                @for &(name, size) in names {
                    @let chosen = field(&mut filter.clone()).as_deref() == Some(name);
                    a.chip id=(element_id((kind, name))) aria-current=[chosen.then_some("true")]
                        href=(filter.link(page, |to| *field(to) = (!chosen).then(|| name.into()))) {
                        (Reported(name)) " " small { (size) }
                    }
                }
            }
        };
    html! {
        @if clusters.len() > 1 || filter.cluster.is_some() {
            nav.pools #clusters aria-label="Filter by cluster" { (row(&clusters, "Cluster", |it| &mut it.cluster)) }
        }
        nav.pools #pools aria-label="Filter by pool" {
            (row(&pools, "Pool", |it| &mut it.pool))
            @if *filter != Filter::default() { a.more.aside href=(page) { "Show everything" } }
        }
    }
}
