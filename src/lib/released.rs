//! The paths that release 0.1.0 had for items that have since moved or been renamed. Each module
//! takes in its own list. Nothing in this package uses them.

pub(crate) mod config {
    pub use crate::codec::Hex;
}

pub(crate) mod dns {
    pub use crate::host::{Resolvers, SearchList};
}

pub(crate) mod dns_files {
    pub use crate::host::{MOST_SERVERS, Resolvers, SearchList};
}

pub(crate) mod fetch {
    pub use crate::progress::{FailedAttempt as Setback, Fetched, Observer, Target};
}

pub mod handoff {
    pub use crate::tree::flatten as build;
}

pub(crate) mod mcs {
    use crate::failure::{Clue, Failure, State};

    pub fn hint(failure: &Failure, pool: &str) -> Option<&'static str> {
        let mut failure = failure.clone();
        crate::mcs::note_pool(&mut failure, pool);
        failure.note(Clue::HasLasted, failure.state > State::Waiting);
        Some(failure.advice()).filter(|hint| *hint != failure.hint)
    }
}

pub(crate) mod net {
    pub const OWN_ADDRESS_HINT: &str = crate::failure::OWN_ADDRESS_HINT;

    pub use crate::host::{
        Assigned, Autoconfiguration, Cidr, Mac, Name, NetError, Network, Nic, Nics, Route,
        SocketId, Status, is_link_local,
    };
}

pub(crate) mod report {
    pub use crate::report::{Elapsed as Span, Identity as Machine, PendingStore as Shelf};
}

pub(crate) mod spool {
    pub use crate::json::Span;
}

pub(crate) mod stack {
    pub use crate::net::stack::{FrameInfo as Received, Platform as Machine};
}

pub(crate) mod trace {
    pub use crate::failure::Layer;
}
