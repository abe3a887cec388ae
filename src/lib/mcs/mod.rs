//! What is special about OpenShift's Machine Config Server: its URLs, its silences and its replies.

mod reply;

use core::time::Duration;

use crate::failure::{Clue, Code, Failure, Layer};
use crate::url::{Url, is_token};

pub use reply::Reply;

const PORTS: [u16; 2] = [22623, 22624];
/// The pools that the bootstrap MCS serves.
const CONTROL_PLANE: [&str; 2] = ["master", "arbiter"];

/// The pool that `url` asks for, if it looks like an MCS's. On another port than the MCS's own,
/// a name with a dot is taken for a file.
pub fn pool_of<'a>(url: &Url<'a>) -> Option<&'a str> {
    // An MCS takes the last element of the path, and so passes over slashes at its end.
    let pool = url.path.strip_prefix("/config/")?.trim_end_matches('/');
    let has_mcs_port = PORTS.contains(&url.web_port());
    let in_name = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || matches!(byte, b'-' | b'_')
            || (byte == b'.' && has_mcs_port)
    };
    let is_name = !pool.is_empty() && pool.bytes().all(in_name) && !is_token(pool);
    (url.is_web() && is_name).then_some(pool)
}

/// What to tell someone who cannot connect to an MCS by hand.
pub fn firewall_note(failure: &Failure, url: &str) -> Option<&'static str> {
    let has_mcs_port = Url::parse(url).is_ok_and(|url| PORTS.contains(&url.web_port()));
    let has_other_cause = [
        Clue::GatewaySilent,
        Clue::PeerSilent,
        Clue::SearchedFullName,
    ]
    .iter()
    .any(|clue| failure.shows(*clue));
    let is_blocked = has_mcs_port && failure.code().layer() == Layer::Tcp && !has_other_cause;
    is_blocked.then_some("OpenShift blocks ports 22623 and 22624 from its own nodes and pods. If this is one, check from a machine outside the cluster.")
}

/// How long this fault is normal, if that is longer than for others: the bootstrap MCS answers
/// 500 to all but the control plane until the cluster has taken over.
pub fn normal_for(failure: &Failure, pool: &str) -> Option<Duration> {
    (is_500(failure) && !CONTROL_PLANE.contains(&pool)).then_some(Duration::from_secs(60 * 60))
}

pub(crate) fn is_500(failure: &Failure) -> bool {
    failure.code() == Code::Http5xx && failure.status() == 500
}

/// Tells the hints that the server is an MCS, which was asked for `pool`.
pub fn note_pool(failure: &mut Failure, pool: &str) {
    failure.note(Clue::Mcs, true);
    failure.note(Clue::ControlPlane, CONTROL_PLANE.contains(&pool));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_shaped_like_an_mcs_have_a_pool() {
        for (url, pool) in [
            (
                "https://api-int.demo.test:22623/config/worker-ran?x",
                Some("worker-ran"),
            ),
            ("https://api-int.demo.test:22623/config/a.b", Some("a.b")),
            ("https://lb.test/config/master", Some("master")),
            ("http://web.test/config/worker.ign", None),
            ("https://lb.test/config/worker/", Some("worker")),
            ("https://lb.test/config/worker//?x", Some("worker")),
            ("https://web.test/config/q7Zx2LmP9vKd4RtB8nWc", None),
            ("http://web.test/config/", None),
            ("tftp://web.test/config/worker", None),
        ] {
            assert_eq!(pool_of(&Url::parse(url).unwrap()), pool, "{url}");
        }
    }
}
