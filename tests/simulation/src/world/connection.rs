//! One connection to the server or the sink, with or without TLS.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::SocketAddrV4;

use rustls::ServerConnection;
use smoltcp::socket::tcp::{Socket, State};

use super::reply::{self, Action};
use super::{SERVER, SINK_TLS_PORT, Surroundings, pki};
use crate::fault::{Fault, Millis, Outage};
use crate::scenario::TLS_PORT;

pub struct Connection {
    pub host: SocketAddrV4,
    pub machine_port: u16,
    pub opened_at: Millis,
    /// `NoBackend` or `Mute`, as it was when the connection opened.
    outage: Option<Outage>,
    tls: Option<ServerConnection>,
    /// `None` once it has been answered.
    request: Option<Vec<u8>>,
    actions: VecDeque<(Millis, Action)>,
    unsent: Vec<u8>,
}

impl Connection {
    pub fn new(host: SocketAddrV4, machine_port: u16, around: &Surroundings<'_>) -> Self {
        let config = match around.scenario.has_tls_1_3 {
            _ if *host.ip() == SERVER && around.has(Fault::WrongCertificate) => {
                &pki::get().other_install
            }
            true => &pki::get().tls_1_3,
            false => &pki::get().tls_1_2,
        };
        let has_tls = matches!(host.port(), TLS_PORT | SINK_TLS_PORT);
        Self {
            host,
            machine_port,
            opened_at: around.now,
            outage: around
                .outages(*host.ip())
                .find(|outage| matches!(outage, Outage::NoBackend | Outage::Mute)),
            tls: has_tls.then(|| ServerConnection::new(config.clone()).unwrap()),
            request: Some(Vec::new()),
            actions: VecDeque::new(),
            unsent: Vec::new(),
        }
    }

    /// Does what is due, and tells when there is more.
    pub fn work(&mut self, socket: &mut Socket<'_>, around: &mut Surroundings<'_>) -> Millis {
        match (socket.state(), self.outage) {
            (State::CloseWait, _) | (State::Established, Some(Outage::NoBackend)) => socket.close(),
            (State::Established, None) => {
                self.receive(socket, around);
                return self.act(socket, around);
            }
            _ => {}
        }
        Millis::MAX
    }

    fn receive(&mut self, socket: &mut Socket<'_>, around: &mut Surroundings<'_>) {
        let Some(request) = self.request.as_mut().filter(|_| socket.can_recv()) else {
            return;
        };
        let mut bytes = vec![0; socket.recv_queue()];
        socket.recv_slice(&mut bytes).unwrap();
        match &mut self.tls {
            None => request.extend(bytes),
            Some(tls) => {
                let was_handshaking = tls.is_handshaking();
                tls.read_tls(&mut bytes.as_slice()).unwrap();
                tls.process_new_packets()
                    .expect("the machine speaks valid TLS");
                if was_handshaking && !tls.is_handshaking() {
                    around.log.handshakes.extend(tls.handshake_kind());
                }
                // It ends in `WouldBlock`.
                let _ = tls.reader().read_to_end(request);
            }
        }
        if let Some(actions) = reply::to(*self.host.ip(), request, around) {
            (self.request, self.actions) = (None, actions.into());
        }
        self.encrypt(&[]);
    }

    /// An action waits until all before it is with TCP; a reset, until that has arrived.
    fn act(&mut self, socket: &mut Socket<'_>, around: &mut Surroundings<'_>) -> Millis {
        loop {
            let sent = socket.send_slice(&self.unsent).unwrap_or(0);
            self.unsent.drain(..sent);
            match self.actions.front() {
                _ if !self.unsent.is_empty() => return Millis::MAX,
                Some((at, _)) if *at > around.now => return *at,
                Some((_, Action::Reset)) if socket.send_queue() > 0 => return Millis::MAX,
                // Unlike a real server, smoltcp never repeats a FIN that overtook data and drew
                // duplicate ACKs: its fast retransmit finds no data and stops the timer.
                Some((_, Action::Close))
                    if socket.send_queue() > 0 && around.has(Fault::Disorder) =>
                {
                    return Millis::MAX;
                }
                _ => {}
            }
            match self.actions.pop_front().map(|(_, action)| action) {
                Some(Action::Send(bytes)) => self.encrypt(&bytes),
                Some(Action::SendTampered(bytes)) => {
                    self.encrypt(&bytes);
                    if let Some(last) = self.unsent.last_mut().filter(|_| self.tls.is_some()) {
                        *last ^= 1;
                    }
                }
                Some(Action::EndTls) => {
                    self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
                    self.encrypt(&[]);
                }
                Some(Action::Close) => socket.close(),
                Some(Action::Reset) => socket.abort(),
                None => return Millis::MAX,
            }
        }
    }

    fn encrypt(&mut self, bytes: &[u8]) {
        let Some(tls) = &mut self.tls else {
            return self.unsent.extend(bytes);
        };
        tls.writer().write_all(bytes).unwrap();
        while tls.wants_write() {
            tls.write_tls(&mut self.unsent).unwrap();
        }
    }
}
