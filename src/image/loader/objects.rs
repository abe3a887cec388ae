//! The Kubernetes objects that hold an Ignition config.

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::config::{Config, parse_json};

/// The machine API's key, and Cluster API's.
const USER_DATA_KEYS: [&str; 2] = ["userData", "value"];
const SUFFIX: &str = "-ignfetch";

/// A user data Secret, under a name of its own and without what the API server had added.
pub struct Secret {
    json: Value,
    key: &'static str,
}

impl Secret {
    /// Also gives the config in it.
    pub fn open(saved: &Value) -> Result<(Self, Config)> {
        let name = saved["metadata"]["name"]
            .as_str()
            .context("the Secret has no name")?;
        let mut data = saved["data"].as_object().cloned().unwrap_or_default();
        for (key, text) in saved["stringData"].as_object().into_iter().flatten() {
            data.insert(
                key.clone(),
                STANDARD.encode(text.as_str().unwrap_or("")).into(),
            );
        }
        let key = USER_DATA_KEYS
            .into_iter()
            .find(|key| data.contains_key(*key))
            .context("the Secret has no userData")?;
        let decoded = data[key]
            .as_str()
            .and_then(|text| String::from_utf8(STANDARD.decode(text).ok()?).ok());
        let config = parse_json(&decoded.context("the Secret's user data is not text in base64")?)
            .and_then(Config::new);
        // The Machine Config Operator rewrites any Secret whose name ends in `-managed`.
        let name = [name.trim_end_matches(SUFFIX), SUFFIX].concat();
        let mut json =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data});
        if let Some(namespace) = saved["metadata"].get("namespace") {
            json["metadata"]["namespace"] = namespace.clone();
        }
        if let Some(kind) = saved.get("type") {
            json["type"] = kind.clone();
        }
        Ok((
            Self { json, key },
            config.context("the Secret's user data")?,
        ))
    }

    pub fn holding(mut self, config: &Config) -> Value {
        self.json["data"][self.key] = STANDARD.encode(config.json.to_string()).into();
        self.json
    }
}

pub fn machine_config(role: &str, config: &Config) -> Value {
    json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": {"name": format!("99-{role}{SUFFIX}"), "labels": {"machineconfiguration.openshift.io/role": role}},
        "spec": {"config": config.json},
    })
}

/// What a NodePool names in `spec.config`.
pub fn config_map(namespace: &str, config: &Config) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "ignfetch", "namespace": namespace},
        "data": {"config": machine_config("worker", config).to_string()},
    })
}

/// The config in any of these objects, or the config that `json` is.
pub fn config_in(mut json: Value) -> Result<Config> {
    match json["kind"].as_str() {
        Some("Secret") => Ok(Secret::open(&json)?.1),
        Some("MachineConfig") => Config::new(json["spec"]["config"].take()),
        Some("ConfigMap") => config_in(parse_json(json["data"]["config"].as_str().unwrap_or(""))?),
        Some(_) => bail!("it is not one config, Secret, MachineConfig or ConfigMap"),
        None => Config::new(json),
    }
}
