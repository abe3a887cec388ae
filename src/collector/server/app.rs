//! The state behind the routes.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;

use super::access::Tokens;
use super::metrics::Metrics;
use super::refusal::Refusal;
use crate::fleet::{Assessment, Boot, Lists, Rules};
use crate::store::{Heartbeats, History, Stored, Writer};
use crate::time::{self, Millis};

/// What every request shares.
pub struct App {
    /// Dropped first, because only the last connection to close can fold the log into the database.
    pub history: Mutex<History>,
    pub writer: Writer,
    pub lists: watch::Receiver<Arc<Lists>>,
    pub rules: Rules,
    pub tokens: Tokens,
    pub metrics: Arc<Metrics>,
    pub max_machines: usize,
}

impl App {
    /// Assesses the fleet as it is now, away from the thread that takes reports.
    pub async fn view<T: Send + 'static>(
        self: Arc<Self>,
        show: impl FnOnce(&Self, &[Assessment], Millis) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let shown = tokio::task::spawn_blocking(move || {
            let (fleet, lists, now) = (
                self.writer.fleet(),
                self.lists.borrow().clone(),
                time::now(),
            );
            show(&self, &fleet.assess(&lists, &self.rules, now), now)
        });
        shown.await.map_err(anyhow::Error::from)?
    }

    /// The machine's boots with their reports, all newest first.
    pub fn timeline<'a>(
        &self,
        one: &Assessment<'a>,
        heartbeats: Heartbeats,
    ) -> anyhow::Result<Vec<(&'a Boot, Vec<Stored>)>> {
        let history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        let boots = one.machine.into_iter().flat_map(|machine| machine.boots());
        boots
            .map(|boot| Ok((boot, history.of_boot(boot.id(), heartbeats)?)))
            .collect()
    }
}
