//! Removing retired machines: the form, and what came of it.

use maud::html;

use super::card::ROWS_IN_A_TABLE;
use super::parts::{Reported, badge};
use super::{FRONT_PAGE, Filter, Frame, Refresh};
use crate::fleet::Assessment;
use crate::text::counted;

pub fn ask_to_remove(chosen: &[&Assessment], from: Option<usize>, frame: &Frame) -> String {
    let (all, shown) = (
        chosen.len(),
        chosen.iter().skip(from.unwrap_or(0)).take(ROWS_IN_A_TABLE),
    );
    let chosen: Vec<_> = shown.filter(|one| one.machine.is_some()).collect();
    let content = html! {
        h1 { "Remove machines" }
        @if chosen.is_empty() {
            p.empty { "None of these machines has reports to remove. " a href=(FRONT_PAGE) { "Show the fleet" } }
        } @else {
            form.card.unknown method="post" action="remove" {
                p { "This deletes their reports for good. A machine that reports again comes back." }
                @if all > ROWS_IN_A_TABLE { p { "These are " (chosen.len()) " of " (all) "." } }
                div.choices {
                    @for one in &chosen {
                        label {
                            input type="checkbox" name="id" value=(one.key()) checked;
                            (badge(one.state)) b { (Reported(one.name())) }
                            @if one.name() != one.id() { code { (Reported(one.id())) } }
                            @if let Some(listed) = &one.listed { small { "stays expected, by line " (listed.line) " of the list" } }
                        }
                    }
                }
                p.names {
                    label { "Admin token " input type="password" name="token" required autocomplete="off"; }
                    button { "Remove" }
                    a.more href=(FRONT_PAGE) { "Cancel" }
                }
            }
        }
    };
    frame.around(
        "Remove machines",
        &Filter::default(),
        Refresh::Never,
        &content,
    )
}

/// `gone` were no longer there, as after a second click.
pub fn removed(machines: &[Assessment], gone: usize, frame: &Frame) -> String {
    let title = format!("Removed {}", counted(machines.len() + gone, "machine"));
    let content = html! {
        h1 { (title) }
        @for one in machines {
            @if let Some(listed) = &one.listed {
                p { (Reported(one.name())) " is still expected. If it is retired, delete line " (listed.line) " of the " code { "--expect" } " file." }
            }
        }
        p.empty { a href=(FRONT_PAGE) { "Show the fleet" } }
    };
    frame.around(&title, &Filter::default(), Refresh::Never, &content)
}
