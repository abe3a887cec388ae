//! Finds the config where Ignition and coreos-installer put it. The first place that holds one
//! wins, even if what it holds is empty or broken.

use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::Source;
use ignfetch::url::scheme_of;

use super::Release;
use crate::host::{entries, kernel_cmdline, read_fact, variable};

/// The variables with which Ignition's directories can be moved, and where they are otherwise.
const DIRECTORIES: [(&str, &str); 3] = [
    ("IGNITION_SYSTEM_RUNTIME_CONFIG_DIR", "/run/ignition"),
    ("IGNITION_SYSTEM_LOCAL_CONFIG_DIR", "/etc/ignition"),
    ("IGNITION_SYSTEM_CONFIG_DIR", "/usr/lib/ignition"),
];
pub const USER_CONFIG: &str = "user.ign";
const EMBEDDED: &str = "/config.ign";
const FW_CFG: &str = "/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw";

/// A SOURCE operand. What has a scheme is a URL, unless a file has that very name.
pub fn named(text: &str) -> Source<'_> {
    match scheme_of(text) {
        Some(_) if !Path::new(text).exists() => Source::Url(text),
        _ => Source::Path(text),
    }
}

/// Looks once in every place: in an initramfs, in those where the fetch stage looked.
pub fn find() -> Result<Source<'static>, Failure> {
    let release = Release::of_this_initramfs();
    let files = || config_files(release.as_ref());
    (url_argument(release.as_ref()).map(Source::Url))
        .or_else(|| first_present(files()))
        .or_else(from_qemu)
        .ok_or_else(|| {
            let places = ["ignition.config.url=".to_owned()].into_iter();
            let others = ["QEMU fw_cfg", "virtio disk 'ignition'"].map(String::from);
            Failure::new(Code::ConfigNotFound).list("places", places.chain(files()).chain(others))
        })
}

/// By the rules of `release`. Without one, spec 2's name counts too.
pub fn url_argument(release: Option<&Release>) -> Option<&'static str> {
    let is_url = |name| {
        name == "ignition.config.url"
            || (name == "coreos.config.url" && release.is_none_or(Release::is_of_spec_2))
    };
    let arguments = Cmdline::new(kernel_cmdline()).arguments();
    let urls = arguments.filter_map(|found| found.value.filter(|_| is_url(found.name)));
    // An empty one takes back those before it, except in the newest releases.
    let urls = urls.filter(|url| !(url.is_empty() && release.is_some_and(Release::may_be_newer)));
    urls.last().filter(|url| !url.is_empty())
}

/// By rank. Only the newest releases look in the first two directories.
pub fn config_files(release: Option<&Release>) -> impl Iterator<Item = String> + use<> {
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

pub fn from_qemu() -> Option<Source<'static>> {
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

pub fn first_present(paths: impl IntoIterator<Item = String>) -> Option<Source<'static>> {
    let path = paths.into_iter().find(|path| Path::new(path).exists())?;
    Some(Source::Path(path.leak()))
}
