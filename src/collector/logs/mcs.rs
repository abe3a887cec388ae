//! The Machine Config Server's own log: who asked for which pool, and why it was refused.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use ignfetch::redact::redacted;

use super::lines::{Lines, Part};
use super::time::wall;

const REQUEST: &str = " requested by address:\"";
const LAUNCH: &str = "] Launching server on :22623";
const BAD_HANDSHAKE: &str = "http: TLS handshake error from ";
/// Errors that end a request and do not name its pool.
const ERRORS_WITHOUT_POOL: [&str; 2] = ["could not find file: ", "Accept header"];
/// How long a request may take to fail, and how many may be under way.
const LONGEST_REQUEST_MS: i64 = 30_000;
const MOST_OPEN: usize = 64;
const MOST_ADDRESSES: usize = 200_000;
const DAY_MS: i64 = 86_400_000;

/// Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub at: i64,
    /// Empty if the client gave up in the TLS handshake.
    pub pool: Arc<str>,
    /// The server's reason. `None` if it served the config.
    pub refusal: Option<Arc<str>>,
    /// When this address first got that answer.
    pub since: i64,
}

/// What the logs of one cluster's servers say together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requests {
    /// The last from each address.
    pub by_address: HashMap<IpAddr, Request>,
    /// How many servers' logs were read.
    pub servers: usize,
    /// The span that all of them cover.
    pub covered: Option<(i64, i64)>,
}

/// Whether a file that begins so is a server's log.
pub fn is_log(start: &str) -> bool {
    let is_own = |line: &str| {
        let (before, _) = line
            .split_once(REQUEST)
            .or(line.split_once(LAUNCH))
            .unwrap_or(("]: ", ""));
        // A journal that holds a container's lines is still its machine's.
        !before.contains("]: ")
    };
    start.lines().any(is_own)
}

impl Requests {
    /// Reads a log that was saved at `saved`. It may be several servers' logs, one after the other.
    pub fn read(mut input: impl BufRead, saved: i64) -> io::Result<Self> {
        let (mut lines, mut reader) = (Lines::default(), Reader::new(saved));
        let mut take = |line: &[u8], part| {
            if part != Part::Later {
                reader.take_line(&String::from_utf8_lossy(line));
            }
        };
        loop {
            let bytes = match input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read?,
            };
            let length = bytes.len();
            lines.push(if length > 0 { bytes } else { b"\n" }, &mut take);
            input.consume(length);
            if length == 0 {
                return Ok(reader.finish());
            }
        }
    }

    pub fn add(&mut self, other: Self) {
        for (address, request) in other.by_address {
            self.record(address, request);
        }
        self.servers += other.servers;
        let spans = self.covered.into_iter().chain(other.covered);
        self.covered = spans.reduce(|one, other| (one.0.max(other.0), one.1.min(other.1)));
    }

    fn record(&mut self, address: IpAddr, request: Request) {
        if self.by_address.len() >= MOST_ADDRESSES {
            // Some clients are left out, so nobody's absence proves anything.
            self.covered = Some((i64::MAX, 0));
            return;
        }
        let known = self.by_address.entry(address).or_insert(request.clone());
        let since = known.since.min(request.since);
        let is_same = known.refusal == request.refusal;
        if request.at >= known.at {
            *known = request;
        }
        if is_same {
            known.since = since;
        }
    }
}

struct Reader {
    saved: i64,
    requests: Requests,
    /// An error may still follow these. The address is `None` for a person's `curl`.
    open: Vec<(Option<IpAddr>, Request)>,
    /// What `oc logs --prefix` has put before the lines.
    pods: HashSet<String>,
    launches: usize,
    /// Where the last server's log to begin does so.
    start: Option<i64>,
}

impl Reader {
    fn new(saved: i64) -> Self {
        Self {
            saved,
            requests: Requests::default(),
            open: Vec::new(),
            pods: HashSet::new(),
            launches: 0,
            start: None,
        }
    }

