//! What one run of Ignition has said so far, free of secrets.

use std::prelude::v1::*;

use super::line::Line;
use super::service::is_platform_service;
use super::{DELEGATED, ERROR_CUT, cause};
use crate::failure::{Clue, Code, Failure, State};
use crate::mcs;
use crate::progress::{FailedAttempt, Target};
use crate::redact::{redacted, shortened, without_secrets};
use crate::stage::APPLYING;
use crate::url::Url;

/// How Ignition ends a fetch over a request that has failed.
const GIVING_UP: [&str; 3] = [
    "resource not found",
    "failed to fetch resource",
    "unable to fetch resource in time",
];

#[derive(Default)]
pub struct Log {
    fatal: Option<String>,
    last: Option<String>,
    invalid: Option<String>,
    /// The line of a request that fails, and what it means.
    failing: Option<(String, Failure)>,
    /// Of the latest request.
    pub target: Target,
    /// 0 until a request has begun.
    pub attempt: u32,
    /// The latest request that an MCS has served.
    pub served: Option<Target>,
    /// The latest request has had no answer yet.
    is_pending: bool,
    /// The last attempt logged was one that has lost the race for the pointer.
    follows_loser: bool,
}

impl Log {
    /// Takes up again what an earlier process has kept of [`cause`](Self::cause) and
    /// [`detail`](Self::detail).
    pub fn of_failure(cause: &str, detail: &str) -> Self {
        Self {
            fatal: Some(cause.into()),
            invalid: (!detail.is_empty()).then(|| detail.into()),
            ..Self::default()
        }
    }

    /// `is_cut` says that the line went on. Earlier lines may be given again, in their order.
    pub fn feed(&mut self, line: &str, is_cut: bool) {
        let shown = |text| redacted(text, is_cut);
        match Line::parse(line) {
            Some(Line::Fatal(text)) => self.fatal = Some(shown(text)),
            Some(Line::Error(text)) => self.last = Some(shown(text)),
            Some(Line::Invalid(text)) => drop(self.invalid.get_or_insert_with(|| shown(text))),
            Some(Line::Attempt(Some((url, number)))) => self.record_attempt(target_of(url), number),
            Some(Line::Attempt(None)) if is_cut => {
                (self.target, self.attempt) = (Target::default(), 1);
            }
            Some(Line::Answer(text)) => self.record_answer(&without_secrets(text, is_cut), is_cut),
            Some(Line::Attempt(None)) | None => {}
        }
    }

    /// Spec 2 gives only a place, and then the reason on a line of its own.
    pub fn awaits_reason(&self) -> bool {
        self.invalid
            .as_ref()
            .is_some_and(|text| !text.contains(": "))
    }

    /// Takes a further line of the last message. Between a place and its reason, some quote the config.
    pub fn feed_continuation(&mut self, line: &str) {
        let is_plain = |byte: u8| byte.is_ascii_alphabetic() || b" ,.'()-".contains(&byte);
        if self.awaits_reason() && line.contains(' ') && line.bytes().all(is_plain) {
            self.invalid = self
                .invalid
                .take()
                .map(|place| shortened(&format!("{place}: {line}")));
        }
    }

    /// Whether it has logged an error that it never goes on from. A log may lack its last words.
    pub fn has_failed(&self) -> bool {
        let is_final = |error: &String| {
            let (step, _) = error.split_once(": ").unwrap_or_default();
            APPLYING.contains(&step) || step == "failed to acquire config"
        };
        self.fatal.is_some() || self.invalid.is_some() || self.last.as_ref().is_some_and(is_final)
    }

    /// On OpenStack and CloudStack, Ignition asks several sources for the pointer at once. The
    /// requests that lose go on retrying beside those for the config.
    fn has_lost_race(&self, asked: &Target) -> bool {
        let has_succeeded = self.attempt > 0 && !self.is_pending && self.failing.is_none();
        let is_another = !self.target.url.is_empty() && *asked != self.target;
        (is_another || has_succeeded) && is_platform_service(&asked.url)
    }

