//! Finds the config where this release of Ignition would, on this platform.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ignfetch::cmdline::Cmdline;
use ignfetch::fetch::Source;
use ignfetch::time::{Clock, sleep};
use ignfetch::url::{Url, scheme_of};

use crate::host::{Poller, kernel_cmdline, tool, variable};
use crate::ignition::Release;
use crate::ignition::search::{config_files, first_present, from_qemu, url_argument};

/// Where QEMU has no `fw_cfg`, and offers the config as a disk.
const QEMU_USES_DISK: bool = cfg!(any(target_arch = "s390x", target_arch = "powerpc64"));
const QEMU_DISK_WAIT: Duration = Duration::from_secs(20);

pub enum Found {
    Config(Source<'static>),
    Nothing,
    /// Only Ignition can tell, for this reason.
    Unknown(String),
}

pub async fn find(platform: &str, release: &Release, poller: &Poller) -> Found {
    if let Some(found) = from_cmdline(Cmdline::new(kernel_cmdline()), release) {
        return found;
    }
    if let Some(source) = first_present(config_files(Some(release))) {
        return Found::Config(source);
    }
    match platform {
        "metal" => Found::Nothing,
        "file" => Found::Config(Source::Path(
            variable("IGNITION_CONFIG_FILE").map_or("config.ign", |path| path.leak()),
        )),
        "qemu" if QEMU_USES_DISK => from_qemu_disk(poller).await,
        "qemu" => from_fw_cfg(poller).await,
        _ => Found::Unknown(format!("the config comes from the platform '{platform}'")),
    }
}

fn from_cmdline(cmdline: Cmdline<'static>, release: &Release) -> Option<Found> {
    let names_device = || {
        cmdline.arguments().any(|argument| {
            matches!(
                argument.name,
                "ignition.config.device" | "ignition.config.path"
            )
        })
    };
    match url_argument(Some(release)) {
        // Ignition boots on without such a URL.
        Some(url)
            if scheme_of(url).is_none() || (release.may_be_newer() && Url::parse(url).is_err()) =>
        {
            Some(Found::Unknown(
                "ignition.config.url is no URL, so Ignition will not use it".into(),
            ))
        }
        Some(url) => Some(Found::Config(Source::Url(url))),
        None if release.may_be_newer() && names_device() => Some(Found::Unknown(
            "the config comes from ignition.config.device".into(),
        )),
        None => None,
    }
}

async fn from_fw_cfg(poller: &Poller) -> Found {
    let has_driver = || Path::new("/sys/firmware/qemu_fw_cfg").exists();
    if !has_driver() {
        load_module(poller, "qemu_fw_cfg").await;
    }
    match from_qemu() {
        Some(source @ Source::Path(_)) => Found::Config(source),
        _ if has_driver() => Found::Nothing,
        _ => Found::Unknown("QEMU's fw_cfg cannot be read".into()),
    }
}

async fn from_qemu_disk(poller: &Poller) -> Found {
    load_module(poller, "virtio_blk").await;
    let give_up_at = poller.now() + QEMU_DISK_WAIT;
    while poller.now() < give_up_at {
        if let Some(source) = from_qemu() {
            return Found::Config(source);
        }
        sleep(poller, Duration::from_millis(200)).await;
    }
    Found::Unknown("the virtio disk 'ignition' has not appeared".into())
}

async fn load_module(poller: &Poller, name: &str) {
    tool::run(poller, Command::new("modprobe").arg(name), &mut |_| {}).await;
}