    fn take_line(&mut self, line: &str) {
        let (pod, line) = match line.strip_prefix("[pod/") {
            Some(rest) => rest.split_once("] ").unwrap_or(("", rest)),
            None => ("", line),
        };
        let Some(at) = time_of(line, self.saved) else {
            return;
        };
        let is_launch = line.contains(LAUNCH);
        self.launches += usize::from(is_launch);
        if (!self.pods.contains(pod) && self.pods.insert(pod.into())) || is_launch {
            self.start = self.start.max(Some(at));
        }
        let request = |pool: &str, refusal| Request {
            at,
            pool: pool.into(),
            refusal,
            since: at,
        };
        if let Some((before, after)) = line.split_once(REQUEST) {
            let pool = before.rsplit(' ').next().unwrap_or("").trim_matches('"');
            let is_machine = after.contains("Ignition") || after.contains("ignfetch");
            let address = address_in(after, '"').filter(|_| is_machine);
            self.open(address, request(&redacted(pool, false), None));
        } else if let Some((_, rest)) = line.split_once(BAD_HANDSHAKE) {
            // Health checks only hang up. A client that sends an alert has refused the certificate.
            if let Some((peer, alert)) = rest.split_once(": remote error: ") {
                let refusal = Some(redacted(alert, false).into());
                self.open(address_in(peer, ' '), request("", refusal));
            }
        } else if let Some((_, message)) = line.split_once("] ") {
            self.refuse(message, at);
        }
    }

    fn open(&mut self, address: Option<IpAddr>, request: Request) {
        if self.open.len() == MOST_OPEN {
            self.close(1);
        }
        self.open.push((address, request));
    }

    fn close(&mut self, count: usize) {
        for (address, request) in self.open.drain(..count) {
            if let Some(address) = address {
                self.requests.record(address, request);
            }
        }
    }

    /// An error names no address, so it goes to the newest request for its pool that has none yet.
    fn refuse(&mut self, message: &str, at: i64) {
        let (pool, reason) = match pool_and_reason(message) {
            Some((pool, reason)) => (Some(pool), reason),
            None if ERRORS_WITHOUT_POOL.iter().any(|it| message.contains(it)) => (None, message),
            None => return,
        };
        let mut open = self.open.iter_mut().map(|(_, request)| request);
        let refused = open.rfind(|request| {
            request.refusal.is_none()
                && (at - request.at).abs() <= LONGEST_REQUEST_MS
                && pool.is_none_or(|pool| *request.pool == *pool)
        });
        if let Some(request) = refused {
            request.refusal = Some(redacted(reason, false).into());
        }
    }

    fn finish(mut self) -> Requests {
        self.close(self.open.len());
        let span = Requests {
            servers: self.pods.len().max(self.launches),
            covered: self.start.map(|start| (start, self.saved)),
            ..Requests::default()
        };
        self.requests.add(span);
        self.requests
    }
}

/// As in `couldn't get config for req: {machineConfigPool:infra version:0xc0}, error: REASON`.
fn pool_and_reason(message: &str) -> Option<(&str, &str)> {
    let (lead, rest) = message.split_once(" {")?;
    let is_refusal = lead.ends_with("config for req:") || lead == "failed to marshal";
    let (request, reason) = rest.split_once('}').filter(|_| is_refusal)?;
    let pool = request.split(' ').next()?;
    Some((
        pool.trim_start_matches("machineConfigPool:"),
        reason.split_once(": ")?.1,
    ))
}

fn address_in(text: &str, end: char) -> Option<IpAddr> {
    let peer: SocketAddr = text.split(end).next()?.parse().ok()?;
    Some(peer.ip().to_canonical())
}

