//! Spec versions, and which of them an Ignition accepts.

use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    major: u16,
    minor: u16,
    experimental: bool,
}

impl Spec {
    /// The newest stable specs that this build knows.
    pub const NEWEST: Self = Self::stable(3, 6);
    pub const NEWEST_2: Self = Self::stable(2, 4);

    pub const fn stable(major: u16, minor: u16) -> Self {
        Self {
            major,
            minor,
            experimental: false,
        }
    }

    /// Reads a version as Ignition does. `None` for one that no Ignition would take, such as `3.3`
    /// or `3.3.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, metadata) = text.split_once('+').unwrap_or((text, ""));
        let (numbers, prerelease) = text.split_once('-').unwrap_or((text, ""));
        let mut numbers = numbers.split('.').map(|number| number.parse::<u16>().ok());
        let (major, minor, patch) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let experimental = prerelease == "experimental";
        let exact = patch == 0 && numbers.next().is_none() && metadata.is_empty();
        (exact && (experimental || prerelease.is_empty())).then_some(Self {
            major,
            minor,
            experimental,
        })
    }

    pub const fn major(self) -> u16 {
        self.major
    }

    /// Whether this version has what `major.minor.0` brought.
    pub fn is_at_least(self, major: u16, minor: u16) -> bool {
        (self.major, self.minor) >= (major, minor)
    }

    /// Whether a document of version `found` passes when `self` is the newest accepted.
    /// An experimental spec passes only when it is named itself.
    pub fn accepts(self, found: Self) -> bool {
        found == self
            || (found.major == self.major
                && !found.experimental
                && found.minor <= self.newest_stable().minor)
    }

    /// The stable spec to ask a server for.
    pub fn newest_stable(self) -> Self {
        Self::stable(
            self.major,
            self.minor.saturating_sub(self.experimental.into()),
        )
    }

    /// The next version to ask for after a server rejects this one. No MCS serves less than 3.1
    /// or 2.2.
    pub fn step_down(self) -> Option<Self> {
        let oldest_served = if self.major == 2 { 2 } else { 1 };
        (self.minor > oldest_served).then(|| Self::stable(self.major, self.minor - 1))
    }

    /// The newest known spec that documents of this one may be mixed with.
    pub fn newest_of_line(self) -> Self {
        if self.major == 2 {
            Self::NEWEST_2
        } else {
            Self::NEWEST
        }
    }

    /// Whether this version may have features that this build has never heard of.
    pub fn is_unknown(self) -> bool {
        self.is_at_least(Self::NEWEST.major, Self::NEWEST.minor + 1)
    }

    /// The key under `ignition.config` that lists a document's children.
    pub fn children_key(self) -> &'static str {
        if self.major == 2 { "append" } else { "merge" }
    }

    pub fn oldest_of_major(self) -> Self {
        Self::stable(self.major, 0)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.experimental {
            "-experimental"
        } else {
            ""
        };
        write!(f, "{}.{}.0{suffix}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_ignition_reads_them() {
        for text in ["3.3.0", "03.3.0", "3.3.0-", "3.3.0+"] {
            assert_eq!(Spec::parse(text), Some(Spec::stable(3, 3)), "{text}");
        }
        for text in [
            "",
            "3.3",
            "3.3.1",
            "3.3.0+x",
            "3.3.0.0",
            "3.3.0-rc1",
            " 3.3.0",
            "v3.3.0",
        ] {
            assert_eq!(Spec::parse(text), None, "{text}");
        }
    }

    #[test]
    fn an_experimental_spec_passes_only_when_named() {
        let experimental = Spec::parse("3.4.0-experimental").unwrap();
        assert!(!Spec::stable(3, 3).accepts(experimental));
        assert!(!Spec::stable(3, 4).accepts(experimental));
        assert!(experimental.accepts(experimental));
        assert!(experimental.accepts(Spec::stable(3, 3)));
        assert!(!experimental.accepts(Spec::stable(3, 4)));
        assert!(!experimental.accepts(Spec::stable(2, 2)));
    }
}
