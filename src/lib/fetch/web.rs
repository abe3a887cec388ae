//! One attempt at an `http` or `https` resource: its requests, through redirects and specs.

use super::download::Download;
use super::inquiry::{is_time_to_inquire, newer_served, trace_older_specs, with_specs};
use super::intake::Intake;
use super::request::{Buffers, Hop, Outcome, request};
use super::retry::Retry;
use crate::failure::{Clue, Code, Fact, Failure};
use crate::mcs;
use crate::url::Url;

pub(super) async fn get(
    download: &Download<'_, '_>,
    retry: &mut Retry,
    intake: &mut Intake<'_, '_>,
    buffers: &mut Buffers,
) -> Result<(), Failure> {
    download.resource.load_url(&mut buffers.url)?;
    let mut hop = Hop {
        redirects: 0,
        asked: download.spec.newest_stable(),
        is_head: false,
    };
    let (mut has_inquired, mut tries_left) = (false, 0);
    loop {
        match request(download, retry, intake, buffers, &mut hop).await {
            Ok(Outcome::Body | Outcome::Status(_)) => break,
            Err(failure) if mcs::is_500(&failure) && is_mcs(download, &hop) => {
                if !has_inquired && is_time_to_inquire(download, retry) {
                    let newer = newer_served(download, retry, intake, buffers, hop.asked).await;
                    let is_news = core::mem::replace(&mut retry.newer_spec, newer).is_none()
                        && newer.is_some();
                    // Behind a balancer, that may have come from another MCS, which would serve ours too.
                    (has_inquired, tries_left) = (true, if is_news { 2 } else { 0 });
                }
                if tries_left == 0 {
                    let failure = describe(failure, download, buffers, &hop);
                    return Err(with_specs(failure, hop.asked, retry.newer_spec));
                }
                tries_left -= 1;
            }
            Ok(Outcome::AskAgain) => {}
            Ok(Outcome::Redirected) => {
                buffers.url.clear();
                let _ = buffers.url.push_str(&buffers.next_url);
                hop.redirects += 1;
            }
            Err(failure) => return Err(describe(failure, download, buffers, &hop)),
        }
    }
    if download.job.trace.is_heard() && is_mcs(download, &hop) {
        trace_older_specs(download, retry, intake, buffers, hop.asked).await;
    }
    Ok(())
}

fn is_mcs(download: &Download<'_, '_>, hop: &Hop) -> bool {
    download.target.pool.is_some() && !download.is_authority && hop.redirects == 0
}

/// Adds what the URL and the way to it tell.
fn describe(
    mut failure: Failure,
    download: &Download<'_, '_>,
    buffers: &Buffers,
    hop: &Hop,
) -> Failure {
    let Ok(url) = Url::parse(&buffers.url) else {
        return failure;
    };
    if hop.redirects > 0 {
        failure
            .evidence_mut()
            .text("redirected_to", &url.redacted());
    }
    buffers.http.describe_name(url.host, &mut failure);
    if let Some(sign) = url
        .unfilled()
        .filter(|_| (400..408).contains(&failure.status()))
    {
        failure.evidence_mut().text(Fact::Unfilled.key(), &sign);
    }
    // Through a proxy, these would be `PROXY_UNREACHABLE`.
    if matches!(failure.code(), Code::TcpTimeout | Code::TcpUnreachable)
        && failure.shows(Clue::GatewayPresent)
    {
        failure.evidence_mut().flag(Fact::Direct.key(), true);
        let has_proxy = download.transport.settings.has_proxy() || download.job.proxy.is_some();
        failure.note(Clue::ProxyPassedOver, has_proxy);
    }
    failure
}
