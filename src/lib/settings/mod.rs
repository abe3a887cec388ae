//! The settings, from flags, kernel arguments and the settings file.

mod assignment;
pub mod file;
mod name;
mod sources;
mod subset;
#[cfg(test)]
mod tests;
mod values;

use core::time::Duration;

use crate::config::{Digest, Spec};
use crate::failure::{Failure, State};
use crate::fetch::{Job, Source};
use crate::net::Backend;
use crate::report::{MOST_SINKS, Sink};
use crate::url::{Url, scheme_of};

pub use assignment::{Assignment, Complaint, Origin, Rule};
pub use name::{Name, is_plain_name};
pub use sources::Sources;
pub use values::boolean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delegate {
    Auto,
    /// All TLS is left to stock Ignition.
    Always,
    /// Stock Ignition fetches nothing.
    Never,
}

#[derive(Clone)]
pub struct Settings<'a> {
    pub out: &'a str,
    pub spec: Option<Spec>,
    pub report: heapless::Vec<Sink<'a>, MOST_SINKS>,
    pub report_ca: Option<&'a str>,
    pub report_token: Option<&'a str>,
    pub report_proxy: Option<&'a str>,
    pub hash: Option<Digest>,
    pub ca: Option<&'a str>,
    pub proxy: Option<&'a str>,
    pub no_proxy: &'a str,
    pub delegate: Delegate,
    /// Without it, first boot is followed if there is a sink.
    pub firstboot: Option<bool>,
    pub logs: bool,
    pub net: Backend,
    pub deadline: Option<Duration>,
    pub attempts: Option<u32>,
    pub heartbeat: Duration,
    pub stuck_after: Option<Duration>,
    pub max_size: u32,
    pub ntp: Option<&'a str>,
    pub console: Option<&'a str>,
    pub json: bool,
    pub exec: Option<&'a str>,
    /// FIPS mode, which makes `delegate` be `Always` whatever was set.
    is_fips: bool,
    holds_secret: bool,
    /// For each of [`Name::GUARDS`], the bad value that has the last word.
    broken_guards: [Option<Complaint<'a>>; Name::GUARDS.len()],
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self {
            out: "/run/ignfetch/user.ign",
            spec: None,
            report: heapless::Vec::new(),
            report_ca: None,
            report_token: None,
            report_proxy: None,
            hash: None,
            ca: None,
            proxy: None,
            no_proxy: "",
            delegate: Delegate::Auto,
            firstboot: None,
            logs: false,
            net: Backend::Auto,
            deadline: None,
            attempts: None,
            heartbeat: Duration::from_secs(30),
            stuck_after: None,
            max_size: Job::DEFAULT_MAX_SIZE,
            ntp: None,
            console: None,
            json: false,
            exec: None,
            is_fips: false,
            holds_secret: false,
            broken_guards: [None; _],
        }
    }
}

