//! Which Ignition the image has, and the newest spec that it takes.

use std::fs;
use std::path::{Path, PathBuf};

use ignfetch::config::Spec;

use crate::host::{RUN_DIRECTORY, in_initramfs, read_fact};

const NEWEST_KNOWN: (u16, u16) = (2, 26);

#[derive(Default)]
pub struct Release {
    /// Such as `2.21.0`; empty if unknown.
    pub version: String,
    /// Its experimental spec, which stands for that one and all stable ones before it.
    pub spec: Option<Spec>,
}

impl Release {
    pub fn remember(&self) {
        let spec = self.spec.map(|spec| spec.to_string()).unwrap_or_default();
        let _ = fs::create_dir_all(RUN_DIRECTORY)
            .and_then(|()| fs::write(note(), format!("{spec}:{}\n", self.version)));
    }

    /// What a fetch stage of this boot has learnt.
    pub fn recall() -> Option<Self> {
        let note = read_fact(note())?;
        let (spec, version) = note.split_once(':')?;
        Some(Self {
            version: version.into(),
            spec: Spec::parse(spec),
        })
    }

    /// The same, where it cannot date from before an update.
    pub fn of_this_initramfs() -> Option<Self> {
        in_initramfs().then(Self::recall)?
    }

    /// Major and minor.
    pub fn number_of(version: &str) -> Option<(u16, u16)> {
        let mut parts = version.split('.');
        Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
    }

    pub fn is_of_spec_2(&self) -> bool {
        Self::number_of(&self.version).is_some_and(|(major, _)| major == 0)
    }

    /// Whether it may have what came after the newest known release: more places for `user.ign`,
    /// and other rules for kernel arguments.
    pub fn may_be_newer(&self) -> bool {
        let is_past =
            |number| number > NEWEST_KNOWN || (number == NEWEST_KNOWN && self.is_snapshot());
        Self::number_of(&self.version).is_none_or(is_past)
    }

    pub fn is_known(&self) -> bool {
        self.is_of_spec_2() || !(self.may_be_newer() || self.is_snapshot())
    }

    /// As `git describe` marks a build between releases.
    fn is_snapshot(&self) -> bool {
        self.version.contains("-g")
    }
}

fn note() -> PathBuf {
    Path::new(RUN_DIRECTORY).join("ignition-release")
}
