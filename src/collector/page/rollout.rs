//! The rollout: how many machines have reached each step, and how long it took them.

use maud::html;

use super::fleet::pool_chips;
use super::{Filter, Frame, Refresh};
use crate::fleet::{Assessment, Progress, rollout};
use crate::text::counted;
use crate::time::{MINUTE, Millis, SECOND, rounded};

pub fn rollout(all: &[Assessment], filter: &Filter, frame: &Frame) -> String {
    let chosen: Vec<_> = filter.apply(all).collect();
    let passages: Vec<_> = chosen.iter().filter_map(|one| one.passages()).collect();
    let joined = chosen
        .iter()
        .filter(|one| matches!(one.progress(), Progress::Joined | Progress::BecomingReady))
        .count();
    let title = format!("Rollout of {}", counted(chosen.len(), "machine"));
    let content = html! {
        h1 { (title) }
        (pool_chips(all, filter, "rollout"))
        ol.steps #steps {
            @for step in rollout::tally(&passages) {
                li.card.running {
                    div.head {
                        h2 { (step.name) }
                        span.size { b { (step.reached) } " of " (chosen.len()) " reached it" }
                    }
                    progress value=(step.reached) max=(chosen.len().max(1)) aria-label=(step.name) {}
                    p.times {
                        (step.within) " in it now."
                        @if let Some((median, slowest)) = step.median.zip(step.slowest) {
                            " It took a median of " b { (took(median)) } ", and at most " b { (took(slowest)) } "."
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
