//! A packet socket: raw Ethernet on every NIC.

use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{from_mut, from_ref};

use ignfetch::host::Mac;
use ignfetch::net::stack::FrameInfo;
use rustix::io::Result;
use rustix::net::{AddressFamily, SocketFlags, SocketType, eth, socket_with, sockopt};

use super::socket::{last_errno, set_option};

/// Room for a few TCP windows at the kernel's price of over 2 KiB for each frame.
const RECEIVE_QUEUE: usize = 1 << 20;

pub struct PacketSocket(OwnedFd);

/// The one control message that this socket gets.
#[repr(C)]
struct Auxiliary {
    header: libc::cmsghdr,
    data: libc::tpacket_auxdata,
}

impl PacketSocket {
    /// Only a socket for all protocols is told of VLAN tags that the kernel has no device for.
    pub fn open() -> Result<Self> {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let socket = socket_with(
            AddressFamily::PACKET,
            SocketType::RAW,
            flags,
            Some(eth::ALL),
        )?;
        set_option(&socket, libc::SOL_PACKET, libc::PACKET_AUXDATA, &1)?;
        // These two only save work. Kernels before 4.20 lack the first.
        let _ = set_option(&socket, libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, &1);
        let _ = sockopt::set_socket_recv_buffer_size_force(&socket, RECEIVE_QUEUE);
        Ok(Self(socket))
    }

    /// Opens the NIC's filter for as long as this socket lives.
    pub fn listen_widely(&self, nic: u32, promiscuous: bool) -> Result<()> {
        let kind = if promiscuous {
            libc::PACKET_MR_PROMISC
        } else {
            libc::PACKET_MR_ALLMULTI
        };
        self.add_membership(nic, kind, Mac::default())
    }

    /// Opens the NIC's filter to one multicast group, for as long as this socket lives.
    pub fn join(&self, nic: u32, group: Mac) -> Result<()> {
        self.add_membership(nic, libc::PACKET_MR_MULTICAST, group)
    }

    fn add_membership(&self, nic: u32, kind: i32, Mac([a, b, c, d, e, f]): Mac) -> Result<()> {
        let request = libc::packet_mreq {
            mr_ifindex: nic.cast_signed(),
            mr_type: kind as u16,
            mr_alen: 6,
            mr_address: [a, b, c, d, e, f, 0, 0],
        };
        set_option(
            &self.0,
            libc::SOL_PACKET,
            libc::PACKET_ADD_MEMBERSHIP,
            &request,
        )
    }

    /// A frame that this machine sent is given as empty.
    pub fn receive(&self, buffer: &mut [u8]) -> Result<FrameInfo> {
        // SAFETY: all three are plain C structures, for which zeroes are valid.
        let (mut sender, mut auxiliary, mut message): (libc::sockaddr_ll, Auxiliary, libc::msghdr) =
            unsafe { zeroed() };
        let mut frame = libc::iovec {
            iov_base: buffer.as_mut_ptr().cast(),
            iov_len: buffer.len(),
        };
        (message.msg_name, message.msg_namelen) =
            (from_mut(&mut sender).cast(), size_of_val(&sender) as _);
        (message.msg_control, message.msg_controllen) =
            (from_mut(&mut auxiliary).cast(), size_of::<Auxiliary>() as _);
        (message.msg_iov, message.msg_iovlen) = (&raw mut frame, 1);
        // SAFETY: each pointer in `message` is to a live local or to `buffer`, with its length.
        let length = unsafe { libc::recvmsg(self.0.as_raw_fd(), &raw mut message, 0) };
        let length = usize::try_from(length).map_err(|_| last_errno())?;

        let libc::tpacket_auxdata {
            tp_status,
            tp_vlan_tci,
            ..
        } = auxiliary.data;
        let vlan = (tp_status & libc::TP_STATUS_VLAN_VALID != 0).then_some(tp_vlan_tci & 0xfff);
        Ok(FrameInfo {
            nic: sender.sll_ifindex.cast_unsigned(),
            // VLAN 0 only carries a priority.
            vlan: vlan.filter(|id| *id != 0),
            length: if sender.sll_pkttype == libc::PACKET_OUTGOING {
                0
            } else {
                length
            },
            is_vouched_for: tp_status & (libc::TP_STATUS_CSUMNOTREADY | libc::TP_STATUS_CSUM_VALID)
                != 0,
        })
    }

    pub fn transmit(&self, nic: u32, frame: &[u8]) {
        let Some(&ethertype) = frame.get(12..).and_then(<[u8]>::first_chunk) else {
            return;
        };
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            // The field is big-endian, as the frame is.
            sll_protocol: u16::from_ne_bytes(ethertype),
            sll_ifindex: nic.cast_signed(),
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let (to, to_length) = (
            from_ref(&address).cast(),
            size_of_val(&address) as libc::socklen_t,
        );
        // SAFETY: the pointers and lengths describe `frame` and `address`, which are only read.
        unsafe {
            libc::sendto(
                self.0.as_raw_fd(),
                frame.as_ptr().cast(),
                frame.len(),
                0,
                to,
                to_length,
            )
        };
    }
}

impl AsFd for PacketSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
