//! A cluster's objects and its MCS's log, for tests to put together.

use std::process::Command;

use kit::{Process, Value, encode, json};

use crate::cluster::minutes_ago;
use crate::harness::Site;

pub const UNKNOWN_POOL: &str = r#"could not fetch pool. err: machineconfigpool.machineconfiguration.openshift.io "gpu" not found"#;

fn metadata(name: &str, age: i64) -> Value {
    json!({"name": name, "creationTimestamp": minutes_ago(age)})
}

/// The host name that AWS gives for this address.
pub fn host(address: &str) -> String {
    format!("ip-{}.ec2.internal", address.replace('.', "-"))
}

/// A Machine on AWS that is `age` minutes old and has no node.
pub fn machine(name: &str, address: &str, pool: &str, age: i64) -> Value {
    let mut metadata = metadata(name, age);
    metadata["namespace"] = "openshift-machine-api".into();
    metadata["labels"] = json!({"machine.openshift.io/cluster-api-machineset": format!("{pool}s")});
    let instance = format!("i-0{:016x}", crc32fast::hash(name.as_bytes()));
    let provider =
        json!({"userDataSecret": {"name": format!("{pool}-user-data")}, "ami": {"id": "ami-1"}});
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine", "metadata": metadata,
        "spec": {"providerID": format!("aws:///us-east-1a/{instance}"), "providerSpec": {"value": provider}},
        "status": {"phase": "Provisioned", "addresses": [
            {"type": "InternalIP", "address": address}, {"type": "InternalDNS", "address": host(address)},
        ]},
    })
}

pub fn node(name: &str, address: &str, age: i64) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": minutes_ago(age)});
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": metadata(name, age),
        "status": {"addresses": [{"type": "InternalIP", "address": address}], "conditions": [ready]},
    })
}

/// A Machine with its Ready node.
pub fn joined(name: &str, address: &str, age: i64) -> [Value; 2] {
    let mut machine = machine(name, address, "worker", age);
    machine["status"]["nodeRef"] = json!({"name": host(address)});
    [machine, node(&host(address), address, age)]
}

/// A kubelet's first request, which nobody has answered.
pub fn csr(name: &str, node: &str, age: i64) -> Value {
    let mut openssl = Command::new("openssl");
    openssl.args("req -new -newkey ed25519 -nodes -keyout /dev/null -subj".split(' '));
    let made =
        Process::start(openssl.arg(format!("/O=system:nodes/CN=system:node:{node}"))).finish();
    json!({
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": metadata(name, age),
        "spec": {
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet", "request": encode::base64(made.success().stdout),
            "usages": ["digital signature", "client auth"],
        },
    })
}

pub fn infrastructure(domain: &str) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1", "kind": "Infrastructure", "metadata": metadata("cluster", 9999),
        "status": {"apiServerInternalURI": format!("https://api-int.{domain}:6443")},
    })
}

pub fn save(site: &Site, name: &str, objects: &[Value]) -> String {
    site.write(
        name,
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )
}

/// The log of one MCS, in the words of machine-config-operator's `pkg/server`, with the noise of health checks.
pub struct McsLog(pub String);

impl McsLog {
    pub fn launched(age: i64) -> Self {
        let mut log = Self(String::new());
        log.line('I', age, "start.go:37] Version: v4.20.0");
        log.line('I', age, "api.go:68] Launching server on :22624");
        log.line('I', age, "api.go:68] Launching server on :22623");
        log
    }

    fn line(&mut self, level: char, age: i64, text: &str) {
        let at = minutes_ago(age);
        let at = at.as_str().unwrap();
        let (month, day, time) = (&at[5..7], &at[8..10], &at[11..19]);
        self.0 += &format!("{level}{month}{day} {time}.000000       1 {text}\n");
    }

    pub fn serves(mut self, pool: &str, address: &str, age: i64) -> Self {
        self.line(
            'I',
            age,
            "log.go:245] http: TLS handshake error from 10.0.0.9:4242: EOF",
        );
        let headers = r#"User-Agent:"Ignition/2.21.0" Accept-Header: "application/vnd.coreos.ignition+json;version=3.5.0, */*;q=0.1""#;
        self.line(
            'I',
            age,
            &format!(
                "api.go:126] Pool {pool:?} requested by address:\"{address}:40148\" {headers}"
            ),
        );
        self
    }

    pub fn refuses(self, pool: &str, address: &str, age: i64, reason: &str) -> Self {
        let mut log = self.serves(pool, address, age);
        let request = format!("{{machineConfigPool:{pool} version:0xc000a1c040}}");
        log.line(
            'E',
            age,
            &format!("api.go:145] couldn't get config for req: {request}, error: {reason}"),
        );
        log
    }
}

/// With one blank between its words, so that wrapping does not matter.
pub fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = &*words(text);
    for part in parts {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{text}"))
            .1;
    }
}
