//! The routes for people. They answer with a page even when they refuse.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequest, RawQuery, Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use tokio::time::timeout;

use super::api;
use super::app::{App, Lane};
use super::listener::{Peer, READ_TIMEOUT};
use super::refusal::Refusal;
use crate::page::{self, Filter, Frame, Sink};
use crate::store::Heartbeats;
use crate::time::{self, Millis};

type Shared = State<Arc<App>>;

fn frame(app: &App, now: Millis) -> Frame {
    Frame {
        now,
        problems: app.problems(now),
        can_remove: app.access.allow_deleting().is_ok(),
    }
}

fn answer(app: &App, page: Result<String, Refusal>) -> Response {
    match page {
        Ok(page) => Html(page).into_response(),
        Err(Refusal(status, why)) => {
            (status, Html(page::refusal(&why, &frame(app, time::now())))).into_response()
        }
    }
}

/// A person gets a page and a program gets JSON. This page tells nothing, since its reader may have no token.
pub fn refuse(refusal: Refusal, headers: &HeaderMap, path: &str) -> Response {
    let accepted = headers.get(ACCEPT).and_then(|it| it.to_str().ok());
    let page = page::bare_refusal(&refusal.1, path);
    let mut response = refusal.into_response();
    if accepted.is_some_and(|it| it.contains("text/html")) {
        let (head, _) = response.into_parts();
        response = (head.status, head.headers, Html(page)).into_response();
        response.headers_mut().insert(
            CONTENT_TYPE,
            HeaderValue::from_static("text/html; charset=utf-8"),
        );
    }
    response
}

fn bad_request(why: impl ToString) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, why.to_string())
}

async fn show(
    (State(app), Extension(peer), RawQuery(query)): (Shared, Extension<Peer>, RawQuery),
    lane: Lane,
    draw: impl FnOnce(&App, &Filter, &Frame) -> Result<String, Refusal> + Send + 'static,
) -> Response {
    let page = app.view(lane, &peer, move |app, now| {
        let filter = Filter::parse(query.as_deref()).map_err(bad_request)?;
        draw(app, &filter, &frame(app, now))
    });
    let page = page.await;
    answer(&app, page)
}

pub async fn fleet(request: (Shared, Extension<Peer>, RawQuery), headers: HeaderMap) -> Response {
    let (app, peer, _) = &request;
    let sink = Sink {
        url: app.page_url(peer, &headers) + "v1/reports",
        needs_token: app.access.needs_write_token(),
    };
    show(request, Lane::Pages, move |app, filter, frame| {
        Ok(page::fleet(&app.assess(frame.now), filter, &sink, frame))
    })
    .await
}

pub async fn rollout(request: (Shared, Extension<Peer>, RawQuery)) -> Response {
    show(request, Lane::Pages, |app, filter, frame| {
        Ok(page::rollout(&app.assess(frame.now), filter, frame))
    })
    .await
}

pub async fn machine(request: (Shared, Extension<Peer>, RawQuery)) -> Response {
    show(request, Lane::OneMachine, |app, filter, frame| {
        let name = filter
            .id
            .as_deref()
            .ok_or_else(|| bad_request("the address names no machine"))?;
        match &app.find(name, frame.now)[..] {
            [] => Err(Refusal::new(
                StatusCode::NOT_FOUND,
                format!("no report from {name} is stored"),
            )),
            [one] => {
                let timeline = app.timeline(one, Heartbeats::Last)?.into_iter();
                let timeline = timeline.map(|(boot, reports)| {
                    (
                        boot,
                        reports.into_iter().map(|(report, _)| report).collect(),
                    )
                });
                Ok(page::machine(one, &timeline.collect::<Vec<_>>(), frame))
            }
            several => Ok(page::namesakes(name, several, frame)),
        }
    })
    .await
}

pub async fn ask_to_remove(request: (Shared, Extension<Peer>, RawQuery)) -> Response {
    show(request, Lane::Pages, |app, filter, frame| {
        app.access.allow_deleting()?;
        let all = match &filter.id {
            Some(name) => app.find(name, frame.now),
            None => app.assess(frame.now),
        };
        // The same rows as in the table that leads here.
        let (_, mut chosen) = filter.set_exact_apart(filter.apply(&all));
        chosen.sort_by(|one, other| one.worst_first(other));
        Ok(page::ask_to_remove(&chosen, filter.from, frame))
    })
    .await
}

pub async fn remove(State(app): Shared, request: Request) -> Response {
    let page = async {
        let headers = request.headers().clone();
        let body = timeout(READ_TIMEOUT, Bytes::from_request(request, &())).await;
        let body = body.map_err(bad_request)?.map_err(bad_request)?;
        let fields: Vec<(String, String)> =
            serde_urlencoded::from_bytes(&body).map_err(bad_request)?;
        let values = |name| {
            fields
                .iter()
                .filter(move |(key, _)| key == name)
                .map(|(_, value)| value.as_str())
        };
        app.access
            .allow_admin_form(values("token").next().unwrap_or_default(), &headers)?;
        // All are looked up first, so that a name in doubt removes none. One that is gone is as wanted.
        let (mut chosen, mut gone) = (Vec::new(), 0);
        for name in values("id") {
            match api::only_machine(&app, name) {
                Err(Refusal(StatusCode::NOT_FOUND, _)) => gone += 1,
                found => chosen.push(found?),
            }
        }
        // A second click drops the first request, which must not stop halfway.
        let (remover, machines) = (app.clone(), Arc::new(chosen));
        let chosen = machines.clone();
        let removal = tokio::spawn(async move {
            for one in &*machines {
                api::remove(&remover, one).await?;
            }
            Ok::<_, Refusal>(())
        });
        removal.await.expect("a panic ends the program")?;
        Ok(page::removed(&chosen, gone, &frame(&app, time::now())))
    };
    answer(&app, page.await)
}
