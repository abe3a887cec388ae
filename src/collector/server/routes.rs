//! Which path leads where, and which token it needs.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};

use super::app::App;
use super::refusal::Refusal;
use super::{api, intake, pages};
use crate::page;

/// Should escaping ever fail, the browser still runs and loads nothing but our own files.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const LARGEST_FORM: usize = 256 * 1024;

pub fn router(app: Arc<App>) -> Router {
    let mut router = Router::new()
        .route("/", get(pages::fleet))
        .route("/machine", get(pages::machine))
        .route("/rollout", get(pages::rollout))
        .route("/remove", get(pages::ask_to_remove).post(pages::remove))
        .route("/metrics", get(api::metrics))
        .route("/v1/machines", get(api::machines))
        .route("/v1/machines/{id}", get(api::machine))
        .route("/v1/problems", get(api::problems))
        .route_layer(from_fn_with_state(app.clone(), for_readers))
        .route_layer(DefaultBodyLimit::max(LARGEST_FORM))
        .route("/v1/machines/{id}", delete(api::forget))
        .route("/v1/reports", post(intake::receive))
        .route("/v1/reports/programs/{arch}/ignfetch", get(api::program))
        // A boot image that was given the bare address cannot easily be corrected.
        .route("/", post(intake::receive))
        .route("/healthz", get(api::health));
    for (path, kind, content) in page::ASSETS {
        router = router.route(path, get(([(CONTENT_TYPE, kind)], content)));
    }
    let elsewhere = "no such path: reports go to POST /v1/reports, and the page is at GET /";
    router
        .fallback(async move |request: Request| {
            refuse(Refusal::new(StatusCode::NOT_FOUND, elsewhere), &request)
        })
        .method_not_allowed_fallback(async move |request: Request| {
            refuse(
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, elsewhere),
                &request,
            )
        })
        .with_state(app)
}

fn refuse(refusal: Refusal, request: &Request) -> Response {
    let page = pages::refuse(refusal, request.headers(), request.uri().path());
    ([(CONTENT_SECURITY_POLICY, POLICY)], page).into_response()
}

async fn for_readers(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if let Err(refusal) = app.access.allow_read(request.headers()) {
        let mut response = refuse(refusal, &request);
        // A challenge would hold the page's refresh behind a password dialog, and hide the reason.
        if request.headers().contains_key("x-requested-with") {
            response.headers_mut().remove(WWW_AUTHENTICATE);
        }
        return response;
    }
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}
