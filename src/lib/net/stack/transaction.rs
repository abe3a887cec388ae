//! Makes smoltcp's DHCP messages into one transaction, as RFC 2131 has them.
//!
//! smoltcp gives each DISCOVER a new id, so it drops the offer of a server that is slower than its
//! retries. It also leaves `secs` at 0, and the survivor of a failover pair answers its partner's
//! clients only once they say that they have waited.

use core::cell::Cell;

use smoltcp::wire::{DhcpMessageType, DhcpPacket, ETHERNET_HEADER_LEN, Ipv4Packet, UdpPacket};

use super::lease;
use crate::time::Instant;

#[derive(Default)]
pub(super) struct Transaction(Cell<Option<Open>>);

#[derive(Clone, Copy)]
struct Open {
    /// The id on the wire.
    id: u32,
    /// The one that smoltcp expects.
    inner_id: u32,
    began: Instant,
    /// Of the last DISCOVER. A REQUEST repeats it, so that it reaches the same server.
    secs: u16,
}

impl Transaction {
    /// Rewrites a frame that smoltcp is about to send.
    pub fn stamp(&self, frame: &mut [u8], now: Instant) {
        edit(frame, &|bytes| {
            let is_discover = lease::type_of(bytes) == Some(DhcpMessageType::Discover);
            let mut message = DhcpPacket::new_unchecked(bytes);
            // A renewal is a transaction of its own.
            if !message.client_ip().is_unspecified() {
                return self.0.set(None);
            }
            let inner_id = message.transaction_id();
            let mut open = self.0.get().unwrap_or(Open {
                id: inner_id,
                inner_id,
                began: now,
                secs: 0,
            });
            open.inner_id = inner_id;
            if is_discover {
                open.secs = (now - open.began).as_secs().try_into().unwrap_or(u16::MAX);
            }
            message.set_transaction_id(open.id);
            message.set_secs(open.secs);
            self.0.set(Some(open));
        });
    }

    /// Gives a reply to this transaction the id that smoltcp expects.
    pub fn translate_reply(&self, frame: &mut [u8]) {
        edit(frame, &|bytes| {
            let mut message = DhcpPacket::new_unchecked(bytes);
            if let Some(open) = self.0.get()
                && message.transaction_id() == open.id
            {
                message.set_transaction_id(open.inner_id);
            }
        });
    }
}

/// `change` gets the frame's DHCP message, if it holds a whole one.
fn edit(frame: &mut [u8], change: &dyn Fn(&mut [u8])) -> Option<()> {
    let mut ip = Ipv4Packet::new_checked(frame.get_mut(ETHERNET_HEADER_LEN..)?).ok()?;
    let (source, destination) = (ip.src_addr().into(), ip.dst_addr().into());
    let mut udp = UdpPacket::new_checked(ip.payload_mut()).ok()?;
    change(
        DhcpPacket::new_checked(udp.payload_mut())
            .ok()?
            .into_inner(),
    );
    udp.fill_checksum(&source, &destination);
    Some(())
}