    fn record_attempt(&mut self, asked: Target, number: u32) {
        let is_config_unfinished =
            (self.is_pending || self.failing.is_some()) && !is_platform_service(&self.target.url);
        self.follows_loser = (number > 1 || is_config_unfinished) && self.has_lost_race(&asked);
        if !self.follows_loser {
            (self.failing).take_if(|_| number == 1 || asked != self.target);
            (self.target, self.attempt, self.is_pending) = (asked, number, true);
        }
    }

    fn record_answer(&mut self, line: &str, is_cut: bool) {
        let (kind, text) = line.split_once(':').unwrap_or((line, ""));
        // Go's errors name their request and then the cause.
        let is_cut = is_cut
            || (kind.ends_with("error") && text.starts_with(" Get ") && !text.contains(": "));
        let known = match text.trim() {
            error if kind.ends_with("error") => {
                let request = split_request(error);
                // `httpTotal` has cut it short, so it says less than the one before it.
                if (error.contains("context deadline") && self.failing.is_some())
                    || (request.as_ref()).is_some_and(|(asked, _)| self.has_lost_race(asked))
                {
                    return;
                }
                request.and_then(|(asked, cause)| self.explain(asked, cause))
            }
            // A result does not name its URL.
            _ if self.follows_loser && !self.is_pending => return,
            "OK" | "No Content" => {
                if self.target.pool.is_some() {
                    self.served = Some(self.target.clone());
                }
                return (self.failing, self.is_pending) = (None, false);
            }
            status => cause::of_result(status),
        };
        self.is_pending = false;
        let line = shortened(line);
        let unknown = Failure::new(Code::Delegated)
            .starting_as(State::Waiting)
            .flag(DELEGATED, true);
        let failure = match known {
            Some(failure) => failure,
            // The error before it may have been whole.
            None if is_cut && self.failing.is_some() => return,
            None if is_cut => unknown.flag(ERROR_CUT, true),
            None => unknown.text("error", &line),
        };
        // A platform says so when it has no token or user data, and Ignition goes on without.
        let is_plain_no = self.attempt == 1
            && matches!(failure.code(), Code::HttpNotFound | Code::HttpDenied)
            && is_platform_service(&self.target.url);
        self.failing = (!is_plain_no).then_some((line, failure));
    }

    fn explain(&mut self, last_asked: Target, cause: &str) -> Option<Failure> {
        let failure = cause::of_error(cause, !last_asked.url.starts_with("http:"));
        if self.attempt == 0 || (last_asked != self.target && is_platform_service(&self.target.url))
        {
            (self.target, self.attempt) = (last_asked, 0);
        } else if last_asked != self.target && !self.target.url.is_empty() {
            return Some(failure?.text("redirected_to", &last_asked.url));
        }
        failure
    }

    /// The one line that says why Ignition failed.
    pub fn cause(&self) -> Option<&str> {
        self.fatal.as_deref().or(self.last.as_deref())
    }

    /// What "config is not valid" or "unable to fetch resource in time" leave unsaid.
    pub fn detail(&self) -> Option<&str> {
        self.invalid.as_deref().or(self.failing_download())
    }

    /// Whether the failing download got as far as an HTTP status.
    pub fn was_answered(&self) -> bool {
        (self.failing_download()).is_some_and(|line| line.split(' ').nth(1) == Some("result:"))
    }

    pub fn failing_download(&self) -> Option<&str> {
        self.failing.as_ref().map(|(line, _)| line.as_str())
    }

    /// The request that fails, in its first state. An error that is not known is `DELEGATED`.
    pub fn fault(&self) -> Option<FailedAttempt> {
        let (_, failure) = self.failing.as_ref()?;
        Some(self.at_latest(failure.clone()))
    }

