//! The routes for programs.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::app::{App, Lane};
use super::health::Rejection;
use super::listener::Peer;
use super::refusal::Refusal;
use crate::fleet::{Assessment, Row};
use crate::page::Filter;
use crate::store::Heartbeats;
use crate::time::{self, rfc3339};

type Shared = State<Arc<App>>;
type Answer = Result<Response, Refusal>;
type Name = Result<Path<String>, PathRejection>;

fn bad_request(why: impl ToString) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, why.to_string())
}

pub async fn machines(
    State(app): Shared,
    Extension(peer): Extension<Peer>,
    RawQuery(query): RawQuery,
) -> Answer {
    let filter = Filter::parse(query.as_deref()).map_err(bad_request)?;
    app.view(Lane::Api, &peer, move |app, now| {
        let all = app.assess(now);
        let mut found: Vec<_> = filter.apply(&all).collect();
        found.sort_by(|one, other| one.worst_first(other));
        found.sort_by_cached_key(|one| !filter.is_exactly(one));
        let mut json = Vec::new();
        let rows = Row::of_each(&found, &all, |_| now);
        serde_json::Serializer::new(&mut json)
            .collect_seq(rows)
            .map_err(anyhow::Error::from)?;
        Ok(([(CONTENT_TYPE, "application/json")], json).into_response())
    })
    .await
}

#[derive(Serialize)]
struct MachineWithReports {
    #[serde(flatten)]
    row: Row,
    reports: Vec<TimedReport>,
}

#[derive(Serialize)]
struct TimedReport {
    received: String,
    report: Box<RawValue>,
}

pub async fn machine(State(app): Shared, Extension(peer): Extension<Peer>, name: Name) -> Answer {
    let Path(name) = name.map_err(bad_request)?;
    app.view(Lane::OneMachine, &peer, move |app, now| {
        let found = app.find(&name, now);
        let worst = found.first().ok_or_else(Refusal::no_such_machine)?;
        let boots = app.timeline(worst, Heartbeats::All)?.into_iter();
        let reports = boots
            .flat_map(|(_, reports)| reports)
            .rev()
            .filter_map(|(_, stored)| {
                Some(TimedReport {
                    received: rfc3339(stored.received),
                    report: RawValue::from_string(stored.json).ok()?,
                })
            });
        let (row, reports) = (Row::new(worst, now), reports.collect());
        Ok(Json(MachineWithReports { row, reports }).into_response())
    })
    .await
}

pub async fn forget(
    State(app): Shared,
    name: Name,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    app.access.allow_admin(&headers)?;
    let Path(name) = name.map_err(bad_request)?;
    let one = only_machine(&app, &name)?;
    remove(&app, &one).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The one machine of this name, if it has reports to delete.
pub fn only_machine(app: &App, name: &str) -> Result<Assessment, Refusal> {
    let mut found = app.find(name, time::now());
    if found.len() > 1 {
        let keys: Vec<_> = found
            .iter()
            .take(8)
            .map(|one| format!("{} ({})", one.key(), one.name()))
            .collect();
        let why = format!(
            "{} machines go by this name; give one's key, such as {}",
            found.len(),
            keys.join(" or ")
        );
        return Err(Refusal::new(StatusCode::CONFLICT, why));
    }
    let one = found.pop().ok_or_else(Refusal::no_such_machine)?;
    match (&one.machine, &one.listed) {
        (None, Some(listed)) => {
            let why = format!(
                "no machine of this name has reports; to stop expecting it, delete line {} of the --expect file",
                listed.line
            );
            Err(Refusal::new(StatusCode::NOT_FOUND, why))
        }
        (None, None) => Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "no machine of this name has reports; it shows for as long as the cluster has it",
        )),
        _ => Ok(one),
    }
}

pub async fn remove(app: &App, one: &Assessment) -> Result<(), Refusal> {
    if let Some(machine) = &one.machine {
        app.writer.forget(&machine.boot_id).await?;
        app.health.clear(Rejection::Machines);
    }
    Ok(())
}

pub async fn problems(State(app): Shared) -> Response {
    Json(app.problems(time::now())).into_response()
}

/// It needs no token, so it names no machine, and fails only for what the collector itself lacks.
pub async fn health(State(app): Shared) -> Result<&'static str, Refusal> {
    let own = [Rejection::Storage, Rejection::Machines].map(|rejection| rejection.words()[0]);
    match app
        .problems(time::now())
        .iter()
        .find(|problem| own.contains(&problem.reason))
    {
        Some(problem) => Err(anyhow::anyhow!("{}. {}", problem.summary, problem.hint).into()),
        None => Ok("ok\n"),
    }
}

pub async fn metrics(
    State(app): Shared,
    Extension(peer): Extension<Peer>,
    headers: HeaderMap,
) -> Answer {
    let page = app.page_url(&peer, &headers);
    let render =
        move |app: &App, now| Ok(super::metrics::render(app, &app.assess(now), &page, now));
    let text = app.view(Lane::Metrics, &peer, render).await?;
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}

/// It needs no token: the programs are public, and a loader checks no certificate for them.
pub async fn program(State(app): Shared, RawQuery(query): RawQuery) -> Result<Vec<u8>, Refusal> {
    let digest = query
        .as_deref()
        .and_then(|query| query.strip_prefix("sha256="))
        .unwrap_or("")
        .to_owned();
    let read = tokio::task::spawn_blocking(move || app.programs.read(&digest));
    let why = "no release with the program of that sha256 has run on this database";
    read.await
        .ok()
        .flatten()
        .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, why))
}
