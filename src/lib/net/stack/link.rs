//! The Ethernet under the stack, and smoltcp's view of it.

use smoltcp::iface::{Config, Interface};
use smoltcp::phy::{self, Checksum, DeviceCapabilities, Medium};
use smoltcp::wire::{EthernetAddress, EthernetProtocol, HardwareAddress};

use crate::host::{Mac, Nics, Status};
use crate::time::Instant;

/// Jumbo frames would gain nothing here, and TCP peers keep to the size that we offer.
pub(super) const LARGEST_MTU: u16 = 1500;
const ETHERNET_HEADER: usize = 14;
pub(super) const LONGEST_FRAME: usize = ETHERNET_HEADER + LARGEST_MTU as usize;
const VLAN_TAG: usize = 4;
const VLAN_ETHERTYPE: u16 = 0x8100;
/// Some switches and drivers drop a shorter frame instead of padding it.
const SHORTEST_FRAME: usize = 60;

/// A machine's Ethernet NICs. A call that answers `None` has arranged for the poll loop to wake when
/// that may change.
pub trait Links {
    /// The NICs, on the first call and whenever they have changed.
    fn poll_nics(&self) -> Option<Nics>;

    /// Brings a NIC up and lets multicast in; if `promiscuous`, also other MACs and VLANs.
    fn raise(&self, nic: u32, promiscuous: bool);

    /// The next frame from any NIC, without its VLAN tag.
    fn receive(&self, buffer: &mut [u8]) -> Option<FrameInfo>;

    /// A frame that cannot be sent is lost, as on any wire.
    fn transmit(&self, nic: u32, frame: &[u8]);

    /// Stops receiving, until `poll_nics` is called again as if for the first time.
    fn release(&self);

    /// Adds what only the machine knows to a status that has its NICs.
    fn describe(&self, _status: &mut Status) {}
}

#[derive(Clone, Copy, Debug)]
pub struct FrameInfo {
    pub nic: u32,
    pub vlan: Option<u16>,
    pub length: usize,
    /// The checksum needs no checking. With offloads it may then be unfinished or stale.
    pub is_vouched_for: bool,
}

/// Our place on one broadcast domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wire {
    pub nic: u32,
    pub vlan: Option<u16>,
    pub mac: Mac,
}

/// The links at one moment.
#[derive(Clone, Copy)]
pub(super) struct Io<'a> {
    pub links: &'a dyn Links,
    pub now: Instant,
}

impl Io<'_> {
    pub fn timestamp(self) -> smoltcp::time::Instant {
        smoltcp::time::Instant::from_millis(self.now.as_millis().cast_signed())
    }

    /// When smoltcp wants its next poll.
    pub fn poll_at(self, wanted: Option<smoltcp::time::Instant>) -> Instant {
        // A timer that is due and cannot act must not make the loop spin.
        let soonest = self.now.as_millis() + 1;
        wanted.map_or(Instant::NEVER, |at| {
            Instant::from_millis(soonest.max(at.total_millis().cast_unsigned()))
        })
    }

    pub fn send(self, wire: Wire, to: Mac, kind: EthernetProtocol, payload: &[u8]) {
        let mut frame = heapless::Vec::<u8, { LONGEST_FRAME + VLAN_TAG }>::new();
        frame.extend(to.0.into_iter().chain(wire.mac.0));
        let tag = wire.vlan.into_iter().flat_map(|id| [VLAN_ETHERTYPE, id]);
        frame.extend(tag.chain([kind.into()]).flat_map(u16::to_be_bytes));
        let shortest = SHORTEST_FRAME + frame.len() - ETHERNET_HEADER;
        if frame.extend_from_slice(payload).is_ok() {
            let _ = frame.resize(frame.len().max(shortest), 0);
            self.links.transmit(wire.nic, &frame);
        }
    }
}

/// What smoltcp hands to a [`Device`].
#[derive(Clone, Copy)]
pub(super) enum Framing {
    /// Ethernet frames.
    Ethernet,
    /// IP packets, which go to this neighbour, or nowhere.
    Ip(Option<Mac>),
}

/// Gives smoltcp at most one packet, and sends what smoltcp emits.
#[derive(Clone, Copy)]
pub(super) struct Device<'a> {
    pub io: Io<'a>,
    pub wire: Wire,
    pub framing: Framing,
    pub mtu: u16,
    pub incoming: Option<&'a [u8]>,
    pub edit: Option<Edit<'a>>,
}

/// Changes a packet before it is sent.
type Edit<'a> = &'a dyn Fn(&mut [u8]);

impl Device<'_> {
    pub fn new_interface(mut self, random_seed: u64) -> Interface {
        let mut config = Config::new(match self.framing {
            Framing::Ethernet => EthernetAddress(self.wire.mac.0).into(),
            Framing::Ip(_) => HardwareAddress::Ip,
        });
        config.random_seed = random_seed;
        let now = self.io.timestamp();
        Interface::new(config, &mut self, now)
    }
}

impl phy::Device for Device<'_> {
    type RxToken<'a>
        = Incoming<'a>
    where
        Self: 'a;
    type TxToken<'a>
        = Device<'a>
    where
        Self: 'a;

    fn receive(&mut self, _: smoltcp::time::Instant) -> Option<(Incoming<'_>, Device<'_>)> {
        Some((Incoming(self.incoming.take()?), *self))
    }

    fn transmit(&mut self, _: smoltcp::time::Instant) -> Option<Device<'_>> {
        Some(*self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = match self.framing {
            Framing::Ethernet => (Medium::Ethernet, ETHERNET_HEADER + usize::from(self.mtu)),
            Framing::Ip(_) => (Medium::Ip, self.mtu.into()),
        };
        // `packet::classify` has checked these on each frame that needs it.
        let checksum = &mut capabilities.checksum;
        [checksum.tcp, checksum.udp, checksum.icmpv4, checksum.icmpv6] = [Checksum::Tx; 4];
        capabilities
    }
}

pub(super) struct Incoming<'a>(&'a [u8]);

impl phy::RxToken for Incoming<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl phy::TxToken for Device<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        let mut buffer = [0; LONGEST_FRAME];
        let result = fill(&mut buffer[..length]);
        if let Some(edit) = self.edit {
            edit(&mut buffer[..length]);
        }
        self.emit(&buffer[..length]);
        result
    }
}

impl Device<'_> {
    fn emit(self, bytes: &[u8]) {
        let (to, kind, payload) = match self.framing {
            Framing::Ethernet => {
                let frame = smoltcp::wire::EthernetFrame::new_unchecked(bytes);
                (Mac(frame.dst_addr().0), frame.ethertype(), frame.payload())
            }
            Framing::Ip(Some(to)) if bytes[0] >> 4 == 4 => (to, EthernetProtocol::Ipv4, bytes),
            Framing::Ip(Some(to)) => (to, EthernetProtocol::Ipv6, bytes),
            Framing::Ip(None) => return,
        };
        self.io.send(self.wire, to, kind, payload);
    }
}