    /// Why Ignition has given up its fetch, if we have a code for that.
    pub fn ending(&self) -> Option<FailedAttempt> {
        let error = self.cause()?;
        let failed = if GIVING_UP.iter().any(|words| error.ends_with(words)) {
            (self.fault()).filter(|fault| fault.failure.code() != Code::Delegated)?
        } else {
            self.at_latest(cause::refusal(error, self.invalid.as_deref())?)
        };
        Some(failed.given_up(error.ends_with("in time").then_some("httpTotal")))
    }

    fn at_latest(&self, mut failure: Failure) -> FailedAttempt {
        // Ignition asks for one spec only, and an MCS has no other reason for this status.
        if failure.status() == 400 && self.target.pool.is_some() && self.is_https() {
            failure = failure.recoded(Code::SpecAcceptRejected);
        }
        failure.note(Clue::ByIgnition, true);
        failure.note(Clue::PlatformService, is_platform_service(&self.target.url));
        if let Some(pool) = &self.target.pool {
            mcs::note_pool(&mut failure, pool);
        }
        FailedAttempt {
            failure,
            target: self.target.clone(),
            attempt: self.attempt,
            needs_network: false,
        }
    }

    fn is_https(&self) -> bool {
        self.target.url.starts_with("https:")
    }
}

/// Go's error is `Get "URL": CAUSE`, in old releases without the quotes.
fn split_request(error: &str) -> Option<(Target, &str)> {
    let (request, cause) = error.split_once(": ")?;
    let (_, url) = request.split_once(' ')?;
    Some((target_of(url.trim_matches('"')), cause))
}

