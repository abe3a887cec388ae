//! The HTTP server: connections, tokens, routes and metrics.

mod access;
mod api;
mod app;
mod health;
mod intake;
mod listener;
mod metrics;
mod pages;
mod refusal;
mod routes;
mod throttle;

pub use access::TokenFiles;
pub use app::{App, Lane};
pub use health::Health;
pub use listener::Listener;
pub use metrics::Metrics;
pub use routes::router;
pub use throttle::Throttle;

pub const ALERT_RULES: &str = include_str!("alerts.yml");
