//! One HTTP request for a resource: the choice of proxy, and what the reply means.

use embedded_io_async::BufRead;

use super::download::Download;
use super::headers::Headers;
use super::intake::Intake;
use super::pace::Pace;
use super::retry::Retry;
use crate::config::{LONGEST_LIST, Spec};
use crate::failure::{Clue, Code, Fact, Failure};
use crate::http::{self, Request, Response, proxy};
use crate::tls::{CaSetting, Roots, Trust};
use crate::trace::Trace;
use crate::tree::Origin;
use crate::url::{self, Url, UrlText};

const MOST_REDIRECTS: usize = 10;

pub(super) struct Buffers {
    pub url: UrlText,
    pub next_url: UrlText,
    proxy: UrlText,
    /// A `noProxy` list, then the custom headers.
    list: [u8; LONGEST_LIST],
    pub http: http::Buffers,
}

impl Buffers {
    pub(super) const fn new() -> Self {
        Self {
            url: UrlText::new(),
            next_url: UrlText::new(),
            proxy: UrlText::new(),
            list: [0; _],
            http: http::Buffers::new(),
        }
    }

    /// Memory that is free between requests.
    pub(super) fn spare(&mut self) -> &mut [u8] {
        &mut self.list
    }
}

/// What differs between the requests of one attempt.
pub(super) struct Hop {
    pub redirects: usize,
    /// The spec in `Accept`.
    pub asked: Spec,
    pub is_head: bool,
}

pub(super) enum Outcome {
    Body,
    /// To the URL in `next_url`.
    Redirected,
    /// For an older spec.
    AskAgain,
    /// The answer to a HEAD.
    Status(u16),
}

pub(super) async fn request(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    intake: &mut Intake<'_, '_>,
    buffers: &mut Buffers,
    hop: &mut Hop,
) -> Result<Outcome, Failure> {
    let mut url = Url::parse(&buffers.url)
        .map_err(|rule| Failure::new(Code::ConfigInvalid).text("rule", rule))?;
    let proxy = choose_proxy(download, &url, &mut buffers.proxy, &mut buffers.list)?;
    let custom = match download.resource.headers {
        Some(lines) if hop.redirects == 0 => lines.load(&mut buffers.list)?,
        _ => "",
    };
    let headers = Headers {
        custom,
        // The spec 2 line sends no `Accept` for a CA.
        asked: Some(hop.asked).filter(|spec| !download.is_authority || spec.major() > 2),
        ignition: download.job.stock.map(|stock| stock.version),
        last_code: download.last_code,
    };
    url.userinfo = url.userinfo.filter(|_| !headers.is_custom("Authorization"));
    let roots: &dyn Roots = match download.resource.origin {
        Origin::Job(_) => &CaSetting(download.job.ca),
        Origin::Document(_) => &download.tree.pool(download.transport.trusted),
    };
    let request = Request {
        url,
        headers: &headers,
        body: None,
        is_head: hop.is_head,
        proxy,
        trust: Trust {
            roots,
            clock: download.certificate_clock,
        },
        turn: retry.attempt - 1,
        header_wait: retry.header_wait(download.transport.settings.header_wait()),
        deadline: download.deadline,
        trace: match hop.is_head {
            true => Trace::default(),
            false => download.job.trace,
        },
    };
    let mut response = http::send(download.host, &request, &mut buffers.http).await?;
    if hop.is_head {
        return Ok(Outcome::Status(response.status));
    }
    (retry.was_answered, retry.retry_after) = (
        true,
        // Ignition ignores it, and a boot must not wait longer with ignfetch than without.
        (response.retry_after).filter(|_| response.status >= 400 && download.job.stock.is_none()),
    );
    match (response.status, response.location()) {
        (200 | 204, _) => {
            response.idle_wait = retry.idle_wait();
            // Go decodes this only after a redirect, and the hash then covers what it decoded.
            if response.is_gzip && hop.redirects > 0 {
                intake.expect_gzip();
            }
            download
                .spool
                .check_room(response.content_length().unwrap_or(0))?;
            receive(download, retry, &mut response, intake)
                .await
                .map(|()| Outcome::Body)
        }
        (301 | 302 | 303 | 307 | 308, Some(location)) => {
            follow(&url, location, hop.redirects, &mut buffers.next_url)
                .map(|()| Outcome::Redirected)
        }
        (400, _) if !download.is_authority && !headers.is_custom("Accept") => {
            let older = hop.asked.step_down();
            hop.asked = older.ok_or_else(|| all_rejected(download.spec, &url, &response))?;
            Ok(Outcome::AskAgain)
        }
        _ => Err(match proxy.filter(|_| !url.is_https()) {
            Some(proxy) => response.status_failure().text("proxy", proxy.redacted()),
            None => response.status_failure(),
        }),
    }
}

