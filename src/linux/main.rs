//! The boot program. Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`sys`] | All unsafe code, exit codes and crash notes |
//! | [`host`] | The library's traits on Linux, the poll loop and the consoles |
//! | [`net`], [`ignition`] | The network's back ends; Ignition's releases, flags and config search |
//! | [`session`] | One task, with reports and the network going on beside it |
//! | [`supervisor`], [`cli`] | A parent that reports the crash of a session; the command line |
//! | [`commands`] | What the program does |

#![deny(unsafe_code)]

mod cli;
mod commands;
mod host;
mod ignition;
mod net;
mod session;
mod supervisor;
#[allow(unsafe_code)]
mod sys;

use std::io::{self, Write};
use std::process::ExitCode;

use cli::{Request, Usage};
use sys::exit::{WRONG_USAGE, complain, status_of};

fn main() -> ExitCode {
    sys::notes::install_panic_hook();
    ExitCode::from(run().unwrap_or_else(|Usage(problem)| {
        complain(&format_args!("{problem}\nTry 'ignfetch --help'."));
        WRONG_USAGE
    }))
}

fn run() -> Result<u8, Usage> {
    if let Some(status) = commands::init::take_part() {
        return Ok(status);
    }
    let invocation = match cli::parse(&cli::arguments()?)? {
        Request::Help => return Ok(print(cli::HELP)),
        Request::Version => {
            return Ok(print(concat!("ignfetch ", env!("CARGO_PKG_VERSION"), "\n")));
        }
        Request::Run(invocation) => invocation,
    };
    match invocation.command {
        "check" => commands::check::main(&invocation),
        "fetch" => commands::fetch::main(&invocation),
        "verify" => commands::verify::main(&invocation),
        "report" => commands::report::main(&invocation),
        "stage" => commands::stage::main(&invocation),
        "firstboot" => commands::firstboot::main(&invocation),
        "watch" => commands::watch::main(&invocation),
        other => Err(cli::unknown("command", "", other)),
    }
}

fn print(text: &str) -> u8 {
    status_of(&io::stdout().write_all(text.as_bytes()))
}
