//! The options that name clusters, for `serve` and `decode` alike.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use tokio::sync::{Mutex, oneshot};

use super::api::Login;
use super::documents::{self, LARGEST_MIB};
use super::snapshot::Snapshot;
use super::watch::{self, Event, describe_missing};
use crate::files::{Followed, decoded};
use crate::fleet::cluster::Cluster;
use crate::time::{self, Millis, parse_duration};

#[derive(clap::Args)]
pub struct ClusterSources {
    /// Read this cluster's Machines, hosts, nodes, CSRs and MCS logs; may be repeated
    #[arg(long, value_name = "FILE")]
    kubeconfig: Vec<PathBuf>,
    /// The same objects from a file of `oc get`, in JSON or YAML; may be repeated
    #[arg(long, value_name = "FILE")]
    cluster: Vec<PathBuf>,
    /// How long a Machine may take to get a node, and a new node to become Ready
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = parse_duration)]
    join_within: Duration,
}

/// What a running collector hears of its clusters.
pub enum News {
    /// With the cluster's place among them all.
    View(usize, Cluster),
    /// For one source: what is wrong with it, or that nothing is.
    BadFile(String, Option<anyhow::Error>),
    Trouble(String, Option<String>),
    PublicUrl(String),
}

impl ClusterSources {
    pub fn has_kubeconfig(&self) -> bool {
        !self.kubeconfig.is_empty()
    }

    pub fn join_within(&self) -> Millis {
        time::span(self.join_within)
    }

    pub fn read_files(&self) -> anyhow::Result<Vec<Snapshot>> {
        self.cluster.iter().map(|path| read_file(path)).collect()
    }

    /// Each cluster once, as far as it can be read, and what kept it from being read whole.
    pub async fn read_live(&self) -> (Vec<Snapshot>, Vec<String>) {
        let (mut snapshots, mut troubles) = (Vec::new(), Vec::new());
        for login in self.kubeconfig.iter().cloned().map(Login::Kubeconfig) {
            let read = async {
                let api = login.connect().await?;
                let mut reading = api.read(login.name()).await?;
                let missing = api.read_requests(&mut reading.snapshot, None).await?;
                reading.missing_rights.extend(missing);
                snapshots.push(reading.snapshot);
                anyhow::Ok(describe_missing(&reading.missing_rights))
            };
            let trouble = read
                .await
                .unwrap_or_else(|error| Some(format!("{error:#}")));
            troubles
                .extend(trouble.map(|why| format!("cannot read all of {}: {why}", login.name())));
        }
        (snapshots, troubles)
    }

    /// Tells of the files at once, and of each change from then on. A cluster that cannot be reached
    /// does not keep the collector from starting, but a kubeconfig that cannot be read does.
    /// `in_cluster` adds the pod's own cluster, and `route` names the Route of the page there.
    pub async fn follow(
        self,
        in_cluster: bool,
        route: Option<String>,
        tell: impl Fn(News) + Send + Sync + 'static,
    ) -> anyhow::Result<()> {
        let (tell, join_within) = (Arc::new(tell), self.join_within());
        let first_live = self.cluster.len();
        if first_live > 0 {
            follow_files(self.cluster, join_within, tell.clone()).await?;
        }
        let logins = self.kubeconfig.into_iter().map(Login::Kubeconfig);
        let logins: Vec<_> = logins
            .chain(in_cluster.then_some(Login::ServiceAccount))
            .collect();
        for login in &logins {
            (login.connect().await).with_context(|| format!("cannot use {}", login.name()))?;
        }
        if logins.is_empty() {
            return Ok(());
        }
        // Parsing a large list must not hold up reports.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        // By its name, bench/collector tells its time from that of requests.
        thread::Builder::new()
            .name("clusters".into())
            .spawn(move || {
                let turns = Mutex::new(());
                let watchers = (first_live..).zip(logins).map(|(index, login)| {
                    let (name, tell) = (login.name(), &tell);
                    let route = route
                        .clone()
                        .filter(|_| matches!(login, Login::ServiceAccount));
                    watch::run(login, route, &turns, move |event| match event {
                        Event::Snapshot(it) => tell(News::View(index, it.view(join_within, false))),
                        Event::Trouble(why) => tell(News::Trouble(name.clone(), why)),
                        Event::PublicUrl(url) => tell(News::PublicUrl(url)),
                    })
                });
                runtime.block_on(join_all(watchers));
            })?;
        Ok(())
    }
}

/// Returns once each has been read. One thread does all the reading, so that only one file is being
/// parsed at a time, and a new view gets the memory that the allocator has back from an old one.
async fn follow_files(
    paths: Vec<PathBuf>,
    join_within: Millis,
    tell: Arc<impl Fn(News) + Send + Sync + 'static>,
) -> anyhow::Result<()> {
    let (started, start) = oneshot::channel();
    thread::spawn(move || {
        let followed = paths.iter().map(|path| Followed::new([path.clone()]));
        let followed = followed.collect();
        let read = |index: usize| {
            let view = read_file(&paths[index])?.view(join_within, false);
            tell(News::View(index, view));
            anyhow::Ok(())
        };
        let _ = started.send((0..paths.len()).try_for_each(read));
        Followed::follow_each(followed, |index| {
            let name = paths[index].display().to_string();
            tell(News::BadFile(name, read(index).err()));
        })
    });
    start.await?
}

fn read_file(path: &Path) -> anyhow::Result<Snapshot> {
    let read = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        ensure!(
            metadata.len() < LARGEST_MIB << 20,
            "it is larger than {LARGEST_MIB} MiB"
        );
        let mut snapshot = Snapshot::new(path.to_string_lossy());
        snapshot.add(documents::read(BufReader::new(decoded(file)))?);
        snapshot.saved = Some(time::of(metadata.modified()?));
        Ok(snapshot)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}
