//! The HTTP server: connections, tokens, routes and metrics.

mod access;
mod app;
mod listener;
mod metrics;
mod refusal;
mod routes;

pub use access::TokenFiles;
pub use app::App;
pub use listener::Listener;
pub use metrics::Metrics;
pub use routes::router;

pub const ALERT_RULES: &str = include_str!("alerts.yml");
