//! Receives ignfetch's reports and shows which machines are stuck, why, and since when.
//!
//! Each line imports only from the lines above it.
//!
//! | Module | Job |
//! |---|---|
//! | `text`, `time` | Wording and clocks |
//! | `report`, `logs` | One report; making reports of consoles and journals |
//! | `fleet` | What the reports say, without I/O |
//! | `files`, `store` | The operator's files; SQLite |
//! | `clusters` | What clusters know, from files and APIs |
//! | `inputs`, `page` | What `decode` is given; HTML |
//! | `server` | HTTP |
//! | `commands` | The subcommands |

#![forbid(unsafe_code)]

mod clusters;
mod commands;
mod files;
mod fleet;
mod inputs;
mod logs;
mod page;
mod report;
mod server;
mod store;
mod text;
mod time;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::commands::{backup, decode, serve, status};

/// With musl's own, a page of the largest fleet takes nearly twice as long.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Shows which machines are stuck in provisioning, why, and since when
#[derive(Parser)]
#[command(name = "ignfetch-collector", version)]
enum Command {
    /// Receive and store reports; serve the page, the API and metrics
    Serve(serve::Options),
    /// Print the fleet as a table, or wait for an install to finish
    Status(status::Options),
    /// Give the root cause from logs, a log bundle, a must-gather or a live cluster
    Decode(decode::Options),
    /// Copy the database, also while a collector is using it
    Backup(backup::Options),
    /// Print alert rules for Prometheus
    AlertRules,
}

fn main() -> ExitCode {
    // As in a release build. A collector that has lost a thread must not go on as if it were whole.
    let explain = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        explain(panic);
        std::process::abort();
    }));
    files::tls::install_provider();
    let outcome = match Command::parse() {
        Command::Serve(options) => block_on(serve::run(options)),
        Command::Status(options) => block_on(status::run(options)),
        Command::Decode(options) => block_on(decode::run(options)),
        Command::Backup(options) => backup::run(&options),
        Command::AlertRules => print_alert_rules(),
    };
    outcome.unwrap_or_else(|error| {
        let closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
        if error.downcast_ref().is_some_and(closed_pipe) {
            return ExitCode::SUCCESS;
        }
        text::log(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(command)
}

fn print_alert_rules() -> anyhow::Result<ExitCode> {
    io::stdout().write_all(server::ALERT_RULES.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
