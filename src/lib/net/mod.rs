//! Names, connections and dracut's network arguments, on whichever stack. [`stack`] is our own.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | [`args`], `socket`, `segment` | dracut's arguments; sockets that can be awaited; MTU black holes |
//! | `diagnosis`, `startup` | What the machine can see of a fault; the time that a network needs to come up |
//! | [`dns`] | The resolver |
//! | `connect`, [`stack`] | From a name to a connection; smoltcp |
//! | [`sntp`], [`link`] | The time; what is heard on the NICs |
//! | `overlay`, `rescue` | One stack over another; reports from a machine with no network |

pub mod args;
mod connect;
mod diagnosis;
pub mod dns;
pub mod link;
mod overlay;
mod rescue;
mod segment;
pub mod sntp;
mod socket;
pub mod stack;
mod startup;

pub use args::Backend;
pub(crate) use connect::resolve_layer;
pub use connect::{connect, resolve, resolve_before};
pub use diagnosis::{describe_path, investigate, survey};
pub use overlay::Overlay;
pub use rescue::{Need, Rescue};
pub use segment::{SegmentLimit, SegmentLimits};
pub use socket::{TcpStream, UdpSocket};
pub use startup::Startup;
