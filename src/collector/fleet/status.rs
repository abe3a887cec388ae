//! What one report says of its stage.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::fault::Fault;
use super::stage::{StageKind, Step};
use super::state::State;
use crate::time::Millis;

pub type Text = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Status {
    pub stage: Text,
    pub kind: StageKind,
    pub state: State,
    /// As sent, for a state that this release does not know.
    pub state_name: Text,
    /// Whether another stage follows, if the report says.
    pub more: Option<bool>,
    /// The initramfs hands over to the real root.
    pub switches_root: bool,
    /// The stage was ended by SIGTERM, as systemd sends it.
    pub was_stopped: bool,
    /// If the report is about one of Ignition's units, the step which that unit runs.
    pub step_of_unit: Option<Step>,
    /// Why this collector may hear no more of the install.
    pub unfollowed: Option<Text>,
    pub heartbeat: Millis,
    pub url: Option<Text>,
    pub server: Option<Text>,
    pub pool: Option<Text>,
    pub hint: Option<Text>,
    pub fault: Option<Arc<Fault>>,
    /// JSON, which takes a fraction of a parsed map's memory.
    pub(super) evidence: Text,
}

/// What a server handed out.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Delivery {
    pub server: Option<Text>,
    pub pool: Option<Text>,
    pub rendered: Option<Text>,
    pub spec: Option<Text>,
    pub inner_spec: Option<Text>,
    pub no_proxy_digest: Option<Text>,
}

impl Status {
    pub fn evidence(&self) -> Map<String, Value> {
        serde_json::from_str(&self.evidence).unwrap_or_default()
    }

    pub fn code(&self) -> Option<&str> {
        Some(&self.fault.as_ref()?.code)
    }

    pub fn is_ok(&self) -> bool {
        self.state == State::Ok
    }

    /// Whether it closes the initramfs's steps, without being a step itself.
    pub fn follows_initramfs(&self) -> bool {
        self.switches_root || self.kind == StageKind::Install
    }

    /// The URL, where machines that failed on different ones have different things to mend.
    pub fn file(&self) -> Option<&str> {
        let matters = self.fault.as_ref()?.is_about_file;
        self.url.as_deref().filter(|_| matters)
    }
}
