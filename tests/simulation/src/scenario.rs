//! Everything that decides how one boot goes.

use kit::{Value, encode, json};

use crate::fault::{Episode, Fault, MINUTE, Millis};
use crate::world::{SERVER, SERVER_NAME, pki};

pub const POINTER_PATH: &str = "/config.ign";
pub const CA_PATH: &str = "/ca.pem";
pub const TLS_PORT: u16 = 22623;
pub const PLAIN_PORT: u16 = 22624;
/// Stands in documents, URL queries and tokens. No report may hold it.
pub const SECRET: &str = "s3cret";

pub struct Scenario {
    /// For the machine's jitter and the world's chance.
    pub seed: u64,
    /// A URL, or [`POINTER_PATH`].
    pub source: String,
    pub pointer: String,
    /// Kernel arguments, which hold the settings.
    pub cmdline: String,
    pub serve: Box<dyn Fn(&Request) -> Answer>,
    pub framing: Framing,
    pub has_tls_1_3: bool,
    pub latency: Millis,
    pub lease_s: u32,
    pub episodes: Vec<Episode>,
    /// The episodes come again with this period.
    pub period: Millis,
    /// When the power is cut.
    pub ends_at: Millis,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub at: Millis,
    /// Without the query.
    pub path: String,
    /// How many requests for this path came before.
    pub earlier: usize,
}

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    /// For a document that has a hash: what [`Fault::Corrupt`] serves.
    pub forgery: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Framing {
    Length,
    Chunked,
    UntilClose,
}

impl Answer {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            body: body.into(),
            forgery: None,
        }
    }

    pub fn status(status: u16) -> Self {
        Self {
            status,
            ..Self::ok("")
        }
    }
}

impl Scenario {
    /// A healthy OpenShift install: the installer's pointer, and an MCS behind TLS.
    pub fn of_pool(pool: &str) -> Self {
        let reference = json!({"source": url(true, true, &format!("/config/{pool}"))});
        Self {
            seed: 0,
            source: POINTER_PATH.into(),
            pointer: referring("merge", json!([reference])),
            cmdline: String::new(),
            serve: Box::new(|_| Answer::ok(document(4000))),
            framing: Framing::Length,
            has_tls_1_3: true,
            latency: 1,
            lease_s: 3600,
            episodes: Vec::new(),
            period: Millis::MAX,
            ends_at: 120 * MINUTE,
        }
    }

    /// The same with a hash in the pointer.
    pub fn pinned() -> Self {
        let content = document(4000);
        let reference = pinned(&url(true, true, "/config/worker"), &content);
        let answer = Answer {
            forgery: Some(forged(&content).into()),
            ..Answer::ok(content)
        };
        Self {
            pointer: referring("merge", json!([reference])),
            serve: Box::new(move |_| answer.clone()),
            ..Self::of_pool("worker")
        }
    }

    pub fn with(mut self, episode: Episode) -> Self {
        self.episodes.push(episode);
        self
    }

    pub fn faults_at(&self, now: Millis) -> impl Iterator<Item = Fault> {
        let active = self
            .episodes
            .iter()
            .filter(move |episode| episode.during.contains(&(now % self.period)));
        active.map(|episode| episode.fault)
    }

    /// When a fault next begins or ends.
    pub fn next_change(&self, now: Millis) -> Millis {
        let phase = now % self.period;
        let edges = self
            .episodes
            .iter()
            .flat_map(|episode| [episode.during.start, episode.during.end]);
        now - phase
            + edges
                .filter(|edge| *edge > phase)
                .min()
                .unwrap_or(self.period)
    }
}

pub fn url(is_tls: bool, by_name: bool, path: &str) -> String {
    let (scheme, port) = if is_tls {
        ("https", TLS_PORT)
    } else {
        ("http", PLAIN_PORT)
    };
    let host = if by_name {
        SERVER_NAME.into()
    } else {
        SERVER.to_string()
    };
    format!("{scheme}://{host}:{port}{path}?token={SECRET}")
}

pub fn pinned(url: &str, content: &str) -> Value {
    json!({"source": url, "verification": {"hash": encode::sha512(content)}})
}

/// A document that trusts the server, and has `references` under `ignition.config.KEY`.
pub fn referring(key: &str, references: Value) -> String {
    let security = json!({"tls": {"certificateAuthorities": [{"source": pki::get().ca_url}]}});
    json!({"ignition": {"version": "3.3.0", "config": {key: references}, "security": security}})
        .to_string()
}

/// A config with a file of about `length` bytes, no two parts of which are alike.
pub fn document(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    let content: String = (0..length).map(|_| random.lowercase()).collect();
    format!(
        r#"{{"ignition":{{"version":"3.3.0"}},"storage":{{"files":[{{"path":"/a","contents":{{"source":"data:,{SECRET}{content}"}}}}]}}}}"#
    )
}

/// Only a hash tells it from `document`.
pub fn forged(document: &str) -> String {
    document.replace("\"/a\"", "\"/b\"")
}
