//! `POST /v1/reports`.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::Extension;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use super::access::refuse_browsers;
use super::app::App;
use super::health::Rejection;
use super::listener::{Peer, READ_TIMEOUT};
use super::refusal::Refusal;
use crate::report::{self, Report};
use crate::store::Outcome;

pub async fn receive(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> Result<StatusCode, Refusal> {
    store(&app, request).await.map_err(|(rejection, refusal)| {
        app.health.reject(
            rejection,
            format!("{} was told: {}", peer.address, refusal.1),
        );
        refusal
    })?;
    Ok(StatusCode::ACCEPTED)
}

async fn store(app: &App, request: Request) -> Result<(), (Rejection, Refusal)> {
    let (head, body) = request.into_parts();
    // Read first: closing with the body unread would reset the connection and lose the answer.
    let json = read_body(body).await;
    refuse_browsers(&head.headers).map_err(|refusal| (Rejection::Invalid, refusal))?;
    app.access
        .allow_write(&head.headers)
        .map_err(|refusal| (Rejection::Token, refusal))?;
    let json = json.map_err(|refusal| (Rejection::Invalid, refusal))?;
    let report = Report::parse(&json).and_then(|report| report.check_limits().map(|()| report));
    let report = report.map_err(|error| (Rejection::Invalid, not_a_report(error)))?;
    let Some(delay) = app.throttle.delay_for(&report.machine, Instant::now()) else {
        let (id, limit) = (&report.machine.id, app.throttle.per_minute);
        let why = format!(
            "{id} keeps sending far more than {limit} reports a minute (--max-reports-per-minute)"
        );
        return Err((Rejection::Rate, Refusal::for_now(why)));
    };
    match app.writer.store(report, json).await {
        Outcome::Stored => {
            app.health.clear(Rejection::Storage);
            app.counters.stored.fetch_add(1, Relaxed);
        }
        Outcome::Repeat => _ = app.counters.repeats.fetch_add(1, Relaxed),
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
    // Only the answer waits, so the report shows at once and outlives a sender that gives up.
    if !delay.is_zero() {
        sleep(delay).await;
    }
    Ok(())
}

fn not_a_report(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("not a report: {why}"))
}

async fn read_body(mut body: Body) -> Result<String, Refusal> {
    let mut bytes = Vec::new();
    let fits = timeout(READ_TIMEOUT, async {
        while body.size_hint().lower().saturating_add(bytes.len() as u64) <= report::LARGEST as u64
        {
            match body.frame().await {
                Some(frame) => bytes.extend(frame?.data_ref().into_iter().flatten()),
                None => return Ok(true),
            }
        }
        Ok::<_, axum::Error>(false)
    });
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
    if !fits.await.map_err(too_slow)?.map_err(not_a_report)? {
        // The answer leaves at once. The rest is read and dropped, so that the sender gets to hear it.
        tokio::spawn(timeout(READ_TIMEOUT, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
        let why = format!("a report may have at most {} bytes", report::LARGEST);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
    }
    String::from_utf8(bytes).map_err(not_a_report)
}
