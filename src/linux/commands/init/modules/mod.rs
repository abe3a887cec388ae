//! Loads kernel modules, as modprobe does.

mod index;
mod unpack;

use std::ffi::CString;
use std::fs::File;
use std::path::Path;

use ignfetch::cmdline::Cmdline;
use rustix::io::Errno;

use self::index::{Index, canonical_name};
use crate::host::{error_words, kernel_log};

/// Soft dependencies may form a cycle.
const DEEPEST_DEPENDENCY: u8 = 8;
const BLACKLIST_ARGUMENTS: [&str; 2] = ["modprobe.blacklist", "rd.driver.blacklist"];

pub struct Modules<'a> {
    index: Index,
    cmdline: Cmdline<'a>,
}

impl<'a> Modules<'a> {
    pub fn of_running_kernel(cmdline: Cmdline<'a>) -> Self {
        let system = rustix::system::uname();
        let release = system.release().to_str().unwrap_or_default();
        Self {
            index: Index::new(Path::new("/lib/modules").join(release)),
            cmdline,
        }
    }

    /// Loads those that `rd.driver.pre=` names.
    pub fn load_requested(&self) {
        for name in listed(self.cmdline, "rd.driver.pre") {
            if !self.load(name) {
                kernel_log(format_args!("rd.driver.pre: {name} is not loaded"));
            }
        }
    }

    /// Loads the drivers that claim a device.
    pub fn load_drivers(&self, modalias: &str) {
        self.load_claiming(modalias, 0);
    }

    /// Loads a module by its name or an alias, and tells whether it is there now.
    pub fn load(&self, name: &str) -> bool {
        self.load_by_name_or_alias(name, 0)
    }

    fn load_by_name_or_alias(&self, name: &str, depth: u8) -> bool {
        self.load_named(&canonical_name(name), depth) || self.load_claiming(name, depth)
    }

    fn load_claiming(&self, alias: &str, depth: u8) -> bool {
        let mut loaded = false;
        for name in self.index.claiming(alias) {
            loaded |= !is_blacklisted(self.cmdline, &name) && self.load_named(&name, depth);
        }
        loaded
    }

    fn load_named(&self, name: &str, depth: u8) -> bool {
        if !name.is_empty() && Path::new("/sys/module").join(name).exists() {
            return true;
        }
        let Some(module) = self.index.module(name) else {
            return false;
        };
        let load_all = |names: &[String]| {
            for name in names.iter().filter(|_| depth < DEEPEST_DEPENDENCY) {
                self.load_by_name_or_alias(name, depth + 1);
            }
        };
        load_all(&module.before);
        if let Err(reason) = insert(&module.path, parameters(self.cmdline, name)) {
            kernel_log(format_args!("cannot load the module {name}: {reason}"));
            return false;
        }
        load_all(&module.after);
        true
    }
}

fn insert(path: &Path, parameters: String) -> Result<(), &'static str> {
    let file = File::open(path).map_err(io_words)?;
    let parameters = CString::new(parameters).unwrap_or_default();
    match rustix::system::finit_module(unpack::unpacked(file)?, &parameters, 0) {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(Errno::NOEXEC) => Err("it was built for another kernel"),
        Err(Errno::NOENT) => Err("a module that it needs is missing"),
        Err(Errno::KEYREJECTED | Errno::NOKEY) => Err("the kernel does not trust its signature"),
        Err(errno) => Err(error_words(errno)),
    }
}

fn io_words(error: std::io::Error) -> &'static str {
    error_words(Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn listed<'a>(cmdline: Cmdline<'a>, argument: &str) -> impl Iterator<Item = &'a str> {
    let lists = cmdline.values(argument);
    lists.flat_map(|list| list.split_terminator(','))
}

fn is_blacklisted(cmdline: Cmdline<'_>, name: &str) -> bool {
    BLACKLIST_ARGUMENTS
        .iter()
        .any(|argument| listed(cmdline, argument).any(|listed| canonical_name(listed) == name))
}

/// What follows `NAME.` in kernel arguments, which the kernel applies only to built-in drivers.
fn parameters(cmdline: Cmdline<'_>, name: &str) -> String {
    let mut parameters = String::new();
    for argument in cmdline.arguments() {
        let dotted = argument.name.split_once('.');
        if let Some((_, key)) = dotted.filter(|(module, _)| canonical_name(module) == name) {
            match argument.value {
                Some(value) => parameters.extend([key, "=\"", value, "\" "]),
                None => parameters.extend([key, " "]),
            }
        }
    }
    parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_come_from_the_kernel_arguments_that_name_the_module() {
        let cmdline =
            Cmdline::new("virtio-net.gso=0 ro virtio_net.a=\"b c\" virtio_net.x virtio.y=1");
        assert_eq!(parameters(cmdline, "virtio_net"), r#"gso="0" a="b c" x "#);
    }

    #[test]
    fn either_blacklist_counts_in_either_spelling() {
        let cmdline = Cmdline::new("modprobe.blacklist=a,virtio-net rd.driver.blacklist=ena");
        let found = ["virtio_net", "ena", "virtio"].map(|name| is_blacklisted(cmdline, name));
        assert_eq!(found, [true, true, false]);
    }
}
