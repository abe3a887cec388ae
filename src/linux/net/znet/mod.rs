//! `rd.znet=`: on IBM Z, a qeth NIC exists only once its three subchannels have been grouped and
//! the group set online.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Clue, Failure};
use ignfetch::net::args;

use crate::host::{file_error, kernel_log};

const NEEDS_LAYER_2: &str = "smoltcp needs Ethernet frames, which layer2=0 does not carry";
const SUBCHANNELS: &str = "sys/bus/ccw/devices";
const GROUPS: &str = "sys/bus/ccwgroup/devices";
const GROUP_CONTROL: &str = "sys/bus/ccwgroup/drivers/qeth/group";
/// Setting this attribute resets the others, so it goes first.
const LAYER: &str = "layer2";

pub struct Znet<'a> {
    /// `/`, or a fake tree in tests.
    root: &'a Path,
    cmdline: Cmdline<'a>,
    /// The refusals already logged, so that retries stay quiet.
    logged: Vec<PathBuf>,
}

struct Device<'a> {
    subchannels: [String; 3],
    options: Vec<(&'a str, &'a str)>,
}

impl<'a> Znet<'a> {
    pub fn new(root: &'a Path, cmdline: Cmdline<'a>) -> Self {
        Self {
            root,
            cmdline,
            logged: Vec::new(),
        }
    }

    /// Takes each device as far as it will go, and tells whether all are online.
    pub fn bring_up(&mut self, load_module: &dyn Fn(&str) -> bool) -> bool {
        let mut all_online = true;
        for device in self.cmdline.values("rd.znet").flat_map(Device::parse) {
            if !self.is_online(&device) {
                self.bring_up_device(&device, load_module);
                all_online &= self.is_online(&device);
            }
        }
        all_online
    }

    /// Why the first argument that has given no usable NIC has not.
    pub fn unmet(&self) -> Option<Failure> {
        self.cmdline.values("rd.znet").find_map(|value| {
            let reason = Device::parse(value).map_or_else(Some, |device| self.obstacle(&device))?;
            let mut failure = args::unmet(&format!("rd.znet={value}"), reason);
            failure.note(Clue::BeyondSmoltcp, reason == NEEDS_LAYER_2);
            Some(failure)
        })
    }

    fn bring_up_device(&mut self, device: &Device<'_>, load_module: &dyn Fn(&str) -> bool) {
        let [read, write, data] = &device.subchannels;
        if !self.has_subchannels(device) {
            // Installers boot with cio_ignore=all, which hides every device not freed by name.
            self.write("proc/cio_ignore", &format!("free {read},{write},{data}"));
            self.write("proc/cio_settle", "1");
        }
        if !self.has_subchannels(device) {
            return;
        }
        let group = self.group(device);
        if !group.exists() {
            load_module("qeth");
            self.write(GROUP_CONTROL, &format!("{read},{write},{data}"));
        }
        if group.exists() {
            let layer = device.option(LAYER).unwrap_or("1");
            let others = device.options.iter().filter(|(name, _)| *name != LAYER);
            self.write(group.join(LAYER), layer);
            others.for_each(|(name, value)| self.write(group.join(name), value));
            self.write(group.join("online"), "1");
        }
    }

    fn obstacle(&self, device: &Device<'_>) -> Option<&'static str> {
        Some(if !self.has_subchannels(device) {
            "a channel is not attached"
        } else if !self.root.join(GROUP_CONTROL).exists() {
            "the qeth driver is not loaded"
        } else if !self.group(device).exists() {
            "the channels have not formed a group: they must be those of one device"
        } else if !self.is_online(device) {
            "the device is not online: check its VSWITCH grant, layer2= and portno="
        } else if device.option(LAYER) == Some("0") {
            NEEDS_LAYER_2
        } else {
            return None;
        })
    }

    fn has_subchannels(&self, device: &Device<'_>) -> bool {
        let directory = self.root.join(SUBCHANNELS);
        let exists = |id| directory.join(id).exists();
        device.subchannels.iter().all(exists)
    }

    fn group(&self, device: &Device<'_>) -> PathBuf {
        self.root.join(GROUPS).join(&device.subchannels[0])
    }

    fn is_online(&self, device: &Device<'_>) -> bool {
        fs::read(self.group(device).join("online")).is_ok_and(|state| state.starts_with(b"1"))
    }

    fn write(&mut self, path: impl AsRef<Path>, value: &str) {
        let path = self.root.join(path);
        let opened = fs::OpenOptions::new().write(true).open(&path);
        let written = opened.and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()));
        if let Err(error) = written
            && !self.logged.contains(&path)
        {
            let (place, reason) = (path.display(), file_error(error));
            kernel_log(format_args!("rd.znet: {value} to {place}: {reason}"));
            self.logged.push(path);
        }
    }
}

impl<'a> Device<'a> {
    /// Reads `qeth,READ,WRITE,DATA[,NAME=VALUE...]`. The error says what is wrong.
    fn parse(value: &'a str) -> Result<Self, &'static str> {
        const FORM: &str = "its form is not qeth,0.0.0600,0.0.0601,0.0.0602[,NAME=VALUE]";
        let mut fields = value.split_terminator(',');
        match fields.next() {
            Some("qeth") => {}
            Some("lcs" | "ctc") => return Err("only qeth is supported, not lcs or ctc"),
            _ => return Err(FORM),
        }
        let mut subchannel = || {
            let id = fields.next().filter(|id| id.split('.').count() == 3);
            id.map(str::to_ascii_lowercase).ok_or(FORM)
        };
        let subchannels = [subchannel()?, subchannel()?, subchannel()?];
        let options = fields.map(|option| option.split_once('=').ok_or(FORM));
        Ok(Self {
            subchannels,
            options: options.collect::<Result<_, _>>()?,
        })
    }

    fn option(&self, wanted: &str) -> Option<&'a str> {
        let found = self.options.iter().rfind(|(name, _)| *name == wanted);
        found.map(|(_, value)| *value)
    }
}

#[cfg(test)]
mod tests;
