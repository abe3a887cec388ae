//! Finds the config where Ignition and coreos-installer put it. The first place that holds one
//! wins, even if what it holds is empty or broken.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ignfetch::cmdline::{Argument, Cmdline, unquote};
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
/// Names a file that the newest releases read in place of `/proc/cmdline`.
pub const CMDLINE_VARIABLE: &str = "IGNITION_KERNEL_CMDLINE_PATH";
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

/// How a line of Ignition's releases finds its config.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    /// Releases 0.x, which also read `coreos.config.url`.
    Spec2,
    /// Releases 2.0 to 2.26.
    Spec3,
    /// Later releases have two more directories, `ignition.config.device` and [`CMDLINE_VARIABLE`].
    Newest,
    /// Outside a boot: every place that any release reads.
    Any,
}

impl Rules {
    fn of(release: &Release) -> Self {
        match release {
            _ if release.is_of_spec_2() => Self::Spec2,
            _ if release.may_be_newer() => Self::Newest,
            _ => Self::Spec3,
        }
    }
}

/// What outranks every platform.
#[derive(PartialEq, Eq)]
enum Given {
    Url(String),
    Device,
    File(String),
}

/// The search of a command, which knows no platform. In an initramfs it follows the fetch stage.
pub fn find() -> Result<Source<'static>, Failure> {
    let rules = Release::of_this_initramfs().map_or(Rules::Any, |release| Rules::of(&release));
    let found = match given(rules) {
        Some(Given::Url(url)) => Some(Source::Url(unquote(url.leak()))),
        Some(Given::File(path)) => Some(Source::Path(path.leak())),
        Some(Given::Device) | None => from_qemu(),
    };
    found.ok_or_else(|| {
        let places = ["ignition.config.url=".to_owned()].into_iter();
        let others = ["QEMU fw_cfg", "virtio disk 'ignition'"].map(String::from);
        let places = places.chain(config_files(rules)).chain(others);
        Failure::new(Code::ConfigNotFound).list("places", places)
    })
}

/// Searches exactly as this release would on this platform. With `has_hash` the version is
/// taken at its word, since only the config that is meant can match.
pub async fn find_on(platform: &str, release: &Release, has_hash: bool, poller: &Poller) -> Found {
    let rules = Rules::of(release);
    let unknown = |reason: &str| Found::Unknown(reason.into());
    if release.may_have_backports() && !has_hash && given(Rules::Spec3) != given(Rules::Newest) {
        return unknown("Ignition's releases differ in which of the configs given here they take");
    }
    match given(rules) {
        Some(Given::Url(url)) => {
            // Older releases fail the boot on a quoted URL, so taking it changes no boot that worked.
            let url = url.leak();
            let url = if rules == Rules::Newest {
                url
            } else {
                unquote(url)
            };
            if scheme_of(url).is_none() || (rules == Rules::Newest && Url::parse(url).is_err()) {
                return unknown("ignition.config.url is no URL, so Ignition will not use it");
            }
            return Found::Config(Source::Url(url));
        }
        Some(Given::Device) => return unknown("the config comes from ignition.config.device"),
        Some(Given::File(path)) => return Found::Config(Source::Path(path.leak())),
        None => {}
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

fn given(rules: Rules) -> Option<Given> {
    let is_newest = rules == Rules::Newest;
    let moved = variable(CMDLINE_VARIABLE).filter(|_| is_newest);
    let moved = moved.map(|path| read_fact(path).unwrap_or_default());
    let cmdline = Cmdline::new(moved.as_deref().unwrap_or(kernel_cmdline()));
    let arguments: &mut dyn Iterator<Item = _> = match rules {
        Rules::Any => &mut cmdline.arguments(),
        _ => &mut cmdline.arguments_ignoring_quotes(),
    };
    let (mut url, mut names_device) = (None, false);
    for Argument { name, value } in arguments {
        match (name, value) {
            ("ignition.config.device" | "ignition.config.path", _) => names_device = is_newest,
            ("coreos.config.url", _) if matches!(rules, Rules::Spec3 | Rules::Newest) => {}
            // An empty one takes back those before it, except in the newest releases.
            ("ignition.config.url" | "coreos.config.url", Some("")) => {
                url = url.filter(|_| is_newest)
            }
            ("ignition.config.url" | "coreos.config.url", Some(_)) => url = value,
            _ => {}
        }
    }
    let file = || config_files(rules).find(|path| Path::new(path).exists());
    (url.map(|url| Given::Url(url.into())))
        .or(names_device.then_some(Given::Device))
        .or_else(|| file().map(Given::File))
}

/// The files that may hold the config, by rank.
fn config_files(rules: Rules) -> impl Iterator<Item = String> {
    let unread = match rules {
        Rules::Spec2 | Rules::Spec3 => 2,
        Rules::Newest | Rules::Any => 0,
    };
    let user_configs = directories().map(|(_, directory)| format!("{directory}/{USER_CONFIG}"));
    (user_configs.into_iter().skip(unread)).chain([EMBEDDED.into()])
}

fn from_qemu() -> Option<Source<'static>> {
    let item = Path::new(FW_CFG).exists().then_some(Source::Path(FW_CFG));
    item.or_else(|| {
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
    let _ = tool::run(poller, Command::new("modprobe").arg(name), &mut |_| {}).await;
}
