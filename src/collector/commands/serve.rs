//! `serve`: receives reports, and serves the page, the API and metrics.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::files::{ListFiles, tls};
use crate::fleet::{Rules, SilenceRules};
use crate::server::{App, Listener, Metrics, TokenFiles, router};
use crate::store::{History, Limits, Store, Writer};
use crate::text::log;
use crate::time::{self, parse_duration};

#[derive(clap::Args)]
pub struct Options {
    /// Where to listen; a port alone means loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9622")]
    listen: String,
    /// The SQLite database, created if missing
    #[arg(long, value_name = "FILE", default_value = "ignfetch-collector.db")]
    db: PathBuf,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    tokens: TokenFiles,
    #[command(flatten)]
    lists: ListFiles,
    /// How long reports are kept
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = parse_retention)]
    retention: Duration,
    /// How long a machine may be quiet where a reboot or an installer is due
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    reboot_grace: Duration,
    /// Machines of one pool served this close together should get the same config
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_duration)]
    drift_window: Duration,
    /// Reports from further machines get 429
    #[arg(long, value_name = "N", default_value = "50000")]
    max_machines: NonZeroU32,
    /// Further connections get 429
    #[arg(long, value_name = "N", default_value = "2048")]
    max_connections: NonZeroU32,
}

fn parse_retention(text: &str) -> anyhow::Result<Duration> {
    let retention = parse_duration(text)?;
    anyhow::ensure!(retention.as_secs() > 0, "it must be at least a second");
    Ok(retention)
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let tokens = options.tokens.read()?;
    let lists = options.lists.follow()?;
    let identity = options.tls_cert.zip(options.tls_key);
    let tls = identity
        .map(|(chain, key)| tls::acceptor(&chain, &key))
        .transpose()?;

    let about_db = || format!("cannot use the database {}", options.db.display());
    let store = Store::open(&options.db).with_context(about_db)?;
    let history = History::open(&options.db).with_context(about_db)?;
    let (fleet, last_report) = store.replay().with_context(about_db)?;

    let metrics = Arc::new(Metrics::default());
    let max_connections = options.max_connections.get();
    let listener = Listener::bind(&options.listen, tls, max_connections, metrics.clone()).await?;
    if !listener.is_loopback() {
        tokens.exposures().for_each(log);
    }

    let max_machines = options.max_machines.get() as usize;
    let limits = Limits {
        machines: max_machines,
        retention: options.retention,
    };
    let (writer, writer_thread) = Writer::start(store, fleet, lists.clone(), limits);
    let silence = SilenceRules {
        reboot_grace: options.reboot_grace,
        away: last_report..time::now(),
    };
    let rules = Rules {
        drift_window: options.drift_window,
        silence: Some(silence),
    };
    let app = App {
        writer,
        history: history.into(),
        lists,
        rules,
        tokens,
        metrics,
        max_machines,
    };

    let stop = stop_signal()?;
    let _ = writeln!(io::stdout(), "listening on {}", listener.url());
    listener.serve(router(app.into()), stop).await;
    // Closing the database folds its log into the main file.
    let closed = tokio::task::spawn_blocking(|| writer_thread.join().is_ok()).await?;
    Ok(if closed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
