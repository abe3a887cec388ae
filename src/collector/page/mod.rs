//! The HTML pages. `maud` escapes every value, and links are relative, so that a reverse proxy
//! may serve the collector under any path.

mod card;
mod filter;
mod fleet;
mod machine;
mod parts;
mod remove;
mod rollout;

use maud::{DOCTYPE, Markup, html};
use serde::Serialize;

pub use self::filter::Filter;
pub use self::fleet::{Sink, fleet};
pub use self::machine::{machine, namesakes};
use self::parts::{Reported, clock_time, element_id, next_step};
pub use self::remove::{ask_to_remove, removed};
pub use self::rollout::rollout;
use crate::text::capitalised;
use crate::time::Millis;

/// Path, media type and content.
pub const ASSETS: [(&str, &str, &str); 4] = [
    ("/page.css", "text/css", include_str!("assets/page.css")),
    (
        "/page.js",
        "text/javascript",
        include_str!("assets/page.js"),
    ),
    (
        "/idiomorph.js",
        "text/javascript",
        include_str!("assets/idiomorph/idiomorph.min.js"),
    ),
    (
        "/icon.svg",
        "image/svg+xml",
        include_str!("assets/icon.svg"),
    ),
];

const FRONT_PAGE: &str = "./";

/// What every page shows around its own content.
pub struct Frame {
    pub now: Millis,
    pub problems: Vec<Problem>,
    pub can_remove: bool,
}

/// Something that is wrong with the collector itself.
#[derive(Serialize)]
pub struct Problem {
    pub reason: &'static str,
    /// The file or cluster, where there can be several.
    pub about: String,
    pub summary: &'static str,
    pub detail: String,
    pub hint: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Refresh {
    Always,
    /// For a form, and for the answer to one.
    Never,
}

impl Frame {
    fn around(&self, title: &str, filter: &Filter, refresh: Refresh, content: &Markup) -> String {
        let kept = [
            ("state", &filter.state),
            ("code", &filter.code),
            ("pool", &filter.pool),
            ("cluster", &filter.cluster),
            ("cause", &filter.cause),
        ];
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (Reported(title)) " · ignfetch" }
                    link rel="icon" href="icon.svg";
                    link rel="stylesheet" href="page.css";
                    @if refresh == Refresh::Always {
                        script src="idiomorph.js" defer {}
                        script src="page.js" defer {}
                        noscript { meta http-equiv="refresh" content="15"; }
                    }
                }
                body {
                    header {
                        a.brand href=(FRONT_PAGE) { img src="icon.svg" alt=""; "ignfetch" }
                        a.tab href=(Filter::default().link("rollout", |to| (to.pool, to.cluster) = (filter.pool.clone(), filter.cluster.clone()))) { "Rollout" }
                        form action=(FRONT_PAGE) role="search" {
                            input type="search" name="q" value=[&filter.q] aria-label="Find a machine"
                                placeholder="Find a name, MAC, address, switch or code";
                            @for (name, value) in kept {
                                @if let Some(value) = value { input type="hidden" name=(name) value=(value); }
                            }
                        }
                        span #updated { "Updated " (clock_time(self.now)) " UTC" }
                    }
                    p #stale role="alert" hidden {}
                    main {
                        @for problem in &self.problems {
                            section.notice.stuck id=(element_id((problem.reason, &problem.about))) {
                                p { b { (problem.summary) ". " } (Reported(&problem.detail)) "." }
                                (next_step(Some(problem.hint)))
                            }
                        }
                        (content)
                    }
                }
            }
        };
        page.into_string()
    }
}

/// `why` is worded as the API words it.
pub fn refusal(why: &str, frame: &Frame) -> String {
    let sentence = capitalised(why);
    let title = "That did not work";
    let content = html! {
        h1 { (title) }
        p.empty { (Reported(&sentence)) ". " a href=(FRONT_PAGE) { "Show the fleet" } }
    };
    frame.around(title, &Filter::default(), Refresh::Never, &content)
}

/// For a request that may have no token, at any `path`.
pub fn bare_refusal(why: &str, path: &str) -> String {
    let root = format!(
        "{FRONT_PAGE}{}",
        "../".repeat(path.matches('/').count().saturating_sub(1))
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "That did not work · ignfetch" }
                link rel="icon" href={ (root) "icon.svg" };
                link rel="stylesheet" href={ (root) "page.css" };
            }
            body { main {
                h1 { "That did not work" }
                p.empty { (Reported(&capitalised(why))) ". " a href=(root) { "Show the fleet" } }
            } }
        }
    };
    page.into_string()
}
