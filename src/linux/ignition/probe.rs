//! Asks the image's Ignition for its release and its newest spec.

use std::fs::File;
use std::path::Path;

use ignfetch::config::Spec;

use super::Release;
use super::command::IgnitionCommand;
use super::handover::Handover;
use crate::host::{Poller, read_fact, tool};

/// In an initramfs, Ignition is asked only once. `scratch` is a directory to work in.
pub async fn learn(ignition: IgnitionCommand<'_>, scratch: &Path, poller: &Poller) -> Release {
    if let Some(known) = Release::of_this_initramfs() {
        return known;
    }
    let mut release = version(ignition, poller).await;
    if !release.is_known() {
        release.spec = render_nothing(ignition, scratch, poller).await;
    }
    release.spec = release.spec.or(release.listed_spec());
    release.remember();
    release
}

/// The release, without its spec.
pub async fn version(ignition: IgnitionCommand<'_>, poller: &Poller) -> Release {
    let mut release = None;
    let _ = tool::run(
        poller,
        &mut ignition.with_flags(&["--version"]),
        &mut |line| {
            release =
                (release.take()).or_else(|| Release::named_in(&String::from_utf8_lossy(line)));
        },
    )
    .await;
    release.unwrap_or_default()
}

/// Has Ignition render an empty config. It writes its cache in its own experimental spec.
async fn render_nothing(
    ignition: IgnitionCommand<'_>,
    scratch: &Path,
    poller: &Poller,
) -> Option<Spec> {
    let scratch = Handover::new(scratch, File::open("/dev/null").ok()?).ok()?;
    let mut command =
        ignition.with_flags(&["-platform=metal", "-stage=fetch-offline", "-log-to-stdout"]);
    for flag in ["-config-cache", "-state-file", "-neednet"] {
        command.arg(flag).arg(scratch.path(flag));
    }
    scratch.apply_to(&mut command).ok()?;
    let _ = tool::run(poller, &mut command, &mut |_| {}).await;
    let cache = read_fact(scratch.path("-config-cache"))?;
    let (_, rest) = cache.split_once("\"version\"")?;
    Spec::parse(rest.split('"').nth(1)?)
}
