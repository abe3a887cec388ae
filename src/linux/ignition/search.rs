//! Finds the config where Ignition and coreos-installer put it. The first place that holds one
//! wins, even if what it holds is empty or broken.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ignfetch::cmdline::{Cmdline, unquote};
use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::Source;
use ignfetch::time::{Clock, sleep};
use ignfetch::url::{Url, scheme_of};

use super::Release;
use crate::host::{Poller, entries, kernel_cmdline, read_fact, tool, variable};

/// The variables with which Ignition's directories can be moved, and where they are otherwise.
const DIRECTORIES: [(&str, &str); 3] = [
    ("IGNITION_SYSTEM_RUNTIME_CONFIG_DIR", "/run/ignition"),
    ("IGNITION_SYSTEM_LOCAL_CONFIG_DIR", "/etc/ignition"),
    ("IGNITION_SYSTEM_CONFIG_DIR", "/usr/lib/ignition"),
];
pub const USER_CONFIG: &str = "user.ign";
const EMBEDDED: &str = "/config.ign";
const FW_CFG: &str = "/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw";
/// Where QEMU has no `fw_cfg`, and offers the config as a disk.
const QEMU_USES_DISK: bool = cfg!(any(target_arch = "s390x", target_arch = "powerpc64"));
const QEMU_DISK_WAIT: Duration = Duration::from_secs(20);

/// A SOURCE operand. What has a scheme is a URL, unless a file has that very name.
pub fn named(text: &str) -> Source<'_> {
    match scheme_of(text) {
        Some(_) if !Path::new(text).exists() => Source::Url(text),
        _ => Source::Path(text),
    }
}

pub enum Found {
    Config(Source<'static>),
    Nothing,
    /// Only Ignition can tell, for this reason.
    Unknown(String),
}

/// For a command, which knows of no platform. In an initramfs it looks where the fetch stage did.
pub fn find() -> Result<Source<'static>, Failure> {
    let release = Release::of_this_initramfs();
    let found = before_platform(release.as_ref()).or_else(from_qemu);
    found.ok_or_else(|| {
        let places = ["ignition.config.url=".to_owned()].into_iter();
        let places = places.chain(config_files(release.as_ref()));
        let others = ["QEMU fw_cfg", "virtio disk 'ignition'"].map(String::from);
        Failure::new(Code::ConfigNotFound).list("places", places.chain(others))
    })
}

/// For a stage, exactly as this release would on this platform.
pub async fn find_on(platform: &str, release: &Release, poller: &Poller) -> Found {
    if let Some(reason) = unusual_arguments(release) {
        return Found::Unknown(reason.into());
    }
    if let Some(source) = before_platform(Some(release)) {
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

/// The places that outrank every platform.
fn before_platform(release: Option<&Release>) -> Option<Source<'static>> {
    (url_argument(release).map(Source::Url)).or_else(|| first_present(config_files(release)))
}

/// Why the kernel arguments are for Ignition to make sense of, if they are.
fn unusual_arguments(release: &Release) -> Option<&'static str> {
    match url_argument(Some(release)) {
        // Ignition boots on without such a URL.
        Some(url) => (scheme_of(url).is_none()
            || (release.may_be_newer() && Url::parse(url).is_err()))
        .then_some("ignition.config.url is no URL, so Ignition will not use it"),
        None => {
            let device = ["ignition.config.device", "ignition.config.path"];
            let mut arguments = Cmdline::new(kernel_cmdline()).arguments_ignoring_quotes();
            (release.may_be_newer() && arguments.any(|argument| device.contains(&argument.name)))
                .then_some("the config comes from ignition.config.device")
        }
    }
}

/// By the rules of `release`. Without one, spec 2's name counts too.
fn url_argument(release: Option<&Release>) -> Option<&'static str> {
    let is_url = |name| {
        name == "ignition.config.url"
            || (name == "coreos.config.url" && release.is_none_or(Release::is_of_spec_2))
    };
    let cmdline = Cmdline::new(kernel_cmdline());
    let arguments: &mut dyn Iterator<Item = _> = match release {
        Some(_) => &mut cmdline.arguments_ignoring_quotes(),
        None => &mut cmdline.arguments(),
    };
    let is_newest = release.is_some_and(Release::may_be_newer);
    let urls = arguments.filter_map(|found| found.value.filter(|_| is_url(found.name)));
    // Older releases fail the boot on a quoted URL, so taking it changes no boot that worked.
    let urls = urls.map(|url| if is_newest { url } else { unquote(url) });
    // An empty one takes back those before it, except in the newest releases.
    let urls = urls.filter(|url| !(url.is_empty() && is_newest));
    urls.last().filter(|url| !url.is_empty())
}

/// By rank. Only the newest releases look in the first two directories.
fn config_files(release: Option<&Release>) -> impl Iterator<Item = String> + use<> {
    let unread = if release.is_none_or(Release::may_be_newer) {
        0
    } else {
        2
    };
    let user_configs = directories().map(|(_, directory)| format!("{directory}/{USER_CONFIG}"));
    user_configs
        .into_iter()
        .skip(unread)
        .chain([EMBEDDED.into()])
}

fn from_qemu() -> Option<Source<'static>> {
    first_present([FW_CFG.to_owned()]).or_else(|| {
        let is_ours = |disk: &Path| read_fact(disk.join("serial")).as_deref() == Some("ignition");
        let disk = entries("/sys/block").find(|disk| is_ours(disk))?;
        let device = format!("/dev/{}", disk.file_name()?.to_str()?);
        Some(Source::Padded(device.leak()))
    })
}

/// Ignition's config directories by rank, each after the variable that moves it.
pub fn directories() -> [(&'static str, String); 3] {
    DIRECTORIES.map(|(name, usual)| (name, variable(name).unwrap_or_else(|| usual.into())))
}

fn first_present(paths: impl IntoIterator<Item = String>) -> Option<Source<'static>> {
    let path = paths.into_iter().find(|path| Path::new(path).exists())?;
    Some(Source::Path(path.leak()))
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
