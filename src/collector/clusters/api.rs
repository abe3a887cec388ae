//! Asks a live cluster. Every request is a GET.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::http::Request;
use futures_util::Stream;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::WatchEvent;
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::documents;
use super::objects::{MACHINE, Object};
use super::snapshot::Snapshot;
use crate::files::read_text;
use crate::logs::mcs::Requests;
use crate::time::{self, Millis, rfc3339};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The server ends a watch after this long. One that outlasts it has lost its connection.
pub const WATCH_LENGTH: Duration = Duration::from_secs(45);
/// A node takes about 20 KiB of a page.
const PAGE: usize = 200;
const MCS_NAMESPACE: &str = "openshift-machine-config-operator";
/// More than a kubelet keeps in one file.
const LONGEST_LOG: usize = 64 << 20;

/// Each resource that is read, with its group.
const RESOURCES: [(&str, &str); 5] = [
    ("machines", "machine.openshift.io"),
    ("machines", "cluster.x-k8s.io"),
    ("baremetalhosts", "metal3.io"),
    ("nodes", ""),
    ("certificatesigningrequests", "certificates.k8s.io"),
];

#[derive(Clone)]
pub enum Login {
    Kubeconfig(PathBuf),
    ServiceAccount,
}

pub struct Api {
    client: Client,
    server: String,
}

/// A list that has been read, and can be watched from there.
pub struct Listed {
    pub path: String,
    pub version: String,
}

/// What one pass over a cluster has found.
pub struct Reading {
    pub snapshot: Snapshot,
    pub lists: Vec<Listed>,
    /// Each as "list nodes".
    pub missing_rights: Vec<String>,
}

enum Answer<T> {
    Given(T),
    Absent,
    Forbidden,
}

impl Login {
    pub fn name(&self) -> String {
        match self {
            Self::Kubeconfig(path) => path.display().to_string(),
            Self::ServiceAccount => "this cluster".into(),
        }
    }

    /// Reads the credentials anew.
    pub async fn connect(&self) -> anyhow::Result<Api> {
        let mut config = match self {
            Self::Kubeconfig(path) => {
                read_text(path)?;
                // The parser's message would quote the file.
                let file =
                    Kubeconfig::read_from(path).map_err(|_| anyhow!("it is not a kubeconfig"))?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
            }
            Self::ServiceAccount => {
                Config::incluster().context("this is no pod with a service account")?
            }
        };
        (config.connect_timeout, config.default_retry) = (Some(CONNECT_TIMEOUT), false);
        let url = &config.cluster_url;
        let host = url.authority().map_or("", |it| it.as_str());
        let server = format!(
            "{}://{}",
            url.scheme_str().unwrap_or(""),
            host.rsplit('@').next().unwrap_or("")
        );
        let client = Client::try_from(config).map_err(|error| anyhow!("{}", in_words(&error)))?;
        Ok(Api { client, server })
    }
}

impl Api {
    async fn get(&self, path: &str) -> anyhow::Result<Answer<String>> {
        let asked = self
            .client
            .request_text(Request::get(path).body(Vec::new())?);
        match timeout(TIMEOUT, asked).await {
            Ok(Ok(text)) => Ok(Answer::Given(text)),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => Ok(Answer::Forbidden),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(Answer::Absent),
            Ok(Err(error)) => Err(self.failure(&error)),
            Err(_) => Err(anyhow!("{} does not answer", self.server)),
        }
    }

    async fn get_json<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Answer<T>> {
        Ok(match self.get(path).await? {
            Answer::Given(text) => {
                Answer::Given(serde_json::from_str(&text).map_err(|_| {
                    anyhow!("{} does not answer as a cluster's API does", self.server)
                })?)
            }
            Answer::Absent => Answer::Absent,
            Answer::Forbidden => Answer::Forbidden,
        })
    }

    pub fn failure(&self, error: &kube::Error) -> anyhow::Error {
        anyhow!("{}: {}", self.server, in_words(error))
    }

    pub async fn read(&self, source: String) -> anyhow::Result<Reading> {
        let mut reading = Reading {
            snapshot: Snapshot::new(source),
            lists: Vec::new(),
            missing_rights: Vec::new(),
        };
        (reading.snapshot.server, reading.snapshot.saved) =
            (Some(self.server.clone()), Some(time::now()));
        for (resource, group) in RESOURCES {
            match self.list(resource, group, &mut reading.snapshot).await? {
                Answer::Given(listed) => reading.lists.push(listed),
                Answer::Absent => {}
                Answer::Forbidden => {
                    let name = format!("list {resource}.{group}");
                    reading
                        .missing_rights
                        .push(name.trim_end_matches('.').into());
                    reading.snapshot.lacks_machines |=
                        resource.starts_with(&MACHINE.to_lowercase());
                }
            }
        }
        Ok(reading)
    }

