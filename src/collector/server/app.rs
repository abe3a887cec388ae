//! The state behind the routes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex, RwLock};

use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use tokio::sync::Semaphore;

use super::access::Access;
use super::health::{Health, SHOWN_FOR};
use super::listener::Peer;
use super::programs::Programs;
use super::refusal::Refusal;
use super::throttle::Throttle;
use crate::fleet::{Assessment, Boot, Rules, cluster};
use crate::page::Problem;
use crate::report::Report;
use crate::store::{Heartbeats, History, SharedFleet, Stored, Writer};
use crate::text::counted;
use crate::time::{self, Millis, rounded};

/// What every request shares.
pub struct App {
    /// Dropped first, because only the last connection to close can fold the log into the database.
    pub history: Mutex<History>,
    pub writer: Writer,
    pub fleet: SharedFleet,
    pub rules: Rules,
    pub access: Access,
    pub health: Arc<Health>,
    pub counters: Counters,
    pub programs: Programs,
    pub throttle: Throttle,
    pub lanes: Lanes,
    pub max_machines: usize,
    /// Ends in `/`.
    pub public_url: Arc<RwLock<Option<String>>>,
}

/// What metrics keep from one scrape to the next.
#[derive(Default)]
pub struct Counters {
    pub stored: AtomicI64,
    pub repeats: AtomicI64,
    pub labels: Mutex<Labels>,
}

/// The first names seen keep their labels, so that series do not come and go.
#[derive(Default)]
pub struct Labels {
    pub pools: BTreeSet<String>,
    pub clusters: BTreeSet<String>,
    /// Each cluster with each of its pools.
    pub pairs: BTreeSet<(String, String)>,
}

/// Each serves one request at a time, so a crowd of one kind holds up neither another nor reports.
#[derive(Clone, Copy)]
pub enum Lane {
    Pages,
    Api,
    Metrics,
    OneMachine,
}

type Lanes = [Arc<Semaphore>; 4];

impl Lane {
    pub fn all() -> Lanes {
        std::array::from_fn(|_| Semaphore::new(1).into())
    }
}

/// A boot with its reports, newest first.
type Timeline = Vec<(Boot, Vec<(Report, Stored)>)>;

impl App {
    /// Runs `show` away from the thread that takes reports, unless its reader has left meanwhile.
    pub async fn view<T: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        peer: &Peer,
        show: impl FnOnce(&Self, Millis) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let lane = self.lanes[lane as usize].clone();
        let had_to_wait = lane.available_permits() == 0;
        let turn = lane.acquire_owned().await.expect("lanes are never closed");
        if had_to_wait && peer.has_hung_up() {
            return Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "the connection was closed while the request waited",
            ));
        }
        let app = self.clone();
        let shown = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            show(&app, time::now())
        });
        shown.await.expect("a panic ends the program")
    }

    /// In no order.
    pub fn assess(&self, now: Millis) -> Vec<Assessment> {
        let rules = self.rules(now);
        self.fleet.read().assess(&rules, now)
    }

    /// Worst first.
    pub fn find(&self, name: &str, now: Millis) -> Vec<Assessment> {
        let rules = self.rules(now);
        self.fleet.read().find(name, &rules, now)
    }

    fn rules(&self, now: Millis) -> Rules {
        let mut rules = self.rules.clone();
        if let Some(silence) = &mut rules.silence {
            silence.last_refusal = self.health.last_refusal(now);
        }
        rules
    }

    /// Newest first.
    pub fn timeline(&self, one: &Assessment, heartbeats: Heartbeats) -> anyhow::Result<Timeline> {
        let boots = one
            .machine
            .as_ref()
            .map(|machine| self.fleet.read().boots_beside(&machine.boot_id));
        let history = self.history.lock().expect("a panic ends the program");
        let with_reports = |boot| {
            history
                .of_boot(&boot, heartbeats)
                .map(|reports| (boot, reports))
        };
        boots.into_iter().flatten().map(with_reports).collect()
    }

    /// Gravest first.
    pub fn problems(&self, now: Millis) -> Vec<Problem> {
        let mut problems = self.health.problems(now);
        let (evicted, last) = self.writer.evictions();
        // The disk stays nearly full, though room is made only now and then.
        problems.extend(((now - last).abs() < 12 * SHOWN_FOR).then(|| Problem {
            reason: "evicted",
            about: String::new(),
            summary: "The database's disk is full",
            detail: format!(
                "{} had to make room for new ones",
                counted(evicted, "old report")
            ),
            hint: "Give the database more room, or shorten `--retention`.",
        }));
        let ages = self.cluster_ages(now).into_iter();
        let stale = ages.filter(|(_, age)| *age > cluster::STALE_AFTER);
        problems.extend(stale.map(|(name, age)| Problem {
            reason: "stale",
            summary: "A cluster's view is out of date",
            detail: format!(
                "That of {name} is {} old, so machines may have joined since",
                rounded(age)
            ),
            about: name,
            hint: "Check the way to its API, or what writes the file of `--cluster`.",
        }));
        problems
    }

    /// Of each cluster's view, by its name.
    pub fn cluster_ages(&self, now: Millis) -> BTreeMap<String, Millis> {
        let (fleet, mut ages) = (self.fleet.read(), BTreeMap::new());
        for (name, saved) in fleet.view_times() {
            let age = ages.entry(name.to_owned()).or_insert(0);
            *age = (now - saved).max(*age);
        }
        ages
    }

    /// The address by which people reach the page. It ends in `/`.
    pub fn page_url(&self, peer: &Peer, headers: &HeaderMap) -> String {
        let public = self
            .public_url
            .read()
            .expect("a panic ends the program")
            .clone();
        public.unwrap_or_else(|| {
            let host = headers.get(HOST);
            let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
            let scheme = if peer.uses_tls { "https" } else { "http" };
            format!(
                "{scheme}://{}/",
                host.as_ref().map_or("localhost", Authority::as_str)
            )
        })
    }
}
