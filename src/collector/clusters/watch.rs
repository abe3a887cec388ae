//! Keeps one cluster's snapshot current: lists its objects, follows their changes, and starts over
//! with fresh credentials whenever that fails.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::mem::take;
use std::pin::pin;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use kube::core::WatchEvent;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, Listed, Login, Reading, WATCH_LENGTH};
use super::objects::MACHINE;
use super::packed::Packed;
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
/// A slow cluster keeps the others from being listed for no longer than this.
const LONGEST_TURN: Duration = Duration::from_secs(5);
/// How far back the MCS's logs are read: at least, and at most.
const LOG_SPAN: (Millis, Millis) = (10 * MINUTE, 6 * HOUR);

pub enum Event<'a> {
    Snapshot(&'a Snapshot),
    /// What keeps the view from being whole or current, if anything does.
    Trouble(Option<String>),
    PublicUrl(String),
}

/// `route` names the Route whose address is wanted. All watchers share `turns`.
pub async fn run(
    login: Login,
    route: Option<String>,
    turns: &Mutex<()>,
    tell: impl Fn(Event<'_>),
) -> Infallible {
    loop {
        if let Err(error) = session(&login, route.as_deref(), turns, &tell).await {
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
    turns: &Mutex<()>,
    tell: &impl Fn(Event<'_>),
) -> anyhow::Result<()> {
    let Reading {
        mut snapshot,
        lists,
        missing_rights,
    } = read(login, turns).await?;
    let mut oldest = oldest_awaited(&snapshot);
    let mut objects = Packed::default();
    objects.add(take(&mut snapshot.objects).into_values().map(|it| *it));
    // The connection that read the lists would keep its large buffers.
    let api = login.connect().await?;
    if let Some(name) = route
        && let Some(url) = api.route(name).await?
    {
        tell(Event::PublicUrl(url));
    }
    let has_changed = Cell::new(true);
    let objects = RefCell::new(objects);
    let tell_view = |without_objects: &Snapshot| {
        let mut whole = without_objects.clone();
        whole.add(objects.borrow().unpack());
        tell(Event::Snapshot(&whole));
        oldest_awaited(&whole)
    };
    let follow_all = try_join_all(
        lists
            .into_iter()
            .map(|list| follow(&api, list, &objects, &has_changed)),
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
                let (mut logs, since) = (Snapshot::default(), logs_wanted_since(oldest));
                missing = missing_rights.clone();
                missing.extend(api.read_requests(&mut logs, Some(since)).await?);
                (snapshot.requests, snapshot.servers) = (logs.requests, logs.servers);
                (refreshed, _) = (Some(Instant::now()), has_changed.replace(true));
            }
            // A watch that may not begin fails before the first view is told as current.
            sleep(TICK).await;
            if has_changed.take() {
                snapshot.saved = Some(time::now());
                oldest = tell_view(&snapshot);
                tell(Event::Trouble(describe_missing(&missing)));
            }
        }
        anyhow::Ok(())
    };
    tokio::select! {
        Err(error) = follow_all => {
            // An account that may only list still gets a view from each new session.
            if has_changed.get() {
                tell_view(&snapshot);
            }
            Err(error)
        }
        ended = publish => ended,
    }
}

/// Lists take megabytes until they are packed, so clusters take turns.
async fn read(login: &Login, turns: &Mutex<()>) -> anyhow::Result<Reading> {
    let api = login.connect().await?;
    // This comes first, so that a cluster which cannot be reached takes no turn.
    let infrastructure = api.infrastructure().await?;
    let (turn, mut listing) = (turns.lock().await, pin!(api.read(login.name())));
    let in_time = timeout(LONGEST_TURN, &mut listing).await;
    drop(turn);
    let mut reading = match in_time {
        Ok(reading) => reading?,
        Err(_) => listing.await?,
    };
    reading.snapshot.add(infrastructure);
    Ok(reading)
}

/// When the oldest Machine that still has no node was made.
fn oldest_awaited(snapshot: &Snapshot) -> Option<Millis> {
    let machines = snapshot.objects.values().filter(|it| it.kind == MACHINE);
    let awaited = machines.filter(|it| it.status.node_ref.is_none());
    awaited.map(|it| it.created()).min()
}

fn logs_wanted_since(oldest_awaited: Option<Millis>) -> Millis {
    let now = time::now();
    (oldest_awaited.unwrap_or(now)).clamp(now - LOG_SPAN.1, now - LOG_SPAN.0)
}

async fn follow(
    api: &Api,
    mut list: Listed,
    objects: &RefCell<Packed>,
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
                list.version = take(&mut object.metadata.resource_version);
                let is_news = match is_gone {
                    true => objects.borrow_mut().remove(&object),
                    false => objects.borrow_mut().add([object]),
                };
                has_changed.set(has_changed.get() || is_news);
            }
            Ok(())
        };
        let ended = timeout(WATCH_LENGTH + REFRESH, one_watch).await;
        ended.map_err(|_| anyhow!("its API has stopped answering"))??;
        sleep(TICK / 10).await;
    }
}
