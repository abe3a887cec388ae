//! One setting as it was written, and how a mistake in it is pointed out.

use core::fmt::{self, Display};

use super::name::{Name, is_plain_name};
use crate::failure::{Code, Failure};
use crate::url::Url;

/// The rule that a value breaks. It never quotes the value, which may be secret.
pub type Rule = &'static str;

pub const PATH: &str = "/etc/ignfetch.conf";

/// Stands for the value of a guard that lies inside the quotes of another kernel argument.
pub(super) const SWALLOWED: &str = "\"";
const WRONG_PREFIX: Rule = "the name must have exactly the prefix \"ignfetch.\"";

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
    /// The name as written, without `--` or `ignfetch.`. A kernel argument that has another
    /// prefix is here whole, with its value.
    pub key: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Assignment<'a> {
    pub fn name(&self) -> Option<Name> {
        Name::parse(self.key)
    }

    /// The setting that a kernel argument with a wrong prefix was meant for.
    fn misprefixed(&self) -> Option<Name> {
        Name::at_end_of(self.key.split_once('=')?.0)
    }

    /// The setting and its value, or else what is wrong with the way they are written.
    pub(super) fn parts(&self) -> Result<(Name, &'a str), Rule> {
        if [self.key, self.value.unwrap_or("")]
            .iter()
            .any(|text| text.contains('\u{fffd}'))
        {
            return Err("it holds bytes that are not UTF-8; save it as UTF-8");
        }
        match (self.name(), self.value) {
            (Some(name), Some(value)) => Ok((name, value)),
            (Some(name), None) if name.is_switch() => Ok((name, "on")),
            (Some(_), None) => Err("it needs a value"),
            (None, _) if self.misprefixed().is_some() => Err(WRONG_PREFIX),
            (None, _) => Err("there is no such setting"),
        }
    }

    /// Whether the value is one that `ignfetch-image show` or a report would not repeat.
    pub(super) fn is_secret(&self) -> bool {
        let value = self.value.unwrap_or("");
        match self.name() {
            _ if value.is_empty() => false,
            Some(Name::ReportToken) => true,
            Some(Name::Report | Name::ReportProxy | Name::Proxy) => {
                Url::parse(value).map_or(true, |url| url.holds_secret())
            }
            Some(Name::Exec) => value.contains(char::is_whitespace),
            _ => false,
        }
    }

    /// A `hash` or `ca` that was clearly meant, but stands where it would not be read as one.
    pub(super) fn stray_guard(&self) -> Option<(Name, Rule)> {
        const WITHIN: Rule = "it stands within another setting; give it apart";
        let (name, value) = (self.name(), self.value.unwrap_or(""));
        let holds = |part| value.contains(part) || self.key.contains(part);
        let has_digest = || holds_digest(self.key) || holds_digest(value);
        match name {
            Some(guard @ (Name::Hash | Name::Ca)) if value == SWALLOWED => {
                Some((guard, "it stands within quotes; close the quote before it"))
            }
            Some(Name::Hash) => None,
            None if self.misprefixed() == Some(Name::Hash) => Some((Name::Hash, WRONG_PREFIX)),
            None if self.misprefixed().is_some() && !has_digest() => None,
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
            setting: self
                .name()
                .or(self.misprefixed())
                .map(Name::text)
                .or(misspelt),
            rule,
        }
    }
}

pub(super) fn holds_digest(text: &str) -> bool {
    ["sha256-", "sha512-", "SHA256-", "SHA512-"]
        .iter()
        .any(|start| text.contains(start))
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
            Origin::WholeFile => failure.text("source", PATH),
            Origin::File { line } => failure.text("source", PATH).number("line", line),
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
