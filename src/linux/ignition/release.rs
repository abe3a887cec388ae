//! Which Ignition the image has, and all that follows from its version.

use std::fs;
use std::path::{Path, PathBuf};

use ignfetch::config::Spec;
use ignfetch::fetch::Stock;

use crate::host::{RUN_DIRECTORY, in_initramfs, read_fact};

/// Major and minor.
type Number = (u16, u16);

/// Each spec, after the first release that had it as stable.
const SPECS: [(Number, Number); 12] = [
    ((0, 4), (2, 0)),
    ((0, 17), (2, 1)),
    ((0, 22), (2, 2)),
    ((0, 29), (2, 3)),
    ((0, 35), (2, 4)),
    ((2, 0), (3, 0)),
    ((2, 3), (3, 1)),
    ((2, 7), (3, 2)),
    ((2, 11), (3, 3)),
    ((2, 15), (3, 4)),
    ((2, 20), (3, 5)),
    ((2, 26), (3, 6)),
];

const NEWEST_KNOWN: Number = (2, 26);

#[derive(Clone, Default)]
pub struct Release {
    /// Such as `2.21.0`; empty if unknown.
    pub version: String,
    /// Its experimental spec, which stands for that one and all stable ones before it.
    pub spec: Option<Spec>,
}

impl Release {
    /// Reads a line of `ignition --version`. Distributions add words of their own, as in
    /// `Ignition Debian 2.14.0+ds1-1+b6`.
    pub fn named_in(line: &str) -> Option<Self> {
        let words = line.split(|c: char| !c.is_ascii_graphic());
        let mut words = words.map(|word| word.trim_start_matches('v'));
        Some(Self {
            version: words.find(|word| number_of(word).is_some())?.into(),
            spec: None,
        })
    }

    /// The spec that its version is known to bring.
    pub fn listed_spec(&self) -> Option<Spec> {
        let number = self.number().filter(|_| !self.may_be_newer())?;
        let (_, (major, minor)) = SPECS.iter().rfind(|(first, _)| *first <= number)?;
        Spec::parse(&format!("{major}.{}.0-experimental", minor + 1))
    }

    pub fn remember(&self) {
        let spec = self.spec.map(|spec| spec.to_string()).unwrap_or_default();
        let _ = fs::create_dir_all(RUN_DIRECTORY)
            .and_then(|()| fs::write(record_path(), format!("{spec}:{}\n", self.version)));
    }

    /// What a fetch stage of this boot has learnt.
    pub fn recall() -> Option<Self> {
        let record = read_fact(record_path())?;
        let (spec, version) = record.split_once(':')?;
        Some(Self {
            version: version.into(),
            spec: Spec::parse(spec),
        })
    }

    /// What has been learnt, but only in an initramfs, where it cannot date from before an update.
    pub fn of_this_initramfs() -> Option<Self> {
        in_initramfs().then(Self::recall)?
    }

    /// How a fetch in its place must look. `spec` is the setting of that name.
    pub fn as_stock(&self, spec: Option<Spec>) -> Stock<'_> {
        const SPEC_2_2: Spec = Spec::stable(2, 2);
        // Debian builds it with its own, newer Go libraries.
        let is_upstream = !self.version.contains("+ds");
        Stock {
            version: if self.version.is_empty() {
                "unknown"
            } else {
                &self.version
            },
            asks_for: (spec.is_none() && self.is_within((0, 22), (0, 35))).then_some(SPEC_2_2),
            falls_back_to_http_proxy: is_upstream && self.is_within((0, 0), (2, 14)),
        }
    }

    /// Whether it has no fetch stage, so that `disks` fetches.
    pub fn fetches_in_disks(&self) -> bool {
        self.is_within((0, 0), (0, 33)) || self.is_within((2, 0), (2, 0))
    }

    fn is_within(&self, first: Number, last: Number) -> bool {
        self.number()
            .is_some_and(|number| (first..=last).contains(&number))
    }

    fn number(&self) -> Option<Number> {
        number_of(&self.version)
    }

    pub fn is_of_spec_2(&self) -> bool {
        self.number().is_some_and(|(major, _)| major == 0)
    }

    /// Whether it may have what came after the newest known release: more places for `user.ign`,
    /// and other rules for kernel arguments.
    pub fn may_be_newer(&self) -> bool {
        let is_past =
            |number| number > NEWEST_KNOWN || (number == NEWEST_KNOWN && self.is_snapshot());
        self.number().is_none_or(is_past)
    }

    /// Whether its version leaves open if it has what came after the newest known release.
    /// Distributions backport features and keep the number.
    pub fn may_have_backports(&self) -> bool {
        !self.is_of_spec_2() && self.number().is_none_or(|number| number <= NEWEST_KNOWN)
    }

    pub fn is_known(&self) -> bool {
        self.is_of_spec_2() || !(self.may_be_newer() || self.is_snapshot())
    }

    /// As `git describe` marks a build between releases.
    fn is_snapshot(&self) -> bool {
        self.version.contains("-g")
    }
}

fn number_of(version: &str) -> Option<Number> {
    let mut parts = version.split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

fn record_path() -> PathBuf {
    Path::new(RUN_DIRECTORY).join("ignition-release")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(line: &str) -> Release {
        Release::named_in(line).unwrap_or_default()
    }

    #[test]
    fn known_releases_need_no_probe() {
        for (line, newest_stable) in [
            ("Ignition v0.32.0-5-g1a2b3c4", "2.3.0"),
            ("Ignition 0.35.1", "2.4.0"),
            ("Ignition 2.6.0", "3.1.0"),
            ("Ignition 2.9.0", "3.2.0"),
            ("Ignition Debian 2.14.0+ds1-1+b6", "3.3.0"),
            ("Ignition 2.19.0", "3.4.0"),
            ("Ignition v2.25.1", "3.5.0"),
            ("Ignition 2.26.0", "3.6.0"),
        ] {
            let release = release(line);
            assert!(release.is_known() && !release.may_be_newer(), "{line}");
            let spec = release.listed_spec().unwrap();
            assert_eq!(spec.newest_stable().to_string(), newest_stable);
        }
    }

    #[test]
    fn old_releases_have_their_own_ways() {
        for (version, fetches_in_disks, falls_back) in [
            ("v0.32.0-5-g1a2b3c4", true, true),
            ("0.33.0", true, true),
            ("0.34.0", false, true),
            ("2.0.1", true, true),
            ("2.1.0", false, true),
            ("2.14.0", false, true),
            ("Debian 2.14.0+ds1-1+b6", false, false),
            ("2.15.0", false, false),
            ("was not built properly", false, false),
        ] {
            let release = release(version);
            let found = release.as_stock(None).falls_back_to_http_proxy;
            assert_eq!(
                (release.fetches_in_disks(), found),
                (fetches_in_disks, falls_back),
                "{version}"
            );
        }
    }

    #[test]
    fn all_others_are_probed() {
        for line in [
            "Ignition 2.27.0",
            "Ignition 3.0.0",
            "Ignition v2.25.1-50-g1a2b3c4",
            "Ignition was not built properly",
            "",
        ] {
            assert!(!release(line).is_known(), "{line}");
        }
    }
}
