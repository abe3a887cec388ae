//! What PID 1 does once the config is in place.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use ignfetch::failure::{Clue, Code, Fact, Failure};
use rustix::process::{WaitOptions, wait};
use rustix::system::{RebootCommand, reboot};

use super::helper::Helper;
use crate::host::file_error;

pub const STAGE: &str = "exec";
/// Enough for the last report at 9600 baud.
const CONSOLE_WAIT: Duration = Duration::from_secs(3);

/// Returns only with the reason why it could not.
pub fn finish(command: Option<&str>) -> Failure {
    let mut words = command.unwrap_or_default().split_ascii_whitespace();
    let Some(program) = words.next() else {
        return power_off();
    };
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    let error = Command::new(program).args(words).exec();
    Failure::new(Code::HostIo)
        .text(Fact::Program.key(), program)
        .text("error", file_error(error))
        .noting(Clue::ConfigInPlace)
}

fn power_off() -> Failure {
    // A serial port may still hold the end of the last report, or may be stopped for good.
    let drain = Helper::start(&|_busy| {
        let _ = rustix::termios::tcdrain(std::io::stdout());
    });
    drain.map(|drain| drain.wait(CONSOLE_WAIT));
    rustix::fs::sync();
    let failure = Failure::new(Code::HostIo).noting(Clue::ConfigInPlace);
    match reboot(RebootCommand::PowerOff) {
        Ok(()) => failure,
        Err(errno) => failure.text("error", file_error(errno)),
    }
}