async fn receive(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    response: &mut Response<'_>,
    intake: &mut Intake<'_, '_>,
) -> Result<(), Failure> {
    let mut pace = Pace::new(response.content_length(), download.host.clock.now());
    loop {
        let bytes = response.fill_buf().await?;
        let length = bytes.len();
        if length == 0 {
            break;
        }
        intake.feed(bytes)?;
        response.consume(length);
        pace.record(length, download, retry);
    }
    if response.ends_with_close && intake.stops_early() {
        return Err(Failure::new(Code::BodyTruncated).with(Fact::Bytes, intake.length()));
    }
    Ok(())
}

fn follow(
    from: &Url<'_>,
    location: &str,
    earlier_redirects: usize,
    next: &mut UrlText,
) -> Result<(), Failure> {
    let refused = |reason| Failure::new(Code::HttpRedirectRefused).text("reason", reason);
    from.join(location, next)
        .map_err(|_| Failure::limit(url::TOO_LONG))?;
    let to = Url::parse(next)
        .ok()
        .filter(|to| to.is_web() && !to.host.is_empty());
    let to = to.ok_or_else(|| refused("it does not lead to an http or https URL"))?;
    match earlier_redirects {
        MOST_REDIRECTS.. => {
            Err(refused("more than 10 redirects").with(Fact::Limit, MOST_REDIRECTS))
        }
        _ if from.is_https() && !to.is_https() => {
            Err(refused("from https to http").text("location", to.redacted()))
        }
        _ => Ok(()),
    }
}

/// An MCS's refusal has no body. Other servers explain theirs, and do not care about specs.
fn all_rejected(newest: Spec, url: &Url<'_>, last: &Response<'_>) -> Failure {
    if !last.has_no_body() {
        let failure = last.status_failure();
        return match url.is_https() {
            true => failure,
            false => failure.noting(Clue::MayWantTls),
        };
    }
    let tried = core::iter::successors(Some(newest.newest_stable()), |spec| spec.step_down());
    Failure::new(Code::SpecAcceptRejected)
        .list("tried", tried)
        .with(Fact::Status, 400)
}

/// The config's proxy settings, if it has any proxy; else the job's.
fn choose_proxy<'b>(
    download: &'b Download<'_, '_>,
    url: &Url<'_>,
    text: &'b mut UrlText,
    list: &mut [u8],
) -> Result<Option<Url<'b>>, Failure> {
    let (settings, job) = (&download.transport.settings, download.job);
    // Every release that reads spec 2 falls back.
    let falls_back = download.spec.major() == 2
        || job
            .stock
            .is_some_and(|stock| stock.falls_back_to_http_proxy);
    let of_config = match url.is_https() {
        true => (settings.https_proxy).or(settings.http_proxy.filter(|_| falls_back)),
        false => settings.http_proxy,
    };
    let (proxy, no_proxy) = match of_config {
        Some(proxy) => {
            text.clear();
            proxy.load_string(text)?;
            (Some(text.as_str()), "")
        }
        None if settings.has_proxy() => (None, ""),
        None => (job.proxy, job.no_proxy),
    };
    let Some(proxy) = proxy.filter(|_| !proxy::is_bypassed(url, no_proxy)) else {
        return Ok(None);
    };
    for no_proxy in download.tree.no_proxy_lists(settings.no_proxy) {
        if proxy::is_bypassed(url, no_proxy.load(list)?) {
            return Ok(None);
        }
    }
    proxy::parse_usable(proxy)
        .map(Some)
        .map_err(|rule| crate::config::invalid("proxy", rule))
}
