//! The routes, statuses and spec negotiation of OpenShift's Machine Config Server.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::pki::Authority;
use crate::{Request, Response};

const MEDIA_TYPE: &str = "application/vnd.coreos.ignition+json";
const VERSION_KEY: &[u8] = br#""ignition":{"version":""#;

/// A spec's major and minor version.
type Spec = (u32, u32);
const SPEC_2: Spec = (2, 2);

/// OpenShift 4.N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release(pub u32);

impl Release {
    pub const LATEST: Self = Self(22);

    /// The spec to serve, or the status to refuse with.
    fn negotiate(self, accept: &str) -> Result<Spec, u16> {
        let newest = match self.0 {
            ..=5 => return Ok(SPEC_2),
            6 => 1,
            7..=12 => 2,
            13..=18 => 4,
            19.. => 5,
        };
        match spec_asked_for(accept).unwrap_or(SPEC_2) {
            (2, 2..) => Ok(SPEC_2),
            (3, 0) if self.0 >= 21 => Err(500),
            (3, minor) if minor > newest && self.0 == 20 => Err(400),
            (3, minor @ 1..) => Ok((3, minor.min(newest))),
            _ => Err(400),
        }
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text.strip_prefix("4.").and_then(|minor| minor.parse().ok());
        minor
            .map(Self)
            .ok_or(format!("'{text}' is not a release such as 4.19"))
    }
}

/// Clones share their pools, so a pool can appear while a server runs.
#[derive(Clone)]
pub struct Mcs {
    release: Release,
    bootstrap: bool,
    pools: Arc<Mutex<HashMap<String, Pool>>>,
}

#[derive(Clone)]
enum Pool {
    /// With the oldest spec that the latest of them can be converted to.
    Negotiated(Vec<Arc<[u8]>>, Spec),
    Fixed(Response),
}

impl Mcs {
    pub fn new(release: Release) -> Self {
        Self {
            release,
            bootstrap: false,
            pools: Arc::default(),
        }
    }

    /// The installer's temporary server, which serves only the control plane.
    pub fn bootstrap(release: Release) -> Self {
        Self {
            bootstrap: true,
            ..Self::new(release)
        }
    }

    /// Adds a recorded reply to a pool. A client gets the latest one of the negotiated major
    /// version, relabelled with the negotiated spec, or 500 if that spec lacks what the pool uses.
    pub fn add_rendering(&self, pool: &str, config: impl AsRef<[u8]>) {
        let mut pools = self.pools.lock().unwrap();
        let mut renderings = match pools.remove(pool) {
            Some(Pool::Negotiated(earlier, _)) => earlier,
            _ => Vec::new(),
        };
        renderings.push(config.as_ref().into());
        let oldest = oldest_spec(config.as_ref());
        pools.insert(pool.to_owned(), Pool::Negotiated(renderings, oldest));
    }

    /// Serves these very bytes for a pool, whichever spec is negotiated.
    pub fn set_pool(&self, pool: &str, config: impl AsRef<[u8]>) {
        let fixed = Pool::Fixed(json_reply(config.as_ref()));
        self.pools.lock().unwrap().insert(pool.to_owned(), fixed);
    }

    pub fn handler(&self) -> impl Fn(&Request) -> Response + Send + Sync + use<> {
        let mcs = self.clone();
        move |request| mcs.respond(request).unwrap_or_else(Response::status)
    }

    fn respond(&self, request: &Request) -> Result<Response, u16> {
        if !matches!(request.method.as_str(), "GET" | "HEAD") {
            return Err(405);
        }
        match request.path() {
            "/healthz" => Ok(Response::status(if self.release.0 == 1 {
                204
            } else {
                200
            })),
            path if path.starts_with("/config/") => {
                let pool = path
                    .trim_end_matches('/')
                    .rsplit('/')
                    .next()
                    .unwrap_or_default();
                let spec = self
                    .release
                    .negotiate(request.header("Accept").unwrap_or_default())?;
                self.render(pool, spec)
            }
            _ => Err(404),
        }
    }

    fn render(&self, name: &str, spec: Spec) -> Result<Response, u16> {
        if self.bootstrap && !matches!(name, "master" | "arbiter") {
            return Err(500);
        }
        let pool = self.pools.lock().unwrap().get(name).cloned();
        match pool.ok_or(if self.bootstrap { 404_u16 } else { 500 })? {
            Pool::Fixed(response) => Ok(response),
            Pool::Negotiated(_, oldest) if spec < oldest => Err(500),
            Pool::Negotiated(renderings, _) => {
                let config = renderings
                    .iter()
                    .rev()
                    .find_map(|config| relabelled(config, spec));
                // The real server too answers 500 for a config that it cannot convert.
                config.map(|config| json_reply(&config)).ok_or(500)
            }
        }
    }
}

/// A pointer config as the installer writes it.
pub fn pointer(spec: &str, url: &str, authority: &Authority) -> String {
    let list = if spec.starts_with("2.") {
        "append"
    } else {
        "merge"
    };
    let ignition = json!({
        "config": {list: [{"source": url}]},
        "security": {"tls": {"certificateAuthorities": [{"source": authority.data_url()}]}},
        "version": spec,
    });
    json!({"ignition": ignition}).to_string()
}

/// By the features that the real server was seen to refuse.
fn oldest_spec(config: &[u8]) -> Spec {
    let config: Value = serde_json::from_slice(config).unwrap_or_default();
    let list = |pointer| {
        config
            .pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[][..], Vec::as_slice)
    };
    let volumes = list("/storage/luks");
    if volumes.iter().any(|volume| volume["discard"].is_boolean()) {
        (3, 4)
    } else if !list("/kernelArguments/shouldNotExist").is_empty() {
        (3, 3)
    } else if !volumes.is_empty() {
        (3, 2)
    } else {
        SPEC_2
    }
}

fn json_reply(config: &[u8]) -> Response {
    Response::ok(config).header("Content-Type", "application/json")
}

fn relabelled(config: &[u8], (major, minor): Spec) -> Option<Vec<u8>> {
    let key = config
        .windows(VERSION_KEY.len())
        .position(|bytes| bytes == VERSION_KEY)?;
    let (before, rest) = config.split_at(key + VERSION_KEY.len());
    let after = &rest[rest.iter().position(|&byte| byte == b'"')?..];
    rest.starts_with(format!("{major}.").as_bytes())
        .then(|| [before, format!("{major}.{minor}.0").as_bytes(), after].concat())
}

/// The most preferred Ignition entry with a three-part version decides.
fn spec_asked_for(accept: &str) -> Option<Spec> {
    let entries = accept.split(',').filter_map(ignition_entry);
    entries
        .min_by(|(_, a), (_, b)| b.total_cmp(a))
        .map(|(spec, _)| spec)
}

fn ignition_entry(entry: &str) -> Option<(Spec, f32)> {
    let mut parts = entry.split(';').map(str::trim);
    parts
        .next()
        .filter(|media_type| *media_type == MEDIA_TYPE)?;
    let parameter = |prefix| parts.clone().find_map(|part| part.strip_prefix(prefix));
    let numbers = parameter("version=")?.split('-').next()?.split('.');
    let numbers: Vec<u32> = numbers
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let [major, minor, _patch] = numbers[..] else {
        return None;
    };
    let quality = parameter("q=").and_then(|quality| quality.parse().ok());
    Some(((major, minor), quality.unwrap_or(1.0)))
}
