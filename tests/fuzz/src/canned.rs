//! A network whose every peer gives prepared answers.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::task::Poll;

use ignfetch::host::{NetError, Network, SocketId};

use crate::split::Split;

/// Serves one socket at a time.
pub struct Canned<'a> {
    /// Each connection gets the next of these and is then closed. A UDP socket gets them all.
    replies: RefCell<VecDeque<&'a [u8]>>,
    split: Split,
    unread: RefCell<VecDeque<&'a [u8]>>,
    peer: Cell<Option<SocketAddr>>,
    /// What was written to each connection.
    pub requests: RefCell<Vec<Vec<u8>>>,
}

impl<'a> Canned<'a> {
    pub fn new(replies: &[&'a [u8]], split: Split) -> Self {
        Self {
            replies: RefCell::new(replies.iter().copied().collect()),
            split,
            unread: RefCell::default(),
            peer: Cell::new(None),
            requests: RefCell::default(),
        }
    }
}

impl Network for Canned<'_> {
    fn tcp_open(&self, _: SocketAddr) -> Result<SocketId, NetError> {
        let reply = self
            .replies
            .borrow_mut()
            .pop_front()
            .ok_or(NetError::Refused)?;
        self.unread.replace(self.split.apply(reply).into());
        self.requests.borrow_mut().push(Vec::new());
        Ok(SocketId(0))
    }

    fn poll_connected(&self, _: SocketId) -> Poll<Result<(), NetError>> {
        Poll::Ready(Ok(()))
    }

    fn poll_read(&self, _: SocketId, buffer: &mut [u8]) -> Poll<Result<usize, NetError>> {
        let mut unread = self.unread.borrow_mut();
        let piece = unread.pop_front().unwrap_or_default();
        let (length, rest) = fill(buffer, piece);
        if !rest.is_empty() {
            unread.push_front(rest);
        }
        Poll::Ready(Ok(length))
    }

    fn poll_write(&self, _: SocketId, bytes: &[u8]) -> Poll<Result<usize, NetError>> {
        let mut requests = self.requests.borrow_mut();
        requests.last_mut().expect("a connection").extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn udp_open(&self, peer: SocketAddr) -> Result<SocketId, NetError> {
        self.peer.set(Some(peer));
        Ok(SocketId(0))
    }

    fn poll_send_to(&self, _: SocketId, _: &[u8], _: SocketAddr) -> Poll<Result<(), NetError>> {
        Poll::Ready(Ok(()))
    }

    fn poll_receive_from(
        &self,
        _: SocketId,
        buffer: &mut [u8],
    ) -> Poll<Result<(usize, SocketAddr), NetError>> {
        match self.replies.borrow_mut().pop_front().zip(self.peer.get()) {
            Some((datagram, peer)) => Poll::Ready(Ok((fill(buffer, datagram).0, peer))),
            None => Poll::Pending,
        }
    }

    fn close(&self, _: SocketId) {}
}

/// Gives how much fitted, and the rest.
fn fill<'a>(buffer: &mut [u8], bytes: &'a [u8]) -> (usize, &'a [u8]) {
    let (taken, rest) = bytes.split_at(bytes.len().min(buffer.len()));
    buffer[..taken.len()].copy_from_slice(taken);
    (taken.len(), rest)
}
