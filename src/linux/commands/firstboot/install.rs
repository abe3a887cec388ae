//! Leaves in the real root what is needed there.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ignfetch::failure::{Clue, Failure};
use ignfetch::url::scheme_of;

use super::goal::Goal;
use super::{age, labels, layout};
use crate::host::{RUN_DIRECTORY, file_error, machine};
use crate::session::Session;
use crate::session::boot::{self, Mark};

/// Follows first boot.
const FIRSTBOOT_UNIT: &str = include_str!("firstboot.service");
/// Follows an installer.
const WATCH_UNIT: &str = include_str!("watch.service");
const HOOK: &str = "[Unit]\nWants=ignfetch-firstboot.service\n";

/// Settles what will report from `root`. Whatever goes wrong is a warning, and leaves `root` as it was.
pub async fn after_files_stage(session: &Session<'_>, root: &Path) {
    let (settings, is_live) = (&session.setup.settings, machine::describe().live);
    let goal = Goal::of(root, is_live);
    boot::set_goal(goal.name());
    let has_sink = !settings.report.is_empty();
    let unit = match goal {
        Goal::Install | Goal::Boot if is_live => has_sink.then_some(WATCH_UNIT),
        _ => settings
            .firstboot
            .unwrap_or(has_sink)
            .then_some(FIRSTBOOT_UNIT),
    };
    let is_installed = match unit {
        Some(unit) => install_unit(session, root, unit).await,
        None => false,
    };
    if is_installed && unit == Some(FIRSTBOOT_UNIT) {
        boot::set(Mark::Followed);
    }
    // Nobody can know whether the disk that an installer writes will report.
    let has_more = is_installed || boot::has(Mark::Watched);
    session
        .reporter
        .expect_more((has_more || !is_live).then_some(has_more));
}

/// Installs the program, its settings, and a unit with this text. Says whether that has worked.
async fn install_unit(session: &Session<'_>, root: &Path, unit: &str) -> bool {
    let mut writer = Writer {
        root,
        created: Vec::new(),
    };
    let written = writer.write_all(session, unit);
    match &written {
        Ok(()) => labels::apply(session, root, &writer.created).await,
        Err(failure) => {
            layout::remove(root);
            session
                .reporter
                .warn(&failure.clone().noting(Clue::FirstbootUnwatched));
        }
    }
    written.is_ok()
}

struct Writer<'a> {
    root: &'a Path,
    /// Each new file, or else the topmost new directory above it.
    created: Vec<PathBuf>,
}

impl Writer<'_> {
    fn write_all(&mut self, session: &Session<'_>, unit: &str) -> Result<(), Failure> {
        let setup = session.setup;
        let mut settings = setup.settings.clone();
        self.copy("/proc/self/exe", layout::PROGRAM, 0o755)?;
        if let Some(file) = settings.report_ca.filter(|ca| scheme_of(ca).is_none()) {
            self.copy(file, layout::REPORT_CA, 0o644)?;
            settings.report_ca = Some(layout::REPORT_CA);
        }
        let id = format!("{}/{}", RUN_DIRECTORY, boot::MACHINE_ID);
        self.copy(&id, layout::MACHINE_ID, 0o644)?;
        self.write(
            layout::IGNITION,
            0o644,
            &mut setup.ignition_version().as_bytes(),
        )?;
        let age = age::at_install(session.poller);
        self.write(layout::AGE, 0o644, &mut age.as_bytes())?;
        let lines = settings.for_reports().to_string();
        self.write(layout::SETTINGS, 0o600, &mut lines.as_bytes())?;
        self.write(layout::UNIT, 0o644, &mut unit.as_bytes())?;
        self.write(layout::HOOK, 0o644, &mut HOOK.as_bytes())
    }

    fn copy(&mut self, from: &str, file: &str, mode: u32) -> Result<(), Failure> {
        let mut content = File::open(from).map_err(|error| failure(from, error))?;
        self.write(file, mode, &mut content)
    }

    fn write(&mut self, file: &str, mode: u32, content: &mut dyn Read) -> Result<(), Failure> {
        let written = self
            .create(file, mode)
            .and_then(|mut new| io::copy(content, &mut new));
        written.map(drop).map_err(|error| failure(file, error))
    }

    fn create(&mut self, file: &str, mode: u32) -> io::Result<File> {
        let path = layout::place(self.root, file)?;
        // Ignition may have run before, in a boot that did not get far.
        let _ = fs::remove_file(&path);
        let topmost_new = path.ancestors().take_while(|path| !path.exists()).last();
        self.created.extend(topmost_new.map(Path::to_owned));
        if let Some(directory) = path.parent() {
            (DirBuilder::new().recursive(true).mode(0o755)).create(directory)?;
        }
        (File::options().write(true).create_new(true).mode(mode)).open(path)
    }
}

fn failure(path: &str, error: io::Error) -> Failure {
    Failure::from(file_error(error))
        .text("action", "installing the first-boot unit")
        .text("path", path)
}
