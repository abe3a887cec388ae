//! The HTML pages. `maud` escapes every value, and links are relative, so that a reverse proxy
//! may serve the collector under any path.

mod filter;
mod fleet;
mod machine;

use maud::{DOCTYPE, Markup, Render, html};
use serde_json::Value;

pub use self::filter::Filter;
pub use self::fleet::fleet;
pub use self::machine::{machine, no_such_machine};
use crate::fleet::State;
use crate::text::{escape_controls, plain};
use crate::time::{Millis, rfc3339, rounded};

/// Path, media type and content.
pub const ASSETS: [(&str, &str, &str); 3] = [
    ("/page.css", "text/css", include_str!("page.css")),
    ("/page.js", "text/javascript", include_str!("page.js")),
    ("/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// Text that a machine sent.
struct Reported<'a>(&'a str);

impl Render for Reported<'_> {
    fn render_to(&self, buffer: &mut String) {
        escape_controls(self.0).as_ref().render_to(buffer);
    }
}

fn layout(title: &str, search: &str, content: &Markup, now: Millis) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (Reported(title)) " · ignfetch" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script src="page.js" defer {}
                noscript { meta http-equiv="refresh" content="15"; }
            }
            body {
                header {
                    a.brand href="./" { img src="icon.svg" alt=""; "ignfetch" }
                    form action="./" role="search" {
                        input type="search" name="q" value=(search) aria-label="Find a machine"
                            placeholder="Find a name, MAC, address or code";
                    }
                    span #updated { "Updated " (clock_time(now)) " UTC" }
                }
                p #stale role="alert" hidden { "The collector does not answer. This page is out of date." }
                main { (content) }
            }
        }
    };
    page.into_string()
}

fn machine_link(id: &str) -> String {
    format!(
        "machine?{}",
        serde_urlencoded::to_string([("id", id)]).unwrap_or_default()
    )
}

fn badge(state: State) -> Markup {
    html! { span.badge.(state.name()) { (state.name()) } }
}

fn clock_time(at: Millis) -> Markup {
    let stamp = rfc3339(at);
    html! { time datetime=(stamp) title=(stamp) { (stamp[11..19]) } }
}

fn time_since(at: Millis, now: Millis) -> Markup {
    let stamp = rfc3339(at);
    html! { time datetime=(stamp) title={ "since " (stamp) } { (rounded(now - at)) } }
}

fn facts<'a>(facts: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Markup {
    html! {
        @for (key, value) in facts {
            (fact(key, &plain(value)))
        }
    }
}

fn fact(key: &str, value: &str) -> Markup {
    html! { div { dt { (Reported(key)) } dd { (Reported(value)) } } }
}

/// Advice marks commands with backticks.
fn next_step(advice: Option<&str>) -> Markup {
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
