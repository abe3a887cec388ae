//! The program as a person or a unit meets it: usage, settings, sources, consoles and `out`.

mod consoles;
mod out;
mod seccomp;
mod settings;
mod sources;
mod usage;
mod verify;
mod waits;

/// A valid config that can be told from others.
fn config(name: &str) -> String {
    format!(r#"{{"ignition":{{"version":"3.3.0"}},"passwd":{{"users":[{{"name":"{name}"}}]}}}}"#)
}
