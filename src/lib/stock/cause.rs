//! Go's errors, HTTP's status texts and Ignition's last words, as our own codes. All text that comes
//! here has been redacted.

use der::DateTime;

use super::DELEGATED;
use crate::failure::{Code, Failure, State};
use crate::http::{self, proxy};
use crate::redact::shortened;
use crate::tls::SHORT_GAP_S;

/// In each table the first text that the error holds decides.
type Table = [(&'static str, Code)];

/// For the errors that hold `lookup NAME`.
const LOOKUP: &Table = &[
    ("no such host", Code::DnsNxdomain),
    ("server misbehaving", Code::DnsServfail),
    // Go's last resort, when `resolv.conf` names no server.
    (" on [::1]:53", Code::DnsNoResolver),
    ("network is unreachable", Code::NetNoRoute),
    ("i/o timeout", Code::DnsTimeout),
    ("connection refused", Code::DnsTimeout),
    ("no route to host", Code::DnsTimeout),
];

const REQUEST: &Table = &[
    ("connection refused", Code::TcpRefused),
    ("no route to host", Code::TcpUnreachable),
    ("network is unreachable", Code::NetNoRoute),
    ("cannot assign requested address", Code::NetNoRoute),
    ("TLS handshake timeout", Code::TlsStalled),
    ("timeout awaiting response", Code::HttpHeaderTimeout),
    ("connect: connection timed out", Code::TcpTimeout),
    ("i/o timeout", Code::TcpTimeout),
    ("HTTP response to HTTPS", Code::TlsNotTls),
    ("look like a TLS", Code::TlsNotTls),
    ("oversized record", Code::TlsNotTls),
    ("rsa: verification error", Code::CertCaKeyMismatch),
    ("verification failure", Code::CertCaKeyMismatch),
    ("algorithm specifies an", Code::CertCaKeyMismatch),
    ("possibly because", Code::CertInvalid),
    ("unknown authority", Code::CertUnknownCa),
    ("is valid for", Code::CertNameMismatch),
    ("valid for any names", Code::CertNameMismatch),
    ("any IP SANs", Code::CertNameMismatch),
    ("legacy Common Name", Code::CertNameMismatch),
    (" is before ", Code::CertNotYetValid),
    (" is after ", Code::CertExpired),
    ("x509: ", Code::CertInvalid),
    ("tls: ", Code::TlsAlert),
    ("malformed ", Code::HttpMalformed),
    ("EOF", Code::TlsClosedEarly),
    ("connection reset", Code::TlsClosedEarly),
    ("broken pipe", Code::TlsClosedEarly),
    ("server closed idle", Code::TlsClosedEarly),
];

/// For why Ignition exits, and the detail that it logged before.
const REFUSAL: &Table = &[
    ("unsupported config version", Code::SpecUnsupported),
    ("invalid config version", Code::SpecMissing),
    ("unsupported source scheme", Code::SchemeUnsupported),
    ("hash verification failed", Code::HashMismatch),
    ("gzip: ", Code::BodyGzipCorrupt),
    ("flate: ", Code::BodyGzipCorrupt),
    ("unexpected EOF", Code::BodyTruncated),
    ("character '<' looking for beginning", Code::BodyHtml),
    ("invalid character '", Code::BodyJsonSyntax),
    ("unexpected end of JSON", Code::BodyJsonSyntax),
    ("error at $.ignition.", Code::ConfigInvalid),
];

/// A key of the evidence, and the texts between which Go puts its value.
const FACTS: [(&str, &str, &str); 9] = [
    ("name", "lookup ", " on "),
    ("server", " on ", ":53"),
    ("peer", "dial tcp ", ": "),
    ("peer", "->", ": "),
    ("alert", "remote error: tls: ", "\n"),
    ("issuer", "authority certificate \"", "\""),
    ("clock", "current time ", " "),
    ("not_before", " is before ", " "),
    ("not_after", " is after ", " "),
];

/// Ignition logs only the text. The last two are how tinyproxy refuses a tunnel.
const STATUSES: [(&str, u16); 18] = [
    ("Bad Request", 400),
    ("Unauthorized", 401),
    ("Forbidden", 403),
    ("Not Found", 404),
    ("Method Not Allowed", 405),
    ("Not Acceptable", 406),
    ("Proxy Authentication Required", 407),
    ("Request Timeout", 408),
    ("Gone", 410),
    ("Too Many Requests", 429),
    ("Internal Server Error", 500),
    ("Not Implemented", 501),
    ("Bad Gateway", 502),
    ("Service Unavailable", 503),
    ("Gateway Timeout", 504),
    ("Network Authentication Required", 511),
    ("Access violation", 403),
    ("Unable to connect", 500),
];

/// For the text of a `result` line.
pub(super) fn of_result(text: &str) -> Option<Failure> {
    let failure = match status_of(text)? {
        407 => proxy::failure_of(407),
        status => http::failure_of(status),
    };
    Some(failure.flag(DELEGATED, true))
}

/// For what follows the URL in an `error` line.
pub(super) fn of_error(error: &str, is_https: bool) -> Option<Failure> {
    // All that Go keeps of a proxy's answer to CONNECT is the status text.
    if let Some(status) = status_of(error) {
        return Some(described(proxy::failure_of(status), error));
    }
    let is_lookup = error.contains("lookup ");
    let code = find(if is_lookup { LOOKUP } else { REQUEST }, error)?;
    let failure = match code {
        _ if !is_lookup && error.starts_with("proxyconnect") && code != Code::NetNoRoute => {
            Failure::new(Code::ProxyUnreachable).text("cause", code)
        }
        Code::TlsClosedEarly if !is_https => http::closed_before_reply(),
        _ => Failure::new(code),
    };
    Some(described(failure, error))
}

/// For a fetch that Ignition has ended with `error`, over what it had fetched.
pub(super) fn refusal(error: &str, detail: Option<&str>) -> Option<Failure> {
    let code = find(REFUSAL, error).or_else(|| find(REFUSAL, detail?))?;
    let failure = described(Failure::new(code), error);
    Some(match detail {
        None => failure,
        Some(detail) => failure.text("detail", detail),
    })
}

fn find(table: &Table, error: &str) -> Option<Code> {
    let (_, code) = table.iter().find(|(text, _)| error.contains(text))?;
    Some(*code)
}

fn status_of(text: &str) -> Option<u16> {
    let (_, status) = STATUSES.iter().find(|(known, _)| *known == text)?;
    Some(*status)
}

fn described(mut failure: Failure, error: &str) -> Failure {
    failure.evidence_mut().flag(DELEGATED, true);
    for (key, lead, end) in FACTS {
        // In a look-up's error, an address is the DNS server's.
        if let Some(value) = between(error, lead, end)
            && (key == "name" || key == "server") == error.contains("lookup ")
        {
            failure.evidence_mut().text(key, &value);
        }
    }
    let time = |lead| {
        let time: DateTime = between(error, lead, " ")?.parse().ok()?;
        Some(time.unix_duration().as_secs())
    };
    if let (Some(clock), Some(not_before)) = (time("current time "), time(" is before ")) {
        let gap = not_before.saturating_sub(clock);
        failure.evidence_mut().number("gap_s", gap);
        if gap > SHORT_GAP_S {
            failure.set_state(State::Stuck);
        }
    }
    failure.text("error", shortened(error))
}

fn between<'a>(text: &'a str, lead: &str, end: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(lead)?;
    Some(rest.split_once(end).map_or(rest, |(value, _)| value))
}
