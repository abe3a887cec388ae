//! `serve`: receives reports, and serves the page, the API and metrics.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use anyhow::Context;
use axum::http::Uri;
use tokio::signal::unix::{SignalKind, signal};

use crate::clusters::{ClusterSources, News};
use crate::files::{Followed, ListFiles, tls};
use crate::fleet::{Rules, SilenceRules};
use crate::server::{
    Access, App, Counters, Health, Lane, Listener, Programs, Throttle, TokenFiles, router,
};
use crate::store::{History, Limits, SharedFleet, Store, Writer};
use crate::text::log;
use crate::time::parse_duration;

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
    #[command(flatten)]
    clusters: ClusterSources,
    /// Watch the cluster that this pod runs in, through its service account
    #[arg(long)]
    in_cluster: bool,
    /// Take --public-url from this Route in the pod's namespace
    #[arg(
        long,
        value_name = "NAME",
        requires = "in_cluster",
        conflicts_with = "public_url"
    )]
    route: Option<String>,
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
    /// A machine that sends more is slowed down
    #[arg(long, value_name = "N", default_value = "300")]
    max_reports_per_minute: NonZeroU32,
    /// The address by which people reach the page, such as a reverse proxy's [default: the one that Prometheus scrapes]
    #[arg(long, value_name = "URL", value_parser = parse_public_url)]
    public_url: Option<String>,
    /// Further connections get 429
    #[arg(long, value_name = "N", default_value = "2048")]
    max_connections: NonZeroU32,
}

fn parse_public_url(text: &str) -> anyhow::Result<String> {
    let url: Uri = text.parse()?;
    let is_web = matches!(url.scheme_str(), Some("http" | "https"));
    anyhow::ensure!(
        is_web && !text.contains(['?', '#', '@']),
        "it must be like https://HOST/PATH"
    );
    Ok(format!("{}/", text.trim_end_matches('/')))
}

fn parse_retention(text: &str) -> anyhow::Result<Duration> {
    let retention = parse_duration(text)?;
    anyhow::ensure!(retention.as_secs() > 0, "it must be at least a second");
    Ok(retention)
}

pub async fn run(mut options: Options) -> anyhow::Result<ExitCode> {
    reload_on_hangup()?;
    let health = Arc::new(Health::default());
    let (followed_lists, lists) = (options.lists.followed(), options.lists.read()?);
    let identity = options.tls_cert.zip(options.tls_key);
    let tls = identity.map(|(chain, key)| {
        let followed = Followed::new([chain.clone(), key.clone()]);
        keep_current("certificate", followed, &health, move || {
            tls::acceptor(&chain, &key)
        })
    });
    let tls = tls.transpose()?;

    let about_db = || format!("cannot use the database {}", options.db.display());
    let store = Store::open(&options.db).with_context(about_db)?;
    let history = History::open(&options.db).with_context(about_db)?;
    let (mut fleet, clock) = store.replay().with_context(about_db)?;
    fleet.set_lists(lists);
    let fleet = SharedFleet::new(fleet);

    let rules = Rules {
        drift_window: options.drift_window,
        silence: Some(SilenceRules {
            reboot_grace: options.reboot_grace,
            last_refusal: None,
        }),
    };
    let public_url = Arc::new(RwLock::new(options.public_url.clone()));
    let take_news = news_taker(
        fleet.clone(),
        rules.clone(),
        health.clone(),
        public_url.clone(),
    );
    (options
        .clusters
        .follow(options.in_cluster, options.route, take_news))
    .await?;

    let max_connections = options.max_connections.get();
    let listener = Listener::bind(&options.listen, tls, max_connections, health.clone()).await?;
    let loopback_names = if listener.address().ip().to_canonical().is_loopback() {
        let urls = [Some(&options.listen), options.public_url.as_ref()];
        let host = |url: &String| Some(url.parse::<Uri>().ok()?.host()?.into());
        Some(urls.into_iter().flatten().filter_map(host).collect())
    } else {
        options.tokens.default_to_files_beside(&options.db)?;
        explain_access(&options.tokens, &listener, options.public_url.as_deref());
        None
    };
    let tokens = keep_current("tokens", options.tokens.followed(), &health, move || {
        options.tokens.read()
    })?;
    followed_lists.on_change({
        let (fleet, health) = (fleet.clone(), health.clone());
        move || {
            // The old lists are freed only once the fleet is unlocked again.
            let old = options
                .lists
                .read()
                .map(|lists| fleet.write().set_lists(lists));
            health.set_bad_file("lists", old.err());
        }
    });

    let max_machines = options.max_machines.get() as usize;
    let limits = Limits {
        machines: max_machines,
        retention: options.retention,
    };
    let (writer, writer_thread) = Writer::start(store, fleet.clone(), clock, limits);
    let app = App {
        history: history.into(),
        writer,
        fleet,
        rules,
        access: Access {
            tokens,
            loopback_names,
        },
        health,
        programs: Programs::beside(&options.db),
        counters: Counters::default(),
        throttle: Throttle::new(options.max_reports_per_minute),
        lanes: Lane::all(),
        max_machines,
        public_url,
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

/// Reads files now, and again whenever they change. While they are bad, the last good reading stays.
fn keep_current<T: Send + Sync + 'static>(
    what: &'static str,
    files: Followed,
    health: &Arc<Health>,
    read: impl Fn() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<Arc<RwLock<T>>> {
    let current = Arc::new(RwLock::new(read()?));
    let (shared, health) = (current.clone(), health.clone());
    files.on_change(move || {
        let taken = read().map(|new| *shared.write().expect("a panic ends the program") = new);
        health.set_bad_file(what, taken.err());
    });
    Ok(current)
}

fn news_taker(
    fleet: SharedFleet,
    rules: Rules,
    health: Arc<Health>,
    public_url: Arc<RwLock<Option<String>>>,
) -> impl Fn(News) + Send + Sync + 'static {
    move |news| match news {
        News::View(index, view) => {
            let _old = fleet.write().set_view(index, view, &rules);
        }
        News::BadFile(source, error) => health.set_bad_file(&source, error),
        News::Trouble(source, why) => health.set_cluster_trouble(&source, why),
        News::PublicUrl(url) => *public_url.write().expect("a panic ends the program") = Some(url),
    }
}

fn reload_on_hangup() -> io::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            Followed::reload_all();
        }
    });
    Ok(())
}

/// Names the files and never the tokens, since standard error often ends in a shared log.
fn explain_access(tokens: &TokenFiles, listener: &Listener, public_url: Option<&str>) {
    let address = listener.address();
    let mut url = format!("{}/", listener.url());
    if address.ip().is_unspecified() {
        let system = rustix::system::uname();
        let name = system.nodename().to_string_lossy();
        url = url.replace(&address.to_string(), &format!("{name}:{}", address.port()));
    }
    let report = format!("report={}v1/reports", public_url.unwrap_or(&url));
    log(match &tokens.write_token_file {
        Some(file) => format!(
            "machines need the settings {report} and report-token=TOKEN, with the token in {}",
            file.display()
        ),
        None => {
            format!("machines need the setting {report}; anyone who can connect may send reports")
        }
    });
    log(match &tokens.read_token_file {
        Some(file) => format!(
            "the page's password, and the --token-file of status, is in {}",
            file.display()
        ),
        None => "anyone who can connect may read reports".into(),
    });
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
