//! Ignition's command line, read as Go's `flag` package reads it.

use std::path::Path;
use std::process::Command;

use ignfetch::stage;

pub const USUAL_CACHE: &str = "/run/ignition.json";
/// The flags of any release that take no value.
const SWITCHES: [&str; 5] = ["clear-cache", "h", "help", "log-to-stdout", "version"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    FetchOffline,
    Fetch,
    /// One that applies the config, by its name.
    Later(&'static str),
}

impl Stage {
    /// The name in reports, where both fetch stages are one.
    pub fn name(self) -> &'static str {
        match self {
            Self::FetchOffline | Self::Fetch => stage::FETCH,
            Self::Later(name) => name,
        }
    }
}

#[derive(Clone, Copy)]
pub struct IgnitionCommand<'a> {
    pub program: &'a str,
    /// What comes before the flags, when `program` is a launcher such as `env`.
    launched: &'a [&'a str],
    flags: &'a [&'a str],
}

impl<'a> IgnitionCommand<'a> {
    pub fn new(words: &'a [&'a str]) -> Option<Self> {
        let (program, rest) = words.split_first()?;
        let first_flag = rest.iter().position(|word| word.starts_with('-'));
        let (launched, flags) = rest.split_at(first_flag.unwrap_or(rest.len()));
        Some(Self {
            program,
            launched,
            flags,
        })
    }

    /// `None` for whatever has nothing to report, such as `umount` or `--version`.
    pub fn stage(&self) -> Option<Stage> {
        match self.flag("stage")? {
            "fetch-offline" => Some(Stage::FetchOffline),
            "fetch" => Some(Stage::Fetch),
            name => stage::APPLYING
                .into_iter()
                .find(|known| *known == name)
                .map(Stage::Later),
        }
    }

    pub fn platform(&self) -> &'a str {
        self.flag("platform").or(self.flag("oem")).unwrap_or("")
    }

    pub fn cache(&self) -> &'a Path {
        Path::new(self.flag("config-cache").unwrap_or(USUAL_CACHE))
    }

    pub fn neednet(&self) -> &'a Path {
        Path::new(self.flag("neednet").unwrap_or("/run/ignition/neednet"))
    }

    pub fn as_given(&self) -> Command {
        self.with_flags(self.flags)
    }

    /// As given, but with its log on standard output, where it can be read at once.
    pub fn printing_its_log(&self) -> Command {
        let mut command = self.with_flags(&["--log-to-stdout"]);
        command.args(self.flags);
        command
    }

    pub fn with_flags(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.launched).args(flags);
        command
    }

    /// The last value wins. Flags end at the first other word, such as the empty one that
    /// systemd makes of an unset `${IGNITION_ARGS}`.
    pub fn flag(&self, wanted: &str) -> Option<&'a str> {
        let mut words = self.flags.iter().copied();
        let mut found = None;
        while let Some(flag) = words.next().and_then(without_dashes) {
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None if SWITCHES.contains(&flag) => (flag, None),
                // A later release may have more switches, and no value starts with a dash.
                None if words
                    .clone()
                    .next()
                    .is_none_or(|next| next.starts_with('-')) =>
                {
                    (flag, None)
                }
                None => (flag, words.next()),
            };
            if name == wanted {
                found = value;
            }
        }
        found
    }
}

fn without_dashes(word: &str) -> Option<&str> {
    let flag = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    (!flag.is_empty()).then_some(flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ignition<'a>(arguments: &'a [&'a str]) -> IgnitionCommand<'a> {
        IgnitionCommand {
            program: "ignition",
            launched: &[],
            flags: arguments,
        }
    }

    #[test]
    fn every_spelling_of_a_flag_is_read() {
        for arguments in [
            &["--root=/sysroot", "--platform=qemu", "--stage=fetch", ""][..],
            &["-log-to-stdout", "-platform", "qemu", "-stage", "fetch"],
            &["--oem=qemu", "-stage=disks", "--stage", "fetch"],
            &["--a-future-switch", "--platform", "qemu", "--stage=fetch"],
        ] {
            let command = ignition(arguments);
            assert_eq!(
                (command.stage(), command.platform()),
                (Some(Stage::Fetch), "qemu")
            );
            assert_eq!(command.cache(), Path::new("/run/ignition.json"));
        }
    }

    #[test]
    fn flags_end_where_go_ends_them() {
        for end in ["", "--", "-", "word"] {
            let arguments = ["--stage=files", end, "--stage=disks"];
            assert_eq!(ignition(&arguments).stage(), Some(Stage::Later("files")));
        }
    }

    #[test]
    fn a_launcher_stays_in_front() {
        let command = IgnitionCommand::new(&["env", "A=b", "ignition", "-stage=disks"]).unwrap();
        assert_eq!(command.stage(), Some(Stage::Later("disks")));
        let asked = command.with_flags(&["--version"]);
        assert!(asked.get_args().eq(["A=b", "ignition", "--version"]));
    }

    #[test]
    fn other_work_is_no_stage() {
        for arguments in [&["--version"][..], &["--stage=umount"], &["--stage"], &[]] {
            assert_eq!(ignition(arguments).stage(), None);
        }
    }
}
