//! Small configs, and the two ways to judge a result.

use kit::{Sandbox, Value, ignition, json};

/// A config that writes the file `/NAME`, with `section` as its `ignition` section.
pub fn config(name: &str, section: Value) -> String {
    json!({"ignition": section, "storage": {"files": [{"path": format!("/{name}")}]}}).to_string()
}

pub fn leaf(name: &str, version: &str) -> String {
    config(name, json!({"version": version}))
}

/// A pointer of spec 3.2.0 with one child, and any other settings in `section`.
pub fn pointer_to(reference: Value, mut section: Value) -> String {
    section["version"] = "3.2.0".into();
    section["config"] = json!({"merge": [reference]});
    json!({"ignition": section}).to_string()
}

/// The section that trusts the CA at `source`.
pub fn trusting(source: &str) -> Value {
    json!({"security": {"tls": {"certificateAuthorities": [{"source": source}]}}})
}

/// What real Ignition, with no network, makes of a config.
#[track_caller]
pub fn rendered(config: impl AsRef<[u8]>) -> Value {
    let rendering = ignition::offline(config);
    assert!(rendering.succeeded(), "{}", rendering.output);
    rendering.cache.expect("the config needs no network")
}

#[track_caller]
pub fn rendered_out(sandbox: &Sandbox) -> Value {
    rendered(sandbox.out().expect("there is a result"))
}

/// Asserts that `out` gives Ignition the content of `config`.
#[track_caller]
pub fn assert_delivered(sandbox: &Sandbox, config: impl AsRef<[u8]>) {
    let (actual, expected) = (rendered_out(sandbox), rendered(config));
    for part in ["storage", "systemd", "passwd"] {
        assert!(actual[part] == expected[part], "{part} differs");
    }
}
