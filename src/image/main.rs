//! Makes everything that an operator adds to a boot image. It runs on the operator's machine.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`arch`], [`host`] | Architectures; the operator's files, tools and terminal |
//! | [`boot`], [`disk`], [`initrd`] | A disk's boot file system; disk images; cpio archives |
//! | [`overlay`] | The extra initrd that holds ignfetch |
//! | [`loader`], [`standalone`] | The unit that a config gives to a stock image; the initramfs with ignfetch as `/init` |
//! | [`commands`] | The subcommands |

#![deny(unsafe_code)]

mod arch;
mod boot;
mod commands;
mod disk;
mod host;
mod initrd;
mod loader;
mod overlay;
mod standalone;

use std::process::ExitCode;

use clap::Parser;

/// Puts ignfetch into configs and boot images
#[derive(Parser)]
#[command(name = "ignfetch-image", version)]
enum Command {
    /// Add a unit to a config, so that machines with a stock image report
    Config(commands::config::Options),
    /// Write overlay.img and post-install, for PXE, ISO and z/VM installs
    Overlay(commands::overlay::Options),
    /// Copy a CoreOS disk image, with the overlay added to its initrd
    Embed(commands::embed::Options),
    /// Write standalone.img, an initramfs with ignfetch as /init
    Standalone(commands::standalone::Options),
    /// Say whether a file holds ignfetch, with its version and settings
    Show(commands::show::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Config(options) => commands::config::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Overlay(options) => commands::overlay::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Embed(options) => commands::embed::run(&options).map(|()| ExitCode::SUCCESS),
        Command::Standalone(options) => {
            commands::standalone::run(&options).map(|()| ExitCode::SUCCESS)
        }
        Command::Show(options) => commands::show::run(&options),
    };
    outcome.unwrap_or_else(|error| {
        host::progress::say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