impl<'a> Settings<'a> {
    /// A bad value is passed over, as if it had not been given, and told to `complain`.
    pub fn load(sources: Sources<'a>, complain: &mut dyn FnMut(Complaint<'a>)) -> Self {
        Self::load_on(false, sources, complain)
    }

    /// Loads them on a kernel that may be in FIPS mode without the argument.
    pub fn load_on(
        has_fips_kernel: bool,
        sources: Sources<'a>,
        complain: &mut dyn FnMut(Complaint<'a>),
    ) -> Self {
        let mut settings = Self {
            is_fips: has_fips_kernel || sources.cmdline.value("fips") == Some("1"),
            ..Self::default()
        };
        if let Err(complaint) = sources.file.map_err(Complaint::about_file) {
            // The file may have set any of them.
            settings.broken_guards.fill(Some(complaint));
            complain(complaint);
        }
        // `delegate` goes first, since it decides which sinks and proxies are allowed.
        for is_its_turn in [true, false] {
            for assignment in sources.assignments() {
                let name = assignment.name();
                if name != Some(Name::Report) && (name == Some(Name::Delegate)) == is_its_turn {
                    settings.apply(assignment).unwrap_or_else(&mut *complain);
                }
            }
            if settings.is_fips {
                settings.delegate = Delegate::Always;
            }
        }
        settings.load_sinks(sources, complain);
        settings.keep_token_off_plain_sinks(sources);
        let mut written =
            (sources.assignments()).chain(file::commented_out(sources.file.unwrap_or("")));
        settings.holds_secret = written.any(|assignment| assignment.is_secret());
        settings
    }

    /// Whether the sources hold a token or a password, even in a line that has no effect.
    pub fn holds_secret(&self) -> bool {
        self.holds_secret
    }

    /// Why all TLS is left to stock Ignition, if it is.
    pub fn why_no_tls(&self) -> Option<&'static str> {
        let why = if self.is_fips {
            "fips=1"
        } else {
            "delegate=always"
        };
        (self.delegate == Delegate::Always).then_some(why)
    }

    /// Fails while `hash`, `ca` or `proxy` is bad: to go on without one would fetch something else,
    /// or by another way, than was asked for.
    pub fn check_guards(&self) -> Result<(), Failure> {
        match self.broken_guards.iter().flatten().next() {
            Some(complaint) => Err(complaint.failure().starting_as(State::Failed)),
            None => Ok(()),
        }
    }

    pub fn job(&self, source: Source<'a>) -> Result<Job<'a>, Failure> {
        self.check_guards()?;
        Ok(Job {
            spec: self.spec,
            hash: self.hash,
            ca: self.ca,
            proxy: self.proxy,
            no_proxy: self.no_proxy,
            ntp: self.ntp,
            deadline: self.deadline,
            attempts: self.attempts,
            stuck_after: self.stuck_after,
            max_size: self.max_size,
            ..Job::new(source)
        })
    }

    /// A source replaces the list of a lower one only once it gives a good value, so that someone
    /// still hears of the mistake.
    fn load_sinks(&mut self, sources: Sources<'a>, complain: &mut dyn FnMut(Complaint<'a>)) {
        let mut list_from = None;
        for assignment in sources.assignments() {
            if assignment.name() != Some(Name::Report) {
                continue;
            }
            let from = Some(core::mem::discriminant(&assignment.origin));
            let lower = (from != list_from).then(|| core::mem::take(&mut self.report));
            match self.apply(assignment) {
                Ok(()) => list_from = from,
                Err(complaint) => {
                    complain(complaint);
                    if let Some(lower) = lower {
                        self.report = lower;
                    }
                }
            }
        }
    }

    /// An HTTPS sink shows that the token is meant to be private, even once FIPS mode, a typo or a
    /// higher source has removed that sink.
    fn keep_token_off_plain_sinks(&mut self, sources: Sources<'a>) {
        let is_https_sink = |assignment: Assignment<'_>| {
            let scheme = assignment.value.and_then(scheme_of).unwrap_or("");
            assignment.name() == Some(Name::Report) && scheme.eq_ignore_ascii_case("https")
        };
        if sources.assignments().any(is_https_sink) {
            for sink in &mut self.report {
                sink.takes_token &= sink.url.is_https();
            }
            // The real root gets a copy of these settings, and would not know of a removed sink.
            let has_https_sink = self.report.iter().any(|sink| sink.url.is_https());
            self.report_token = self.report_token.filter(|_| has_https_sink);
        }
    }

    fn apply(&mut self, assignment: Assignment<'a>) -> Result<(), Complaint<'a>> {
        if let Some((guard, rule)) = assignment.stray_guard() {
            let complaint = Complaint {
                setting: Some(guard.text()),
                ..assignment.complaint(rule)
            };
            self.set_guard(guard, Some(complaint));
            return Err(complaint);
        }
        let outcome = (assignment.parts()).and_then(|(name, value)| self.set(name, value));
        let outcome = outcome.map_err(|rule| assignment.complaint(rule));
        if let Some(name) = assignment.name() {
            self.set_guard(name, outcome.err());
        }
        outcome
    }

    fn set_guard(&mut self, name: Name, complaint: Option<Complaint<'a>>) {
        if let Some(guard) = Name::GUARDS.iter().position(|guard| *guard == name) {
            self.broken_guards[guard] = complaint;
        }
    }

    fn set(&mut self, name: Name, value: &'a str) -> Result<(), Rule> {
        use values::{optional, unlimited_or};
        match name {
            Name::Out => self.out = values::file_path(value)?,
            Name::Spec => self.spec = optional(value, values::spec)?,
            Name::Report if value.is_empty() => self.report.clear(),
            Name::Report => self.add_sink(value)?,
            Name::ReportCa => self.report_ca = optional(value, values::trust)?,
            Name::ReportToken => self.report_token = optional(value, values::token)?,
            Name::ReportProxy => {
                self.report_proxy = optional(self.without_own_tls(value)?, values::proxy)?
            }
            Name::Hash => self.hash = Some(Digest::parse(value)?),
            Name::Ca => self.ca = optional(value, values::trust)?,
            Name::Proxy => self.proxy = optional(value, values::proxy)?,
            Name::NoProxy => self.no_proxy = value,
            Name::Delegate => self.delegate = values::delegate(value)?,
            Name::Firstboot => self.firstboot = Some(boolean(value)?),
            Name::Logs => self.logs = boolean(value)?,
            Name::Net => self.net = values::backend(value)?,
            Name::Deadline => self.deadline = unlimited_or(value, values::period)?,
            Name::Attempts => self.attempts = unlimited_or(value, values::count)?,
            Name::Heartbeat => self.heartbeat = values::period(value)?,
            Name::StuckAfter => self.stuck_after = optional(value, values::duration)?,
            Name::MaxSize => self.max_size = values::size(value)?,
            Name::Ntp => self.ntp = optional(value, values::server)?,
            Name::Console => self.console = optional(value, Ok)?,
            Name::Json => self.json = boolean(value)?,
            Name::Exec => self.exec = optional(value, Ok)?,
        }
        Ok(())
    }

    fn without_own_tls(&self, url: &'a str) -> Result<&'a str, Rule> {
        let needs_tls = Url::parse(url).is_ok_and(|url| url.is_https());
        if needs_tls && self.delegate == Delegate::Always {
            return Err(match self.is_fips {
                true => "fips=1 leaves all TLS to Ignition, so it cannot be https://",
                false => "delegate=always leaves all TLS to Ignition, so it cannot be https://",
            });
        }
        Ok(url)
    }

    fn add_sink(&mut self, text: &'a str) -> Result<(), Rule> {
        let sink = Sink::parse(self.without_own_tls(text)?)?;
        if self.report.iter().any(|known| known.text == text) {
            return Ok(());
        }
        self.report
            .push(sink)
            .or(Err("there may be at most 4 sinks"))
    }
}
