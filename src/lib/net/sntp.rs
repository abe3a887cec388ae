//! Asks an SNTP server for the time (RFC 4330). The system's clock is left as it is.

use core::net::SocketAddr;
use core::time::Duration;

use super::{UdpSocket, resolve};
use crate::host::Host;
use crate::time::within;

const PORT: u16 = 123;
const PACKET_LENGTH: usize = 48;
const VERSION_4_CLIENT: u8 = 4 << 3 | 3;
const MODE_SERVER: u8 = 4;
const LEAP_UNSYNCHRONISED: u8 = 3;
const ORIGINATE_TIME: usize = 24;
const TRANSMIT_TIME: usize = 40;
/// 2020-01-01 in NTP's seconds and in Unix time. NTP's 32 bits wrap in 2036, so a reply is read as
/// falling in the 136 years after this day.
const PIVOT: (u32, i64) = (3_786_825_600, 1_577_836_800);
const WAIT: Duration = Duration::from_secs(1);
const FEWEST_TRIES: usize = 3;
const MOST_TRIES: usize = 8;

/// Seconds since 1970. `server` is a name or an address, with `:PORT` unless that is 123.
pub async fn query(host: Host<'_>, server: &str) -> Option<i64> {
    let (name, port) = split_port(server);
    let addresses = resolve(host, name).await.ok()?;
    for address in addresses
        .iter()
        .cycle()
        .take(addresses.len().clamp(FEWEST_TRIES, MOST_TRIES))
    {
        let asking = ask(host, SocketAddr::new(*address, port));
        if let Some(time) = within(host.clock, WAIT, asking).await.flatten() {
            return Some(time);
        }
    }
    None
}

async fn ask(host: Host<'_>, server: SocketAddr) -> Option<i64> {
    // The server echoes our "time", so a random one tells its reply from a stray or forged one.
    let nonce = host.entropy.random().to_be_bytes();
    let mut packet = [0; PACKET_LENGTH];
    packet[0] = VERSION_4_CLIENT;
    packet[TRANSMIT_TIME..].copy_from_slice(&nonce);
    let socket = UdpSocket::open(host.net, server).ok()?;
    socket.send_to(&packet, server).await.ok()?;
    let (length, _) = socket.receive_from(&mut packet).await.ok()?;
    parse_reply(&packet[..length], nonce)
}

/// The time, if `packet` answers the request that carried `nonce` and its server is synchronised.
pub fn parse_reply(packet: &[u8], nonce: [u8; 8]) -> Option<i64> {
    let packet: &[u8; PACKET_LENGTH] = packet.first_chunk()?;
    let (leap, mode, stratum) = (packet[0] >> 6, packet[0] & 7, packet[1]);
    if mode != MODE_SERVER || !packet[ORIGINATE_TIME..].starts_with(&nonce) {
        return None;
    }
    let seconds = u32::from_be_bytes(*packet[TRANSMIT_TIME..].first_chunk()?);
    (leap != LEAP_UNSYNCHRONISED && (1..=15).contains(&stratum))
        .then(|| PIVOT.1 + i64::from(seconds.wrapping_sub(PIVOT.0)))
}

fn split_port(server: &str) -> (&str, u16) {
    let (name, port) = server
        .rsplit_once(':')
        .filter(|(name, _)| name.ends_with(']') || !name.contains(':'))
        .and_then(|(name, port)| Some((name, port.parse().ok()?)))
        .unwrap_or((server, PORT));
    (name.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONCE: [u8; 8] = *b"nonce..!";

    fn reply(first_byte: u8, stratum: u8, seconds: u32) -> [u8; 48] {
        let mut packet = [0; 48];
        packet[..2].copy_from_slice(&[first_byte, stratum]);
        packet[24..32].copy_from_slice(&NONCE);
        packet[40..44].copy_from_slice(&seconds.to_be_bytes());
        packet
    }

    #[test]
    fn the_time_is_read_on_both_sides_of_2036() {
        assert_eq!(
            parse_reply(&reply(0x24, 2, u32::MAX), NONCE),
            Some(2_085_978_495)
        );
        assert_eq!(parse_reply(&reply(0x24, 2, 10), NONCE), Some(2_085_978_506));
    }

    #[test]
    fn a_server_without_the_time_is_not_believed() {
        for packet in [reply(0xe4, 2, 1), reply(0x24, 0, 1), reply(0x24, 16, 1)] {
            assert_eq!(parse_reply(&packet, NONCE), None);
        }
    }

    #[test]
    fn strays_are_ignored() {
        assert_eq!(parse_reply(&reply(0x24, 2, 1), [0; 8]), None);
        assert_eq!(parse_reply(&reply(0x23, 2, 1), NONCE), None);
        assert_eq!(parse_reply(&reply(0x24, 2, 1)[..47], NONCE), None);
    }

    #[test]
    fn a_port_is_optional() {
        assert_eq!(split_port("ntp.demo.test"), ("ntp.demo.test", 123));
        assert_eq!(split_port("192.0.2.1:1123"), ("192.0.2.1", 1123));
        assert_eq!(split_port("2001:db8::1"), ("2001:db8::1", 123));
        assert_eq!(split_port("[2001:db8::1]"), ("2001:db8::1", 123));
        assert_eq!(split_port("[2001:db8::1]:5"), ("2001:db8::1", 5));
    }
}
