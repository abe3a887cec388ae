//! Makes everything that an operator adds to a boot image. It runs on the operator's machine.

mod arch;
mod commands;
mod host;
mod initrd;
mod overlay;

use std::process::ExitCode;

use clap::Parser;

/// Puts ignfetch into boot images
#[derive(Parser)]
#[command(name = "ignfetch-image", version)]
enum Command {
    /// Write overlay.img and post-install, for PXE, ISO and z/VM installs
    Overlay(commands::overlay::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Overlay(options) => commands::overlay::run(&options).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        host::progress::say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
