//! The replies of the kernel's routing socket.

/// It belongs to the boot program, which is no library.
#[path = "../../../src/linux/net/netlink/message.rs"]
#[expect(dead_code, reason = "not every field has a property")]
mod message;

use message::{
    HEADER_LENGTH, Progress, parse_address, parse_duplicate, parse_link, parse_neighbour,
    parse_route, read_datagram,
};

/// The input is a datagram, each of whose messages is read as every kind.
pub fn reply(input: &[u8]) {
    let mut taken = 0;
    let progress = read_datagram(input, &mut |message| {
        taken += HEADER_LENGTH + message.len();
        if let Some(link) = parse_link(message) {
            assert!(!link.nic.name.ends_with('\0'));
        }
        if let Some((_, cidr)) = parse_address(message) {
            assert!(cidr.contains(cidr.address()));
        }
        parse_route(message);
        parse_neighbour(message);
        parse_duplicate(message);
    });
    assert!(taken <= input.len(), "messages overlap");
    if let Progress::Failed(error) = progress {
        assert!((1..4096).contains(&error), "rustix panics on {error}");
    }
}
