//! smoltcp's DHCPv4 client, with timers for a machine that is waiting to boot.

use core::time::Duration;

use heapless::Vec;
use smoltcp::iface::{Interface, PollResult, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::dhcpv4::{self, Event};
use smoltcp::time::Duration as Interval;
use smoltcp::wire::{DhcpMessageType, DhcpOption};

use super::lease::{self, Options};
use super::link::{Device, LONGEST_FRAME};
use super::transaction::Transaction;
use crate::host::{Autoconfiguration, Cidr};
use crate::time::Instant;

/// Milliseconds between DISCOVERs; the last repeats. A link that has just come up often loses the
/// first frames.
const DISCOVER_WAITS: [u64; 4] = [250, 500, 1000, 2500];
/// Some relays drop a message under BOOTP's 300 bytes. Each of these is written as two pad bytes.
const PADDING: &[DhcpOption<'_>] = &[DhcpOption { kind: 0, data: &[] }; 20];
const REQUEST_WAIT: Interval = Interval::from_millis(500);
/// The wait doubles after every second one, so a slow server has 15 s.
const MOST_REQUESTS: u16 = 8;
const LEAST_RENEWAL_WAIT: Interval = Interval::from_secs(2);
/// Keeps a server that offers and then refuses from starting a storm.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

pub(super) struct Lease {
    pub address: Cidr,
    pub options: Options,
}

pub(super) struct Dhcp<'a> {
    sockets: SocketSet<'a>,
    handle: SocketHandle,
    sent: usize,
    transaction: Transaction,
    quiet_until: Instant,
    pub lease: Option<Lease>,
}

impl<'a> Dhcp<'a> {
    pub fn new(storage: &'a mut SocketStorage<'a>) -> Self {
        let mut socket = dhcpv4::Socket::new();
        socket.set_parameter_request_list(lease::WANTED);
        socket.set_outgoing_options(PADDING);
        // Having a buffer, even this one, makes the socket tell of every ACK that it accepts.
        socket.set_receive_packet_buffer(&mut []);
        let mut sockets = SocketSet::new(core::slice::from_mut(storage));
        let handle = sockets.add(socket);
        Self {
            sockets,
            handle,
            sent: 0,
            transaction: Transaction::default(),
            quiet_until: Instant::default(),
            lease: None,
        }
    }

    pub fn reset(&mut self) {
        self.socket().reset();
        (self.sent, self.lease, self.transaction) = Default::default();
    }

    /// Takes in `message`, which is in the frame that `device` holds.
    pub fn receive(
        &mut self,
        interface: &mut Interface,
        device: Device<'_>,
        message: &[u8],
        seen: &mut Autoconfiguration,
    ) {
        match lease::type_of(message).filter(|_| lease::is_for(message, device.wire.mac)) {
            Some(DhcpMessageType::Offer) => seen.dhcp_offers += 1,
            Some(DhcpMessageType::Ack) => seen.dhcp_acks += 1,
            Some(DhcpMessageType::Nak) => {
                seen.dhcp_naks += 1;
                self.quiet_until = device.io.now + PAUSE_AFTER_REFUSAL;
            }
            _ => return,
        }
        let Some(Ok(mut frame)) = device.incoming.map(Vec::<_, LONGEST_FRAME>::from_slice) else {
            return;
        };
        self.transaction.translate_reply(&mut frame);
        let mut device = Device {
            incoming: Some(&frame),
            ..device
        };
        interface.poll_ingress_single(device.io.timestamp(), &mut device, &mut self.sockets);
        match self.socket().poll() {
            Some(Event::Configured(config)) => {
                let address = Cidr::new(config.address.address(), config.address.prefix_len());
                self.lease = address.map(|address| Lease {
                    address,
                    options: Options::parse(message),
                });
            }
            Some(Event::Deconfigured) => self.reset(),
            None => {}
        }
    }

    /// Sends what is due, and tells when to come back.
    pub fn poll(
        &mut self,
        interface: &mut Interface,
        device: Device<'_>,
        jitter: u64,
        seen: &mut Autoconfiguration,
    ) -> Instant {
        let io = device.io;
        if io.now < self.quiet_until {
            return self.quiet_until;
        }
        self.set_timers(jitter);
        let mut device = Device {
            edit: Some(&|frame| self.transaction.stamp(frame, io.now)),
            ..device
        };
        if interface.poll_egress(io.timestamp(), &mut device, &mut self.sockets)
            == PollResult::SocketStateChanged
        {
            self.sent += 1;
            seen.dhcp_sent += 1;
        }
        if self.socket().poll() == Some(Event::Deconfigured) && self.lease.is_some() {
            self.reset();
            self.quiet_until = io.now + PAUSE_AFTER_REFUSAL;
        }
        io.poll_at(interface.poll_at(io.timestamp(), &self.sockets))
    }

    fn set_timers(&mut self, jitter: u64) {
        let wait = DISCOVER_WAITS[self.sent.min(DISCOVER_WAITS.len() - 1)];
        let mut timers = dhcpv4::RetryConfig::default();
        timers.discover_timeout = Interval::from_millis(wait + jitter % (wait / 8));
        timers.initial_request_timeout = REQUEST_WAIT;
        timers.request_retries = MOST_REQUESTS;
        timers.min_renew_timeout = LEAST_RENEWAL_WAIT;
        self.socket().set_retry_config(timers);
    }

    fn socket(&mut self) -> &mut dhcpv4::Socket<'a> {
        self.sockets.get_mut(self.handle)
    }
}
