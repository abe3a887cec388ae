//! Where settings are written, and how a mistake there is pointed out.

use core::fmt::{self, Display};

use super::{Rule, file};
use crate::cmdline::Cmdline;
use crate::failure::{Code, Failure};

pub(super) const PREFIX: &str = "ignfetch.";
/// Stands for the value of a guard that lies inside the quotes of another kernel argument.
const SWALLOWED: &str = "\"";

macro_rules! names {
    ($($variant:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Name { $($variant,)* }

        impl Name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn text(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

names! {
    Out "out" Spec "spec" Report "report" ReportCa "report-ca" ReportToken "report-token"
    ReportProxy "report-proxy" Hash "hash" Ca "ca" Proxy "proxy" NoProxy "no-proxy"
    Delegate "delegate" Firstboot "firstboot" Net "net" Deadline "deadline" Attempts "attempts"
    Heartbeat "heartbeat" StuckAfter "stuck-after" MaxSize "max-size" Ntp "ntp" Console "console"
    Json "json" Exec "exec" Logs "logs"
}

impl Name {
    /// The settings without which a fetch must not go on.
    pub(super) const GUARDS: [Self; 3] = [Self::Hash, Self::Ca, Self::Proxy];

    /// Takes either letter case and, as the kernel does, `_` for `-`.
    pub fn parse(text: &str) -> Option<Self> {
        let plain = text.bytes().map(|byte| match byte {
            b'_' => b'-',
            _ => byte.to_ascii_lowercase(),
        });
        let mut all = Self::ALL.iter().copied();
        all.find(|name| name.text().bytes().eq(plain.clone()))
    }

    /// Whether the name alone means "on".
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Firstboot | Self::Json | Self::Logs)
    }
}

/// Whether `word` may be a mistyped name, rather than a secret in the wrong place.
pub fn is_plain_name(word: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || b"-_".contains(&byte);
    (1..=16).contains(&word.len()) && word.bytes().all(allowed)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    WholeFile,
    File { line: usize },
    KernelArgument,
    Flag,
}

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub origin: Origin,
    /// The name as written, without `--` or `ignfetch.`.
    pub key: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Assignment<'a> {
    pub fn name(&self) -> Option<Name> {
        Name::parse(self.key)
    }

    /// A `hash` or `ca` that was clearly meant, but stands where it would not be read as one.
    pub(super) fn stray_guard(&self) -> Option<(Name, Rule)> {
        const WITHIN: Rule = "it stands within another setting; give it apart";
        let (name, value) = (self.name(), self.value.unwrap_or(""));
        let holds = |part| value.contains(part) || self.key.contains(part);
        let has_digest = || {
            ["sha256-", "sha512-", "SHA256-", "SHA512-"]
                .into_iter()
                .any(holds)
        };
        match name {
            Some(guard @ (Name::Hash | Name::Ca)) if value == SWALLOWED => {
                Some((guard, "it stands within quotes; close the quote before it"))
            }
            Some(Name::Hash) => None,
            _ if holds("ignfetch.hash=") => Some((Name::Hash, WITHIN)),
            _ if holds("ignfetch.ca=") => Some((Name::Ca, WITHIN)),
            None if has_digest() => Some((Name::Hash, "a hash is given without the name hash")),
            // Its command may have options of any name.
            Some(Name::Exec) => None,
            _ => (holds("hash=") && has_digest()).then_some((Name::Hash, WITHIN)),
        }
    }

    pub(super) fn complaint(&self, rule: Rule) -> Complaint<'a> {
        let is_stray_line = matches!(self.origin, Origin::File { .. }) && self.value.is_none();
        let misspelt = (is_plain_name(self.key) && !is_stray_line).then_some(self.key);
        Complaint {
            origin: self.origin,
            setting: self.name().map(Name::text).or(misspelt),
            rule,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The settings file, [decoded](file::decoded), or why it could not be read.
    pub file: Result<&'a str, Rule>,
    pub cmdline: Cmdline<'a>,
    pub flags: &'a [Assignment<'a>],
}

impl<'a> Sources<'a> {
    /// From the lowest precedence to the highest.
    pub fn assignments(self) -> impl Iterator<Item = Assignment<'a>> {
        let kernel = self.cmdline.arguments().filter_map(|argument| {
            Some(Assignment {
                origin: Origin::KernelArgument,
                key: argument.name.strip_prefix(PREFIX)?,
                value: argument.value,
            })
        });
        file::assignments(self.file.unwrap_or(""))
            .chain(kernel)
            .chain(self.swallowed_guards())
            .chain(self.flags.iter().copied())
    }

    /// A stray quote hides the arguments after it from us, though Ignition still sees its URL there.
    fn swallowed_guards(self) -> impl Iterator<Item = Assignment<'a>> {
        [Name::Hash, Name::Ca].into_iter().filter_map(move |guard| {
            let is_it = |name: &str| name.strip_prefix(PREFIX).and_then(Name::parse) == Some(guard);
            let is_written = self
                .cmdline
                .arguments_ignoring_quotes()
                .any(|found| is_it(found.name));
            let is_read = self.cmdline.arguments().any(|found| is_it(found.name));
            (is_written && !is_read).then_some(Assignment {
                origin: Origin::KernelArgument,
                key: guard.text(),
                value: Some(SWALLOWED),
            })
        })
    }
}

/// A setting that was not understood. It holds no value, since any may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Complaint<'a> {
    pub origin: Origin,
    pub setting: Option<&'a str>,
    pub rule: Rule,
}

impl Complaint<'_> {
    pub const fn about_file(rule: Rule) -> Self {
        Self {
            origin: Origin::WholeFile,
            setting: None,
            rule,
        }
    }

    pub fn failure(&self) -> Failure {
        let mut failure = Failure::new(Code::ArgsInvalid);
        if let Some(setting) = self.setting {
            failure = failure.text("setting", setting);
        }
        failure = match self.origin {
            Origin::WholeFile => failure.text("source", file::PATH),
            Origin::File { line } => failure.text("source", file::PATH).number("line", line),
            Origin::KernelArgument => failure.text("source", "kernel command line"),
            Origin::Flag => failure.text("source", "flag"),
        };
        failure.text("rule", self.rule)
    }
}

/// As a usage error.
impl Display for Complaint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--{}: {}", self.setting.unwrap_or("..."), self.rule)
    }
}
