//! What can go wrong, and what a machine may say about it.

use std::ops::Range;

use ignfetch::failure::Code;

/// Virtual time: milliseconds since boot, or between two moments.
pub type Millis = u64;
pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoCarrier,
    /// This many frames in a hundred.
    Loss(u8),
    /// This many IP packets in a hundred have a bit flipped.
    Noise(u8),
    /// Frames are delayed at random, and some arrive twice.
    Disorder,
    /// Large frames vanish.
    MtuBlackHole,
    DhcpSilent,
    /// The next renewal is refused, and another address offered.
    LeaseRevoked,
    DnsSilent,
    DnsNxdomain,
    DnsServfail,
    /// The wall clock is wrong by this many days.
    ClockJump(i64),
    Server(Outage),
    Sink(Outage),
    /// The server's certificate comes from another install's CA.
    WrongCertificate,
    /// The server waits this long before it answers.
    SlowHead(Millis),
    /// The server pauses this long in the middle of a body.
    SlowBody(Millis),
    /// The body comes in a hundred pieces, in ten seconds.
    Trickle,
    /// The connection is closed in the middle of a body.
    Cut,
    /// The connection is reset in the middle of a body.
    Reset,
    /// A valid document of the same length is served in place of one that has a hash.
    Corrupt,
    /// A bit of the TLS stream is flipped where no checksum of TCP's sees it.
    Tamper,
    /// A captive portal answers in place of a document that has no hash.
    Portal,
}

/// How a host can fail, whether it is the server or the sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// It does not even answer ARP.
    Off,
    /// A firewall drops its TCP.
    Filtered,
    /// It has forgotten its connections, and refuses new ones.
    Restarting,
    /// It accepts and closes, as a load balancer with no backend does.
    NoBackend,
    /// It accepts and stays silent.
    Mute,
    Status(u16),
    /// 503 with `Retry-After` in seconds.
    Busy(u64),
}

#[derive(Clone, Debug)]
pub struct Episode {
    pub fault: Fault,
    pub during: Range<Millis>,
}

impl Fault {
    pub fn during(self, during: Range<Millis>) -> Episode {
        Episode {
            fault: self,
            during,
        }
    }

    /// Whether the fault can lead to this code, at whatever moment of an attempt it strikes.
    pub fn explains(self, code: Code) -> bool {
        use Code::*;
        let is_silence = matches!(
            code,
            TlsStalled | HttpHeaderTimeout | BodyStalled | BodySlow
        );
        let is_closure = matches!(code, TlsClosedEarly | BodyTruncated);
        let is_unanswered = is_silence || matches!(code, TcpTimeout | TcpUnreachable);
        // A connection ends with its address.
        let is_lost_lease = is_closure || code == NetNoAddress;
        match self {
            // An attempt may outlast the outage that has cost it its time.
            Self::NoCarrier => {
                is_lost_lease
                    || matches!(
                        code,
                        NetNoCarrier | BodySlow | DnsTimeout | TcpTimeout | TcpUnreachable
                    )
            }
            Self::Loss(_) | Self::Noise(_) => is_unanswered || is_lost_lease || code == DnsTimeout,
            Self::DhcpSilent | Self::LeaseRevoked => is_lost_lease,
            Self::MtuBlackHole | Self::Server(Outage::Mute) => is_silence,
            Self::DnsSilent => code == DnsTimeout,
            Self::DnsNxdomain => code == DnsNxdomain,
            Self::DnsServfail => code == DnsServfail,
            Self::ClockJump(..0) => code == CertNotYetValid,
            Self::ClockJump(_) => code == CertExpired,
            Self::Server(Outage::Off) => is_unanswered,
            Self::Server(Outage::Filtered) => is_silence || code == TcpTimeout,
            Self::Server(Outage::Restarting) => is_silence || is_closure || code == TcpRefused,
            Self::Server(Outage::NoBackend) => is_closure,
            Self::Server(Outage::Status(403)) => code == HttpDenied,
            Self::Server(Outage::Status(404)) => code == HttpNotFound,
            Self::Server(Outage::Status(..500)) => code == Http4xx,
            Self::Server(Outage::Status(_) | Outage::Busy(_)) => code == Http5xx,
            Self::WrongCertificate => code == CertCaKeyMismatch,
            Self::SlowHead(_) => code == HttpHeaderTimeout,
            Self::SlowBody(_) => matches!(code, BodyStalled | BodySlow),
            Self::Cut | Self::Reset | Self::Tamper => code == BodyTruncated,
            Self::Corrupt => code == HashMismatch,
            Self::Portal => code == BodyHtml,
            Self::Disorder | Self::Trickle => code == BodySlow,
            Self::Sink(_) => false,
        }
    }
}
