//! The routes for people. They answer with a page even when they refuse.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequest, RawQuery, Request, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use tokio::time::timeout;

use super::api;
use super::app::{App, Lane};
use super::listener::{Peer, READ_TIMEOUT};
use super::refusal::Refusal;
use crate::page::{self, Filter, Frame};
use crate::store::Heartbeats;
use crate::time::{self, Millis};

type Shared = State<Arc<App>>;

fn frame(app: &App, now: Millis) -> Frame {
    Frame {
        now,
        problems: app.problems(now),
        can_remove: app.access.admin().is_ok(),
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

fn bad_request(why: impl ToString) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, why.to_string())
}

async fn show(
    (State(app), Extension(peer), RawQuery(query)): (Shared, Extension<Peer>, RawQuery),
    lane: Lane,
    draw: fn(&App, &Filter, &Frame) -> Result<String, Refusal>,
) -> Response {
    let page = app.view(lane, &peer, move |app, now| {
        let filter = Filter::parse(query.as_deref()).map_err(bad_request)?;
        draw(app, &filter, &frame(app, now))
    });
    let page = page.await;
    answer(&app, page)
}

pub async fn fleet(request: (Shared, Extension<Peer>, RawQuery)) -> Response {
    show(request, Lane::Pages, |app, filter, frame| {
        Ok(page::fleet(&app.assess(frame.now), filter, frame))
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
        app.access.admin()?;
        let all = match &filter.id {
            Some(name) => app.find(name, frame.now),
            None => app.assess(frame.now),
        };
        let mut chosen: Vec<_> = filter.apply(&all).collect();
        chosen.sort_by(|one, other| one.worst_first(other));
        Ok(page::ask_to_remove(&chosen, frame))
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
        // All are looked up first, so that a name in doubt removes none.
        let chosen = values("id").map(|name| api::only_machine(&app, name));
        let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
        for one in &chosen {
            api::remove(&app, one).await?;
        }
        Ok(page::removed(&chosen, &frame(&app, time::now())))
    };
    answer(&app, page.await)
}
