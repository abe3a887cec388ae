//! Keeps one cluster's snapshot current: lists its objects, follows their changes, and starts over
//! with fresh credentials whenever that fails.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use kube::core::WatchEvent;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, Listed, Login, Reading, WATCH_LENGTH};
use super::objects::MACHINE;
use super::snapshot::Snapshot;
use crate::time::{self, HOUR, MINUTE, Millis};

const RETRY_PAUSE: Duration = Duration::from_secs(3);
/// Changes are gathered for this long.
const TICK: Duration = Duration::from_secs(1);
/// How often a view is told anew though nothing has changed, and the MCS's logs are read.
const REFRESH: Duration = Duration::from_secs(30);
/// After this the cluster is listed again, which finds a kind or a right that it has gained.
const SESSION: Duration = Duration::from_secs(30 * 60);
const SESSION_WITHOUT_A_RIGHT: Duration = Duration::from_secs(60);
/// How far back the MCS's logs are read: at least, and at most.
const LOG_SPAN: (Millis, Millis) = (10 * MINUTE, 6 * HOUR);

pub enum Event<'a> {
    Snapshot(&'a Snapshot),
    /// What keeps the view from being whole or current, if anything does.
    Trouble(Option<String>),
    PublicUrl(String),
}

/// `route` names the Route whose address is wanted.
pub async fn run(login: Login, route: Option<String>, tell: impl Fn(Event<'_>)) -> Infallible {
    loop {
        if let Err(error) = session(&login, route.as_deref(), &tell).await {
            tell(Event::Trouble(Some(format!("{error:#}"))));
            sleep(RETRY_PAUSE).await;
        }
    }
}

pub fn describe_missing(rights: &[String]) -> Option<String> {
    (!rights.is_empty()).then(|| format!("its account may not {}", rights.join(", or ")))
}

async fn session(
    login: &Login,
    route: Option<&str>,
    tell: &impl Fn(Event<'_>),
) -> anyhow::Result<()> {
    let api = login.connect().await?;
    let Reading {
        mut snapshot,
        lists,
        missing_rights,
    } = api.read(login.name()).await?;
    snapshot.add(api.infrastructure().await?);
    if let Some(name) = route
        && let Some(url) = api.route(name).await?
    {
        tell(Event::PublicUrl(url));
    }
    let has_changed = Cell::new(true);
    let snapshot = RefCell::new(snapshot);
    let follow_all = try_join_all(
        lists
            .into_iter()
            .map(|list| follow(&api, list, &snapshot, &has_changed)),
    );
    let publish = async {
        let (began, mut refreshed) = (Instant::now(), None::<Instant>);
        let mut missing = missing_rights.clone();
        while began.elapsed()
            < if missing.is_empty() {
                SESSION
            } else {
                SESSION_WITHOUT_A_RIGHT
            }
        {
            if refreshed.is_none_or(|at| at.elapsed() >= REFRESH) {
                let (mut logs, since) =
                    (Snapshot::default(), logs_wanted_since(&snapshot.borrow()));
                missing = missing_rights.clone();
                missing.extend(api.read_requests(&mut logs, Some(since)).await?);
                let mut snapshot = snapshot.borrow_mut();
                (snapshot.requests, snapshot.servers) = (logs.requests, logs.servers);
                (refreshed, _) = (Some(Instant::now()), has_changed.replace(true));
            }
            // A watch that may not begin fails before the first view is told as current.
            sleep(TICK).await;
            if has_changed.take() {
                snapshot.borrow_mut().saved = Some(time::now());
                tell(Event::Snapshot(&snapshot.borrow()));
                tell(Event::Trouble(describe_missing(&missing)));
            }
        }
        anyhow::Ok(())
    };
    tokio::select! {
        Err(error) = follow_all => {
            // An account that may only list still gets a view from each new session.
            if has_changed.get() {
                tell(Event::Snapshot(&snapshot.borrow()));
            }
            Err(error)
        }
        ended = publish => ended,
    }
}

/// Since the oldest Machine that still has no node was made.
fn logs_wanted_since(snapshot: &Snapshot) -> Millis {
    let machines = snapshot.objects.values().filter(|it| it.kind == MACHINE);
    let oldest = machines
        .filter(|it| it.status.node_ref.is_none())
        .map(|it| it.created())
        .min();
    let now = time::now();
    oldest
        .unwrap_or(now)
        .clamp(now - LOG_SPAN.1, now - LOG_SPAN.0)
}

async fn follow(
    api: &Api,
    mut list: Listed,
    snapshot: &RefCell<Snapshot>,
    has_changed: &Cell<bool>,
) -> anyhow::Result<Infallible> {
    loop {
        let one_watch = async {
            let resource = list.path.rsplit('/').next().unwrap_or_default().to_owned();
            let mut events = pin!(api.watch(&list).await.map_err(|error| match error {
                kube::Error::Api(status) if status.code == 403 =>
                    anyhow!("its account may not watch {resource}"),
                error => api.failure(&error),
            })?);
            while let Some(event) = events.next().await {
                let (mut object, is_gone) = match event.map_err(|error| api.failure(&error))? {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                    WatchEvent::Deleted(object) => (object, true),
                    WatchEvent::Bookmark(mark) => {
                        list.version = mark.metadata.resource_version;
                        continue;
                    }
                    WatchEvent::Error(status) => {
                        bail!("a watch was ended with {} {}", status.code, status.reason)
                    }
                };
                // A node's heartbeat changes nothing else that is read.
                list.version = std::mem::take(&mut object.metadata.resource_version);
                let objects = &mut snapshot.borrow_mut().objects;
                if is_gone {
                    objects.remove(&object.key());
                } else if objects.insert(object.key(), object.clone().into()) == Some(object.into())
                {
                    continue;
                }
                has_changed.set(true);
            }
            Ok(())
        };
        let ended = timeout(WATCH_LENGTH + REFRESH, one_watch).await;
        ended.map_err(|_| anyhow!("its API has stopped answering"))??;
        sleep(TICK / 10).await;
    }
}