/// The stamp that the kubelet has added, or else Go's or klog's own. Pods log in UTC. klog leaves
/// out the year, so that is the last one that is not after `saved`.
fn time_of(line: &str, saved: i64) -> Option<i64> {
    let date = |text: &str| Some(wall(text).filter(|(at, _)| at.is_date)?.0.millis);
    if let Some(at) = date(line) {
        return Some(at);
    }
    if line.as_bytes().get(4) == Some(&b'/') {
        return date(&(line.get(..19)?.replace('/', "-").replace(' ', "T") + "Z "));
    }
    let stamp = line.strip_prefix(['I', 'W', 'E', 'F'])?;
    let (month, day, time) = (stamp.get(..2)?, stamp.get(2..4)?, stamp.get(5..17)?);
    let saved_at = UNIX_EPOCH + Duration::from_millis(saved.try_into().ok()?);
    let year: i64 = humantime::format_rfc3339(saved_at).to_string()[..4]
        .parse()
        .ok()?;
    let in_year = |year| date(&format!("{year}-{month}-{day}T{time}Z "));
    (in_year(year).filter(|at| *at <= saved + DAY_MS)).or_else(|| in_year(year - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-01-01 00:10 UTC.
    const SAVED: i64 = 1_767_226_200_000;

    fn asks(time: &str, pool: &str, address: &str) -> String {
        format!(
            "{time}       1 api.go:126] Pool {pool} requested by address:\"{address}\" User-Agent:\"Ignition/2.21.0\" Accept-Header: \"*/*\"\n"
        )
    }

    fn outcomes(log: &str) -> Vec<String> {
        let requests = Requests::read(log.as_bytes(), SAVED).unwrap();
        let show = |(address, request): (_, Request)| {
            let outcome = request.refusal.as_deref().unwrap_or("served");
            format!("{address} {}s {outcome}", (SAVED - request.at) / 1000)
        };
        let mut lines: Vec<_> = requests.by_address.into_iter().map(show).collect();
        lines.sort();
        lines
    }

    #[test]
    fn each_error_goes_to_a_request_for_its_pool_and_noise_to_none() {
        let log = [
            &asks("I1231 23:59:00.000000", "worker", "10.0.0.1:1"),
            "E1231 23:59:00.100000       1 reflector.go:200] \"Failed to watch\" err=\"timeout\"\n",
            &asks("I0101 00:00:00.000000", "\"infra\"", "[fd00::2]:1"),
            &asks("I0101 00:00:00.000000", "\"worker\"", "[::ffff:10.0.0.3]:1"),
            "E0101 00:00:00.200000       1 api.go:145] couldn't get config for req: {machineConfigPool:infra version:0xc0}, error: no such pool\n",
            &asks(
                "2026-01-01T00:05:00.5Z I0101 00:05:00.500000",
                "\"old\"",
                "10.0.0.4:1",
            ),
            "E0101 00:05:01.000000       1 api.go:158] couldn't convert config for req: {old 0xc0}, error: LUKS is not supported\n",
            "2026/01/01 00:06:00 http: TLS handshake error from 10.0.0.5:1: remote error: tls: bad certificate\n",
            "I0101 00:06:00.000000       1 log.go:245] http: TLS handshake error from 10.0.0.6:1: EOF\n",
            &asks("I0101 00:07:00.000000", "\"worker\"", "10.0.0.7:1").replace("Ignition", "curl"),
            "E0101 00:07:00.000000       1 api.go:145] couldn't get config for req: {worker 0xc0}, error: not for curl",
        ];
        assert_eq!(
            outcomes(&log.concat()),
            [
                "10.0.0.1 660s served",
                "10.0.0.3 600s served",
                "10.0.0.4 299s LUKS is not supported",
                "10.0.0.5 240s tls: bad certificate",
                "fd00::2 600s no such pool",
            ]
        );
    }

    #[test]
    fn several_servers_cover_only_the_time_since_the_last_one_began() {
        let log = ["a", "b"].map(|pod| {
            let minute = if pod == "a" { 1 } else { 4 };
            let time = format!("[pod/{pod}/server] I0101 00:0{minute}:00.000000");
            asks(&time, "worker", "10.0.0.1:1")
        });
        let requests = Requests::read(log.concat().as_bytes(), SAVED).unwrap();
        assert_eq!(
            (requests.servers, requests.covered),
            (2, Some((SAVED - 360_000, SAVED)))
        );
    }
}
