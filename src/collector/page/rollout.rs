//! The rollout: how many machines have reached each step, and how long it took them.

use maud::html;

use super::fleet::chips;
use super::{FRONT_PAGE, Filter, Frame, Refresh};
use crate::fleet::{Assessment, Progress, State, rollout};
use crate::text::counted;
use crate::time::{MINUTE, Millis, SECOND, rounded};

pub fn rollout(all: &[Assessment], filter: &Filter, frame: &Frame) -> String {
    let chosen: Vec<_> = filter
        .apply(all)
        .filter(|one| one.state != State::Retired)
        .collect();
    // One that has given up or fallen quiet has spent no more time since.
    let until = |one: &Assessment| match (&one.machine, one.state) {
        (Some(machine), State::Failed | State::Silent | State::Unconfirmed) => machine.heard,
        _ => frame.now,
    };
    let passages: Vec<_> = chosen
        .iter()
        .filter_map(|one| Some((one.passages()?, until(one))))
        .collect();
    let steps = rollout::tally(&passages);
    let medians = steps
        .iter()
        .filter_map(|step| Some((step.times?.0, step.name)));
    let slowest = medians.max().filter(|_| steps.len() > 1);
    let joined = chosen
        .iter()
        .filter(|one| matches!(one.progress(), Progress::Joined | Progress::BecomingReady))
        .count();
    let title = format!("Rollout of {}", counted(chosen.len(), "machine"));
    let content = html! {
        h1 { (title) }
        (chips(all, filter, "rollout"))
        @if let Some((median, name)) = slowest {
            p.times #slowest { "The slowest step is " b { (name) } ", with a median of " b { (took(median)) } "." }
        }
        ol.steps #steps {
            @for step in &steps {
                li.card.running id={ "step-" (step.key) } {
                    div.head {
                        h2 { a href=(filter.link(FRONT_PAGE, |to| to.reached = Some(step.key.into()))) { (step.name) } }
                        span.size { b { (step.reached) } " of " (chosen.len()) " reached it" }
                    }
                    progress value=(step.reached) max=(chosen.len().max(1)) aria-label=(step.name) {}
                    p.times {
                        @if step.within > 0 {
                            a href=(filter.link(FRONT_PAGE, |to| to.step = Some(step.key.into()))) { (step.within) " in it now" } ". "
                        }
                        @if let Some((median, longest)) = step.times {
                            @if step.within > 0 { "So far it has taken" } @else { "It took" }
                            " a median of " b { (took(median)) } ", and up to " b { (took(longest)) } "."
                        }
                    }
                }
            }
            @if joined > 0 {
                li.card.ok {
                    div.head {
                        h2 { "Joined" }
                        span.size { b { (joined) } " of " (chosen.len()) }
                    }
                    progress value=(joined) max=(chosen.len()) aria-label="Joined" {}
                }
            }
        }
        @if chosen.len() > passages.len() {
            p.times { (counted(chosen.len() - passages.len(), "expected machine")) " never reported." }
        }
    };
    frame.around(&title, filter, Refresh::Always, &content)
}

fn took(span: Millis) -> String {
    match span / MINUTE {
        minutes @ 1..60 => format!("{minutes}m {:02}s", span % MINUTE / SECOND),
        _ => rounded(span),
    }
}
