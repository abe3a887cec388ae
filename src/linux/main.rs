//! The Linux layer of ignfetch.

mod arena;
mod cli;
mod commands;
mod firstboot;
mod host;
mod init;
mod net;
mod session;
mod stage;
mod supervisor;

use std::io::{self, Write};
use std::process::ExitCode;

use cli::{Request, Usage};
use commands::{WRONG_USAGE, complain, status_of};

fn main() -> ExitCode {
    supervisor::install_panic_hook();
    ExitCode::from(run().unwrap_or_else(|Usage(problem)| {
        complain(&format_args!("{problem}\nTry 'ignfetch --help'."));
        WRONG_USAGE
    }))
}

fn run() -> Result<u8, Usage> {
    if let Some(status) = init::take_part() {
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
        "stage" => stage::main(&invocation),
        "firstboot" => firstboot::main(&invocation),
        other => Err(cli::unknown("command", "", other)),
    }
}

fn print(text: &str) -> u8 {
    status_of(&io::stdout().write_all(text.as_bytes()))
}
