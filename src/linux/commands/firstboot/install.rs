//! Leaves in the real root what is needed there.

use std::fmt::{Display, Write};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ignfetch::failure::{Clue, Failure};
use ignfetch::settings::{Delegate, Name, Settings};
use ignfetch::time::millis;
use ignfetch::url::scheme_of;

use super::{age, labels, layout};
use crate::host::{RUN_DIRECTORY, file_error};
use crate::session::{Session, boot};

const UNIT: &str = include_str!("ignfetch-firstboot.service");
const HOOK: &str = "[Unit]\nWants=ignfetch-firstboot.service\n";

/// Whatever goes wrong is a warning, and leaves `root` as it was.
pub async fn after_files_stage(session: &Session<'_>, root: &Path) {
    session.reporter.expect_more(Some(false));
    if session.setup.settings.firstboot {
        install_unit(session, root, UNIT).await;
    }
}

/// Installs the program, its settings, and a unit with this text.
pub async fn install_unit(session: &Session<'_>, root: &Path, unit: &str) {
    let mut writer = Writer {
        root,
        created: Vec::new(),
    };
    match writer.write_all(session, unit) {
        Ok(()) => {
            session.reporter.expect_more(Some(true));
            labels::apply(session, root, &writer.created).await;
        }
        Err(failure) => {
            layout::remove(root);

            session
                .reporter
                .warn(&failure.noting(Clue::FirstbootUnwatched));
        }
    }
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
        let lines = reporting_lines(&settings);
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

/// Only what reports need, so that the fetch's secrets stay out of the real root.
fn reporting_lines(settings: &Settings<'_>) -> String {
    let mut lines = String::new();
    let mut line = |name: Name, value: &dyn Display| {
        let _ = writeln!(lines, "{}={value}", name.text());
    };
    for sink in &settings.report {
        line(Name::Report, &sink.text);
    }
    let no_tls = (settings.delegate == Delegate::Always).then_some("always");
    for (name, value) in [
        (Name::ReportCa, settings.report_ca),
        (Name::ReportToken, settings.report_token),
        (Name::ReportProxy, settings.report_proxy),
        (Name::Ntp, settings.ntp),
        (Name::Console, settings.console),
        (Name::Delegate, no_tls),
        (Name::Logs, settings.logs.then_some("on")),
    ] {
        value.inspect(|value| line(name, value));
    }
    for (name, period) in [
        (Name::Heartbeat, Some(settings.heartbeat)),
        (Name::StuckAfter, settings.stuck_after),
    ] {
        period.inspect(|period| line(name, &format_args!("{}ms", millis(*period))));
    }
    lines
}
