//! What a session is to be: its settings, and its place in the boot.

use std::io;
use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Code, Failure};
use ignfetch::settings::{Assignment, Complaint, Origin, Settings, Sources, file};

use crate::host::{self, Audience, file_error};

/// Leaves room for a bundle of CAs in a `data:` URL.
const LONGEST_FILE: usize = 64 * 1024;
/// A file that is no settings file at all should not flood the console.
const MOST_COMPLAINTS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Run by a person or a script. Its reports have a `boot_id` of their own.
    Command,
    /// One of the boot's processes, which number their reports together and deliver each other's.
    Unit,
    /// The same, as PID 1 of the standalone image or its child.
    Init,
}

#[derive(Clone)]
pub struct Setup {
    pub role: Role,
    pub settings: Settings<'static>,
    /// The version of the image's Ignition, where it is known.
    pub ignition: &'static str,
    complaints: Vec<Complaint<'static>>,
    unreadable: Option<Failure>,
}

impl Setup {
    /// The error is the first bad flag.
    pub fn load(
        role: Role,
        flags: &'static [Assignment<'static>],
    ) -> Result<Self, Complaint<'static>> {
        Self::load_from(Path::new(file::PATH), role, flags)
    }

    pub fn load_from(
        path: &Path,
        role: Role,
        flags: &'static [Assignment<'static>],
    ) -> Result<Self, Complaint<'static>> {
        let text = read_settings_file(path);
        let sources = Sources {
            file: text.as_ref().map_or("", |text| text),
            cmdline: Cmdline::new(host::kernel_cmdline()),
            flags,
        };
        let (mut complaints, mut bad_flag) = (Vec::new(), None);
        let settings = Settings::load(sources, &mut |complaint| match complaint.origin {
            Origin::Flag => bad_flag = bad_flag.or(Some(complaint)),
            _ if complaints.len() < MOST_COMPLAINTS => complaints.push(complaint),
            _ => {}
        });
        let setup = Self {
            role,
            settings,
            ignition: "",
            complaints,
            unreadable: text.err(),
        };
        bad_flag.map_or(Ok(setup), Err)
    }

    pub fn is_early_boot(&self) -> bool {
        self.role == Role::Init || (self.role == Role::Unit && host::in_initramfs())
    }

    pub(super) fn audience(&self) -> Audience<'static> {
        match self.settings.console {
            Some(list) => Audience::Listed(list),
            None if self.is_early_boot() => Audience::ActiveConsoles,
            None => Audience::StandardError,
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Failure> {
        let cut = (self.is_early_boot() && host::is_cmdline_cut()).then(|| {
            Failure::new(Code::ArgsInvalid)
                .text("source", "kernel command line")
                .text(
                    "rule",
                    "it fills the kernel's buffer or ends within quotes, so it looks cut",
                )
                .hint("Shorten the kernel command line: move settings into /etc/ignfetch.conf.")
        });
        let complaints = self.complaints.iter().map(Complaint::failure);
        cut.into_iter()
            .chain(self.unreadable.clone())
            .chain(complaints)
    }
}

/// A missing file holds no settings.
fn read_settings_file(path: &Path) -> Result<&'static str, Failure> {
    let unread = Failure::new(Code::ArgsInvalid).text("source", path.display());
    match host::read_start(path, LONGEST_FILE + 1) {
        Ok(bytes) if bytes.len() > LONGEST_FILE => {
            Err(unread.text("rule", "it may hold at most 64 KiB"))
        }
        Ok(bytes) => Ok(Box::leak(
            file::decoded(&bytes).to_string().into_boxed_str(),
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(""),
        Err(error) => Err(unread.text("error", file_error(error))),
    }
}
