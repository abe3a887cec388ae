//! What a session is to be: its settings, and its place in the boot.

use std::path::Path;

use ignfetch::cmdline::Cmdline;
use ignfetch::failure::{Clue, Code, Failure};
use ignfetch::fetch::{Job, Source};
use ignfetch::host::Files;
use ignfetch::progress::FailedAttempt;
use ignfetch::settings::{Assignment, Complaint, Origin, Rule, Settings, Sources, file};
use ignfetch::tls::CaSetting;
use rustix::io::Errno;

use crate::host::{self, Audience, Consoles, Poller, error_words};
use crate::ignition::Release;
use crate::sys::exit::complain;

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
    /// Like a unit, but as PID 1 of the standalone image or its child.
    Init,
}

#[derive(Clone)]
pub struct Setup {
    pub role: Role,
    pub settings: Settings<'static>,
    /// The release of the image's Ignition, where a stage has asked it.
    pub ignition: Option<Release>,
    /// Whether this is the unit that reports from the real root.
    pub follows_first_boot: bool,
    complaints: Vec<Complaint<'static>>,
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
        let file = read_settings_file(path);
        // Root's settings, secrets and all, should not keep other users from running a command.
        let denied = file.err().filter(|why| *why == error_words(Errno::ACCESS));
        let sources = Sources {
            file: if denied.is_some() { Ok("") } else { file },
            cmdline: Cmdline::new(host::kernel_cmdline()),
            flags,
        };
        let mut complaints = Vec::from_iter(denied.map(Complaint::about_file));
        let mut bad_flag = None;
        let is_fips = host::is_fips_kernel();
        let settings =
            Settings::load_on(is_fips, sources, &mut |complaint| match complaint.origin {
                Origin::Flag => bad_flag = bad_flag.or(Some(complaint)),
                _ if complaints.len() < MOST_COMPLAINTS => complaints.push(complaint),
                _ => {}
            });
        let setup = Self {
            role,
            settings,
            ignition: Release::of_this_initramfs(),
            follows_first_boot: false,
            complaints,
        };
        bad_flag.map_or(Ok(setup), Err)
    }

    /// The fetch of `source` that the settings and the image's Ignition call for.
    pub fn job(&self, source: Result<Source<'static>, Failure>) -> Result<Job<'_>, FailedAttempt> {
        let job = source.and_then(|source| self.settings.job(source));
        let job = job.map_err(FailedAttempt::at_start)?;
        let ignition = self.ignition.as_ref();
        Ok(Job {
            spec: job.spec.or(ignition.and_then(|release| release.spec)),
            stock: ignition.map(|release| release.as_stock(job.spec)),
            ..job
        })
    }

    /// Empty where it is not known.
    pub fn ignition_version(&self) -> &str {
        self.ignition
            .as_ref()
            .map_or("", |release| &release.version)
    }

    pub fn is_early_boot(&self) -> bool {
        self.role == Role::Init || (self.role == Role::Unit && host::in_initramfs())
    }

    /// Puts a failure in the unit's journal, whose last lines an emergency shell shows.
    pub fn tell_journal(&self, failure: &Failure) {
        if self.is_early_boot() && host::variable("JOURNAL_STREAM").is_some() {
            complain(&format_args!("{failure}. {}", failure.advice()));
        }
    }

    pub fn consoles<'a>(&self, poller: &'a Poller) -> Consoles<'a> {
        Consoles::new(self.audience(), poller)
    }

    fn audience(&self) -> Audience<'static> {
        match self.settings.console {
            Some(list) => Audience::Listed(list),
            None if self.role == Role::Init => Audience::ActiveConsoles,
            None if self.is_early_boot() => Audience::SharedConsoles,
            None if self.follows_first_boot => Audience::SharedConsolesAndJournal,
            None => Audience::StandardError,
        }
    }

    pub(super) fn warnings(&self, files: &dyn Files) -> impl Iterator<Item = Failure> {
        let cut = (self.is_early_boot() && host::is_cmdline_cut()).then(|| {
            Failure::new(Code::ArgsInvalid)
                .text("source", "kernel command line")
                .text(
                    "rule",
                    "it fills the kernel's buffer or ends within quotes, so it looks cut",
                )
                .noting(Clue::CutCmdline)
        });
        let unusable_ca = CaSetting(self.settings.report_ca).check(files).err();
        let unusable_ca = unusable_ca.map(|_| {
            Failure::new(Code::ArgsInvalid)
                .text("setting", "report-ca")
                .text("rule", "it must be readable and hold PEM certificates")
        });
        let complaints = self.complaints.iter().map(Complaint::failure);
        cut.into_iter().chain(complaints).chain(unusable_ca)
    }
}

/// A missing file holds no settings.
fn read_settings_file(path: &Path) -> Result<&'static str, Rule> {
    match host::read_start(path, LONGEST_FILE + 1) {
        Ok(bytes) if bytes.len() > LONGEST_FILE => Err("the file may hold at most 64 KiB"),
        Ok(bytes) => Ok(Box::leak(
            file::decoded(&bytes).to_string().into_boxed_str(),
        )),
        Err(error) => match Errno::from_io_error(&error).unwrap_or(Errno::IO) {
            Errno::NOENT => Ok(""),
            errno => Err(error_words(errno)),
        },
    }
}
