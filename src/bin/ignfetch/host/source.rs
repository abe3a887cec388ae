//! Finds the config where Ignition and coreos-installer put it. The first place that holds one
//! wins, even if what it holds is empty or broken.

use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Failure};
use ignfetch::fetch::Source;
use ignfetch::url::scheme_of;

use super::{entries, kernel_cmdline, read_fact, variable};

const URL_ARGUMENTS: [&str; 2] = ["ignition.config.url", "coreos.config.url"];
/// The variables with which Ignition's directories can be moved, and where they are otherwise.
const DIRECTORIES: [(&str, &str); 3] = [
    ("IGNITION_SYSTEM_RUNTIME_CONFIG_DIR", "/run/ignition"),
    ("IGNITION_SYSTEM_LOCAL_CONFIG_DIR", "/etc/ignition"),
    ("IGNITION_SYSTEM_CONFIG_DIR", "/usr/lib/ignition"),
];
pub const USER_CONFIG: &str = "user.ign";
pub const EMBEDDED: &str = "/config.ign";
const FW_CFG: &str = "/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw";

/// A SOURCE operand. What has a scheme is a URL, unless a file has that very name.
pub fn named(text: &str) -> Source<'_> {
    match scheme_of(text) {
        Some(_) if !Path::new(text).exists() => Source::Url(text),
        _ => Source::Path(text),
    }
}

/// Looks once in every place.
pub fn find() -> Result<Source<'static>, Failure> {
    let paths = user_configs().into_iter().chain([EMBEDDED.to_owned()]);
    (from_cmdline().or_else(|| first_present(paths)))
        .or_else(from_qemu)
        .ok_or_else(|| {
            let places = ["ignition.config.url=".to_owned()].into_iter();
            let others = [EMBEDDED, "QEMU fw_cfg", "virtio disk 'ignition'"].map(String::from);
            let places = places.chain(user_configs()).chain(others);
            Failure::new(Code::ConfigNotFound).list("places", places)
        })
}

/// An empty argument takes back an earlier one.
pub fn from_cmdline() -> Option<Source<'static>> {
    let arguments = Cmdline::new(kernel_cmdline()).arguments();
    let last = arguments
        .filter(|found| URL_ARGUMENTS.contains(&found.name))
        .last()?;
    last.value.filter(|url| !url.is_empty()).map(Source::Url)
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

pub fn user_configs() -> [String; 3] {
    directories().map(|(_, directory)| format!("{directory}/{USER_CONFIG}"))
}

pub fn first_present(paths: impl IntoIterator<Item = String>) -> Option<Source<'static>> {
    let path = paths.into_iter().find(|path| Path::new(path).exists())?;
    Some(Source::Path(path.leak()))
}
