//! Names, connections and dracut's network arguments, on whichever stack. [`stack`] is our own.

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

pub(crate) use connect::resolve_layer;
pub use connect::{connect, resolve, resolve_before};
pub use diagnosis::{describe_path, investigate, survey};
pub use overlay::Overlay;
pub use rescue::{Need, Rescue};
pub use segment::{SegmentLimit, SegmentLimits};
pub use socket::{TcpStream, UdpSocket};

/// The `net` setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Auto,
    Kernel,
    Smoltcp,
}
