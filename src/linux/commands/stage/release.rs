//! Asks the image's Ignition for its release and its newest spec.

use std::fs::File;

use ignfetch::config::Spec;

use super::Task;
use crate::host::{Poller, read_fact, tool};
use crate::ignition::Release;
use crate::ignition::handover::Handover;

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

/// In an initramfs, Ignition is asked only once.
pub async fn learn(task: Task<'_>, poller: &Poller) -> Release {
    if let Some(known) = Release::of_this_initramfs() {
        return known;
    }
    let mut version = None;
    let mut command = task.ignition.with_flags(&["--version"]);
    tool::run(poller, &mut command, &mut |line| {
        version = version
            .take()
            .or_else(|| version_in(&String::from_utf8_lossy(line)).map(String::from));
    })
    .await;
    let mut release = Release {
        version: version.unwrap_or_default(),
        spec: None,
    };
    if !release.is_known() {
        release.spec = probe(task, poller).await;
    }
    if release.spec.is_none() && !release.may_be_newer() {
        release.spec = Release::number_of(&release.version).and_then(spec_of);
    }
    release.remember();
    release
}

/// Distributions add words of their own, as in `Ignition Debian 2.14.0+ds1-1+b6`.
fn version_in(line: &str) -> Option<&str> {
    let words = line
        .split_whitespace()
        .map(|word| word.trim_start_matches('v'));
    words
        .into_iter()
        .find(|word| Release::number_of(word).is_some())
}

fn spec_of(release: Number) -> Option<Spec> {
    let (_, (major, minor)) = SPECS.iter().rfind(|(first, _)| *first <= release)?;
    Spec::parse(&format!("{major}.{}.0-experimental", minor + 1))
}

/// Has Ignition render an empty config. It writes its cache in its own experimental spec.
async fn probe(task: Task<'_>, poller: &Poller) -> Option<Spec> {
    let scratch = Handover::new(task.directory(), File::open("/dev/null").ok()?).ok()?;
    let mut command =
        task.ignition
            .with_flags(&["-platform=metal", "-stage=fetch-offline", "-log-to-stdout"]);
    for flag in ["-config-cache", "-state-file", "-neednet"] {
        command.arg(flag).arg(scratch.path(flag));
    }
    scratch.apply_to(&mut command).ok()?;
    tool::run(poller, &mut command, &mut |_| {}).await;
    let cache = read_fact(scratch.path("-config-cache"))?;
    let (_, rest) = cache.split_once("\"version\"")?;
    Spec::parse(rest.split('"').nth(1)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(line: &str) -> Release {
        Release {
            version: version_in(line).unwrap_or("").into(),
            spec: None,
        }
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
            let spec = Release::number_of(&release.version)
                .and_then(spec_of)
                .unwrap();
            assert_eq!(spec.newest_stable().to_string(), newest_stable);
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