fn target_of(url: &str) -> Target {
    Url::parse(url).map_or_else(|_| Target::default(), |url| Target::of_url(&url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors_in(text: &str) -> Log {
        const LONGEST: usize = 4096;
        let mut log = Log::default();
        for line in text.lines() {
            log.feed(&line[..line.len().min(LONGEST)], line.len() >= LONGEST);
        }
        log
    }

    fn code_after(lines: &[&str]) -> Option<Code> {
        Some(errors_in(&lines.join("\n")).fault()?.failure.code())
    }

    #[test]
    fn the_dump_is_never_taken_for_an_error() {
        let errors = errors_in(concat!(
            "CRITICAL : files: op(1): [failed]   writing file\n",
            "CRITICAL : Ignition failed: failed to create files: no space\n",
            "files failed\nFull config:\n{\n",
            "  \"contents\": \"CRITICAL : Ignition failed: SECRET GET error: SECRET\"\n}\n",
        ));
        assert_eq!(errors.cause(), Some("failed to create files: no space"));
        assert_eq!(errors.detail(), None);
    }

    #[test]
    fn journal_lines_have_no_level() {
        let errors = errors_in(concat!(
            "error at $.systemd.units.0.contents, line 1 col 9: invalid unit content: SECRET\n",
            "failed to acquire config: config is not valid\n",
            "Ignition failed: config is not valid\n",
        ));
        assert_eq!(errors.cause(), Some("config is not valid"));
        let detail = "error at $.systemd.units.0.contents, line 1 col 9: invalid unit content";
        assert_eq!(errors.detail(), Some(detail));
    }

    #[test]
    fn a_download_fails_until_one_works() {
        let failing = "INFO     : files: op(1): GET result: Internal Server Error\n";
        assert_eq!(
            errors_in(failing).failing_download(),
            Some("GET result: Internal Server Error")
        );
        let mended = format!("{failing}INFO     : GET result: OK\n");
        assert_eq!(errors_in(&mended).failing_download(), None);
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_read() {
        let long = format!("Ignition failed: https://{}@host/\n", "SECRET".repeat(9000));
        assert_eq!(errors_in(&long).cause(), Some("https:[hidden]"));
        assert_eq!(
            errors_in(&format!("{long}panic: nil\n")).cause(),
            Some("panic: nil")
        );
    }

    #[test]
    fn last_words_may_follow_the_dump_on_its_last_line() {
        let errors = errors_in("Full config:\n{\n}CRITICAL : Ignition failed: no space");
        assert_eq!(errors.cause(), Some("no space"));
    }

    #[test]
    fn a_platform_may_say_no_once() {
        let attempt = "PUT http://metadata.demo.test/latest/api/token: attempt #";
        let (first, second) = (format!("{attempt}1"), format!("{attempt}2"));
        let not_found = "PUT result: Not Found";
        assert_eq!(code_after(&[&first, not_found]), None);
        assert_eq!(code_after(&[&second, not_found]), Some(Code::HttpNotFound));
        let unavailable = "PUT result: Service Unavailable";
        assert_eq!(code_after(&[&first, unavailable]), Some(Code::Http5xx));
        let next = "GET https://api-int.demo.test:22623/config/worker: attempt #1";
        assert_eq!(code_after(&[&first, unavailable, next]), None);
    }

    #[test]
    fn a_request_that_lost_the_race_for_the_pointer_never_hides_the_configs() {
        let (config, v4, v6) = (
            "https://api-int.demo.test:22623/config/worker",
            "http://169.254.169.254/openstack/latest/user_data",
            "http://[fe80::a9fe:a9fe%25ens3]/openstack/latest/user_data",
        );
        let unreachable = format!("GET error: Get \"{v6}\": dial tcp: connect: no route to host");
        let untrusted =
            format!("GET error: Get \"{config}\": x509: certificate signed by unknown authority");
        for (answer, code) in [
            (&*untrusted, Code::CertUnknownCa),
            ("GET result: Bad Gateway", Code::Http5xx),
        ] {
            let mut text = format!("GET {v4}: attempt #1\nGET {v6}: attempt #1\nGET result: OK");
            for n in 1..5 {
                let own = format!("GET {config}: attempt #{n}");
                let lost = format!("{unreachable}\nGET {v6}: attempt #{}", n + 1);
                text += &match n % 2 {
                    0 => format!("\n{own}\n{lost}\n{answer}"),
                    _ => format!("\n{own}\n{answer}\n{lost}\nGET result: Not Found"),
                };
            }
            let lines: Vec<_> = text.lines().collect();
            for (start, end) in (0..=lines.len()).flat_map(|end| (0..end).map(move |at| (at, end)))
            {
                let cut = &lines[start..end];
                let mut after_attempt = cut.iter().skip_while(|line| !line.contains("worker: att"));
                if after_attempt.any(|line| *line == answer) || cut.contains(&&*untrusted) {
                    assert_eq!(code_after(cut), Some(code), "{cut:#?}");
                } else if start == 0 {
                    assert_eq!(code_after(cut), None, "{cut:#?}");
                }
            }
        }
    }

    /// The wording of releases and of faults that the recorded logs lack.
    #[test]
    fn older_and_newer_go_is_understood() {
        for (error, code) in [
            (
                "Get https://h:22623/config/worker: dial tcp 192.0.2.5:22623: getsockopt: connection refused",
                Code::TcpRefused,
            ),
            (
                "Get https://h/a: x509: certificate has expired or is not yet valid",
                Code::CertInvalid,
            ),
            (
                r#"Get "https://h/a": tls: failed to verify certificate: x509: certificate signed by unknown authority"#,
                Code::CertUnknownCa,
            ),
            (
                r#"Get "https://h/a": tls: failed to verify certificate: x509: certificate is valid for 9 names, but none matched h"#,
                Code::CertNameMismatch,
            ),
            (r#"Get "https://h/EOF?EOF": novel"#, Code::Delegated),
        ] {
            let line = format!("GET error: {error}");
            assert_eq!(code_after(&[&line]), Some(code), "{error}");
        }
    }

    #[test]
    fn an_attempt_that_ran_out_of_total_time_says_nothing_new() {
        let lines = [
            "GET result: Bad Gateway",
            r#"GET error: Get "http://h/a": context deadline exceeded"#,
        ];
        assert_eq!(code_after(&lines), Some(Code::Http5xx));
    }
}
