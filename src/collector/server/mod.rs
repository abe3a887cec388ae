//! The HTTP server: connections, tokens, routes and metrics.
//!
//! | Module | Job |
//! |---|---|
//! | `refusal`, `health`, `throttle` | Answers that refuse; what has been refused lately; each machine's rate |
//! | `access`, `listener`, `programs` | Tokens; connections; the boot programs that loaders download |
//! | `app` | The state behind the routes |
//! | `intake`, `metrics` | Taking reports; Prometheus's format |
//! | `api` | The routes for programs |
//! | `pages` | The routes for people |
//! | `routes` | Which path leads where |

mod access;
mod api;
mod app;
mod health;
mod intake;
mod listener;
mod metrics;
mod pages;
mod programs;
mod refusal;
mod routes;
mod throttle;

pub use access::{Access, TokenFiles};
pub use app::{App, Counters, Lane};
pub use health::Health;
pub use listener::Listener;
pub use programs::Programs;
pub use routes::router;
pub use throttle::Throttle;

pub const ALERT_RULES: &str = include_str!("alerts.yml");
