//! Why an MCS refuses a request. Its client sees only a bare status.

use std::sync::Arc;

use crate::logs::mcs::Request;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    /// Empty if the client broke off the TLS handshake.
    pub pool: Arc<str>,
    pub reason: Arc<str>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Bootstrap,
    NoPool,
    NoConfig,
    OldSpec,
    Certificate,
    Other,
}

/// A reason is of the first kind whose words it has, all of them.
const KINDS: [(&[&str], Kind); 9] = [
    (&["refusing to serve bootstrap"], Kind::Bootstrap),
    (&["could not fetch pool", "not found"], Kind::NoPool),
    (&["could not find file", "machine-pools"], Kind::NoPool),
    (&["could not fetch config"], Kind::NoConfig),
    (&["could not find file"], Kind::NoConfig),
    (&["Accept header"], Kind::OldSpec),
    (&["can't serve version"], Kind::OldSpec),
    (&["convert"], Kind::OldSpec),
    (&["tls: "], Kind::Certificate),
];

impl Refusal {
    pub fn of(request: &Request) -> Option<Arc<Self>> {
        let reason = request.refusal.clone()?;
        let fits = |words: &[&str]| words.iter().all(|word| reason.contains(word));
        let kind = KINDS.into_iter().find(|(words, _)| fits(words));
        Some(Arc::new(Self {
            pool: request.pool.clone(),
            kind: kind.map_or(Kind::Other, |(_, kind)| kind),
            reason,
        }))
    }

    /// The bootstrap machine serves only masters.
    pub fn is_by_bootstrap(&self) -> bool {
        self.kind == Kind::Bootstrap
    }

    pub fn title(&self) -> &'static str {
        match self.kind {
            Kind::Certificate => "It refuses the MCS's certificate",
            _ => "The MCS refuses its request",
        }
    }

    pub fn label(&self) -> String {
        match &*self.pool {
            "" => format!("The MCS was told: {}", self.reason),
            pool => format!("The MCS refuses pool {pool}: {}", self.reason),
        }
    }

    pub fn hint(&self) -> &'static str {
        match self.kind {
            Kind::Bootstrap => {
                "The bootstrap machine serves only masters, so this is normal until the control plane is up. After that, take the bootstrap machine out of the load balancer."
            }
            Kind::NoPool => {
                "Create that MachineConfigPool, or correct the pool in the pointer's URL. `oc get machineconfigpools` lists them."
            }
            Kind::NoConfig => {
                "The pool has no rendered config. `oc describe machineconfigpool` says why it cannot be rendered."
            }
            Kind::OldSpec => {
                "The boot image asks for a spec that cannot hold this pool's config. Use the boot image of the cluster's release."
            }
            Kind::Certificate => {
                "Its pointer has another CA than the MCS, or its clock is wrong. Give it the cluster's present pointer; its console log tells which."
            }
            Kind::Other => "Mend what the server's reason names. The machine asks again by itself.",
        }
    }
}
