//! What each path answers.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use http_body_util::BodyExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::app::App;
use super::listener::PATIENCE;
use super::metrics::Rejection;
use super::refusal::Refusal;
use crate::fleet::{Assessment, Row};
use crate::page::{self, Filter};
use crate::report::{self, Report};
use crate::store::{Heartbeats, Outcome};
use crate::time::rfc3339;

/// Should escaping ever fail, the browser still runs and loads nothing but our own files.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Shared = State<Arc<App>>;
type Answer = Result<Response, Refusal>;

pub fn router(app: Arc<App>) -> Router {
    let mut router = Router::new()
        .route("/", get(fleet_page))
        .route("/machine", get(machine_page))
        .route("/metrics", get(metrics))
        .route("/v1/machines", get(machines))
        .route("/v1/machines/{id}", get(machine))
        .route_layer(from_fn_with_state(app.clone(), for_readers))
        .route("/v1/machines/{id}", delete(forget))
        .route("/v1/reports", post(receive))
        // A boot image that was given the bare address cannot easily be corrected.
        .route("/", post(receive))
        .route("/healthz", get("ok\n"));
    for (path, kind, content) in page::ASSETS {
        router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
    }
    let elsewhere = "no such path: reports go to POST /v1/reports, and the page is at GET /";
    router
        .fallback(async move || Refusal::new(StatusCode::NOT_FOUND, elsewhere))
        .method_not_allowed_fallback(async move || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, elsewhere)
        })
        .with_state(app)
}

async fn for_readers(State(app): Shared, request: Request, next: Next) -> Answer {
    app.tokens.allow_read(request.headers())?;
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, next.run(request).await).into_response())
}

async fn receive(State(app): Shared, request: Request) -> Result<StatusCode, Refusal> {
    store(&app, request).await.map_err(|(rejection, refusal)| {
        app.metrics.reject(rejection);
        refusal
    })?;
    Ok(StatusCode::ACCEPTED)
}

async fn store(app: &App, request: Request) -> Result<(), (Rejection, Refusal)> {
    let (head, body) = request.into_parts();
    // Read first: closing with the body unread would reset the connection and lose the answer.
    let json = read_body(body).await;
    app.tokens
        .allow_write(&head.headers)
        .map_err(|refusal| (Rejection::Token, refusal))?;
    let json = json.map_err(|refusal| (Rejection::Invalid, refusal))?;
    let report = Report::parse(&json).map_err(|error| (Rejection::Invalid, not_a_report(error)))?;
    match app.writer.store(report, json).await {
        Outcome::Stored => app.metrics.count_stored(),
        Outcome::Repeat => app.metrics.count_repeat(),
        Outcome::TooManyMachines => {
            let why = format!(
                "the limit of {} machines is reached (--max-machines)",
                app.max_machines
            );
            return Err((Rejection::Machines, Refusal::for_now(why)));
        }
        Outcome::Busy => {
            return Err((
                Rejection::Busy,
                Refusal::for_now("too many reports wait for the disk"),
            ));
        }
        Outcome::Failed(error) => {
            return Err((
                Rejection::Storage,
                anyhow::anyhow!("cannot store the report: {error}").into(),
            ));
        }
    }
    Ok(())
}

fn not_a_report(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("not a report: {why}"))
}

/// What is past the limit is read and dropped, so that the sender gets to hear why.
async fn read_body(mut body: Body) -> Result<String, Refusal> {
    let mut bytes = Vec::new();
    let read = timeout(PATIENCE, async {
        while let Some(frame) = body.frame().await {
            if let Some(data) = frame?.data_ref().filter(|_| bytes.len() <= report::LARGEST) {
                bytes.extend_from_slice(data);
            }
        }
        Ok::<_, axum::Error>(())
    });
    let read = read.await;
    if bytes.len() > report::LARGEST {
        let why = format!("a report may have at most {} bytes", report::LARGEST);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
        .map_err(not_a_report)?;
    String::from_utf8(bytes).map_err(not_a_report)
}

async fn forget(
    State(app): Shared,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    app.tokens.allow_admin(&headers)?;
    let was_known = app.writer.forget(id).await?;
    was_known
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(Refusal::no_such_machine)
}

async fn machines(State(app): Shared, Query(filter): Query<Filter>) -> Answer {
    filter
        .check()
        .map_err(|why| Refusal::new(StatusCode::BAD_REQUEST, why))?;
    app.view(move |_, all, now| {
        let rows: Vec<_> = filter.apply(all).map(|one| Row::new(one, now)).collect();
        Ok(Json(rows).into_response())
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

async fn machine(State(app): Shared, Path(id): Path<String>) -> Answer {
    app.view(move |app, all, now| {
        let one = find(all, &id).ok_or_else(Refusal::no_such_machine)?;
        let stored = app
            .timeline(one, Heartbeats::All)?
            .into_iter()
            .flat_map(|(_, stored)| stored);
        let reports = stored.rev().filter_map(|stored| {
            let report = RawValue::from_string(stored.json).ok()?;
            Some(TimedReport {
                received: rfc3339(stored.received),
                report,
            })
        });
        let row = Row::new(one, now);
        Ok(Json(MachineWithReports {
            row,
            reports: reports.collect(),
        })
        .into_response())
    })
    .await
}

fn find<'s, 'a>(all: &'s [Assessment<'a>], id: &str) -> Option<&'s Assessment<'a>> {
    all.iter().find(|one| one.id == id)
}

async fn metrics(State(app): Shared) -> Answer {
    let text = app
        .view(|app, all, now| Ok(app.metrics.render(all, app.max_machines, now)))
        .await?;
    Ok((
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
        .into_response())
}

async fn fleet_page(State(app): Shared, Query(filter): Query<Filter>) -> Answer {
    app.view(move |_, all, now| Ok(Html(page::fleet(all, &filter, now)).into_response()))
        .await
}

#[derive(Deserialize)]
struct Wanted {
    id: String,
}

async fn machine_page(State(app): Shared, Query(Wanted { id }): Query<Wanted>) -> Answer {
    app.view(move |app, all, now| {
        let Some(one) = find(all, &id) else {
            return Ok(
                (StatusCode::NOT_FOUND, Html(page::no_such_machine(&id, now))).into_response(),
            );
        };
        let timeline = app.timeline(one, Heartbeats::Last)?;
        Ok(Html(page::machine(one, &timeline, now)).into_response())
    })
    .await
}