    async fn list(
        &self,
        resource: &str,
        group: &str,
        into: &mut Snapshot,
    ) -> anyhow::Result<Answer<Listed>> {
        let path = match group {
            "" => format!("/api/v1/{resource}"),
            _ => match self.get_json::<Value>(&format!("/apis/{group}")).await? {
                Answer::Given(found) => {
                    let version = found["preferredVersion"]["version"].as_str();
                    format!("/apis/{group}/{}/{resource}", version.unwrap_or("v1"))
                }
                Answer::Absent => return Ok(Answer::Absent),
                Answer::Forbidden => return Ok(Answer::Forbidden),
            },
        };
        let mut rest = String::new();
        loop {
            let query = serde_urlencoded::to_string([("continue", rest)])?;
            let page: Object = match self
                .get_json(&format!("{path}?limit={PAGE}&{query}"))
                .await?
            {
                Answer::Given(page) => page,
                Answer::Absent => return Ok(Answer::Absent),
                Answer::Forbidden => return Ok(Answer::Forbidden),
            };
            let version = page.metadata.resource_version.clone();
            rest = page.metadata.rest.clone();
            into.add(documents::items(page));
            if rest.is_empty() {
                return Ok(Answer::Given(Listed { path, version }));
            }
        }
    }

    pub async fn watch(
        &self,
        list: &Listed,
    ) -> kube::Result<impl Stream<Item = kube::Result<WatchEvent<Object>>> + use<>> {
        let (Listed { path, version }, seconds) = (list, WATCH_LENGTH.as_secs());
        let url = format!(
            "{path}?watch=1&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}"
        );
        let request = Request::get(url)
            .body(Vec::new())
            .map_err(kube::Error::HttpError)?;
        self.client.request_events(request).await
    }

    /// Only OpenShift has one, and it only adds the cluster's name.
    pub async fn infrastructure(&self) -> anyhow::Result<Vec<Object>> {
        Ok(
            match self
                .get_json("/apis/config.openshift.io/v1/infrastructures/cluster")
                .await?
            {
                Answer::Given(object) => vec![object],
                _ => Vec::new(),
            },
        )
    }

    /// The address of a Route in the service account's own namespace.
    pub async fn route(&self, name: &str) -> anyhow::Result<Option<String>> {
        let namespace = self.client.default_namespace();
        let path = format!("/apis/route.openshift.io/v1/namespaces/{namespace}/routes/{name}");
        Ok(match self.get_json::<Value>(&path).await? {
            Answer::Given(route) => (route["spec"]["host"].as_str())
                .or(route["status"]["ingress"][0]["host"].as_str())
                .map(|host| format!("https://{host}/")),
            _ => None,
        })
    }

    /// Reads the logs of the MCS's pods into the snapshot, from `since` on if that is given. Gives
    /// the right that is missing, if one is. A pod whose node is down is left out.
    pub async fn read_requests(
        &self,
        into: &mut Snapshot,
        since: Option<Millis>,
    ) -> anyhow::Result<Option<String>> {
        let pods = format!("/api/v1/namespaces/{MCS_NAMESPACE}/pods");
        let of_mcs = format!("{pods}?labelSelector=k8s-app%3Dmachine-config-server");
        let listed = match self.get_json::<Value>(&of_mcs).await? {
            Answer::Given(listed) => listed,
            Answer::Absent => return Ok(None),
            Answer::Forbidden => return Ok(Some(format!("list pods in {MCS_NAMESPACE}"))),
        };
        let items = listed["items"].as_array().into_iter().flatten();
        let names: Vec<_> = items
            .filter_map(|pod| pod["metadata"]["name"].as_str())
            .collect();
        let (mut requests, now) = (Requests::default(), time::now());
        for name in &names {
            let log = format!(
                "{pods}/{name}/log?container=machine-config-server&timestamps=true&limitBytes="
            );
            // The first line tells how far back the log goes.
            let parts = match since {
                Some(since) => vec![
                    format!("{log}256"),
                    format!("{log}{LONGEST_LOG}&sinceTime={}", rfc3339(since)),
                ],
                None => vec![format!("{log}{LONGEST_LOG}")],
            };
            let mut text = String::new();
            for part in parts {
                match self.get(&part).await {
                    Ok(Answer::Given(lines)) if lines.len() < LONGEST_LOG => {
                        text += &(lines + "\n")
                    }
                    Ok(Answer::Forbidden) => {
                        return Ok(Some(format!("get pods/log in {MCS_NAMESPACE}")));
                    }
                    _ => {
                        text.clear();
                        break;
                    }
                }
            }
            let mut one = Requests::read(text.as_bytes(), now)?;
            one.servers = one.servers.min(1);
            requests.add(one);
        }
        (into.requests, into.servers) = (requests, Some(names.len()));
        Ok(None)
    }
}

/// The library's own wording wraps the cause in layers, and for credentials may hold them.
fn in_words(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if status.code == 401 => {
            "it does not accept the credentials, which may have expired; log in again".into()
        }
        kube::Error::Api(status) => format!("it answers {} {}", status.code, status.reason),
        kube::Error::Auth(_) => "the kubeconfig's credentials cannot be read or renewed".into(),
        kube::Error::SerdeError(_) => "it does not answer as a cluster's API does".into(),
        other => {
            let causes =
                std::iter::successors(Some(other as &dyn std::error::Error), |it| it.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}
