//! One rustls connection as a state machine over caller-owned buffers. It does no I/O.
//!
//! It starts as a [`Handshake`], which can neither send nor read a message.

use core::ops::Range;
use std::prelude::v1::*;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, UnbufferedClientConnection};
use rustls::crypto;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::time_provider::TimeProvider;
use rustls::unbuffered::ConnectionState;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InvalidMessage, SignatureScheme,
};

use super::certificate::Certificate;
use super::chain::{Chain, MALFORMED};
use super::provider::{SIGNATURES, provider};
use super::stream::StreamError;
use super::verify::Verifier;
use crate::failure::{Code, Failure};

const LONGEST_RECORD: usize = 18_437;
const LONGEST_PLAINTEXT: usize = 16 * 1024;
/// rustls joins a handshake message of up to 64 KiB in place.
const INCOMING: usize = 64 * 1024 + 2 * LONGEST_RECORD;
const OUTGOING: usize = 4096;
/// Leaves room for the record's overhead and for a key update before it.
pub const LONGEST_WRITE: usize = OUTGOING - 256;

pub struct Buffers {
    incoming: [u8; INCOMING],
    plaintext: [u8; LONGEST_PLAINTEXT],
    outgoing: [u8; OUTGOING],
}

impl Buffers {
    #[expect(
        clippy::new_without_default,
        reason = "too large for anywhere but a static"
    )]
    pub const fn new() -> Self {
        Self {
            incoming: [0; INCOMING],
            plaintext: [0; LONGEST_PLAINTEXT],
            outgoing: [0; OUTGOING],
        }
    }
}

/// What the session needs next.
pub enum Wants {
    /// Send [`Records::outgoing`].
    Send(usize),
    /// Fill [`Records::room`].
    Receive,
    /// The handshake is over and nothing is waiting to be read.
    Idle,
    /// Take [`Session::read`].
    Readable,
    Closed,
}

/// A connection whose server has not been judged.
pub struct Handshake<'a>(Records<'a>);

impl<'a> Handshake<'a> {
    pub fn new(name: &str, buffers: &'a mut Buffers) -> Result<Self, StreamError> {
        Records::new(name, buffers).map(Self)
    }

    pub fn records(&mut self) -> &mut Records<'a> {
        &mut self.0
    }

    /// What the server has shown, whether or not it would pass.
    pub fn leaf(&self) -> Option<Certificate<'_>> {
        Some(self.0.chain().ok()?.leaf)
    }

    /// Call this once the handshake is over.
    pub fn judge(self, verifier: &Verifier<'_>) -> Result<Session<'a>, Failure> {
        verifier.verify(self.0.chain()?)?;
        Ok(Session(self.0))
    }
}

/// A connection to a server whose certificate has passed.
pub struct Session<'a>(Records<'a>);

impl<'a> Session<'a> {
    pub fn records(&mut self) -> &mut Records<'a> {
        &mut self.0
    }

    /// As [`Records::step`]. `message` is encrypted and taken, unless there is something to read or
    /// send first.
    pub fn step_sending(&mut self, message: &mut Option<&[u8]>) -> Result<Wants, StreamError> {
        self.0.process(message)
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let Records {
            buffers, plaintext, ..
        } = &mut self.0;
        let length = buffer.len().min(plaintext.len());
        buffer[..length].copy_from_slice(&buffers.plaintext[plaintext.start..][..length]);
        plaintext.start += length;
        length
    }

    pub fn leaf(&self) -> Option<Certificate<'_>> {
        Some(self.0.chain().ok()?.leaf)
    }

    pub fn version(&self) -> &'static str {
        match self.0.connection.protocol_version() {
            Some(rustls::ProtocolVersion::TLSv1_2) => "1.2",
            _ => "1.3",
        }
    }
}

/// The encrypted side of a connection. Outside this file it gives no way to the plain side.
pub struct Records<'a> {
    connection: UnbufferedClientConnection,
    buffers: &'a mut Buffers,
    incoming: Range<usize>,
    plaintext: Range<usize>,
    pub received: usize,
}

impl<'a> Records<'a> {
    fn new(name: &str, buffers: &'a mut Buffers) -> Result<Self, StreamError> {
        let mut config = ClientConfig::builder_with_details(Arc::new(provider()), Arc::new(Client))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Client))
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        let name = ServerName::try_from(name)
            .map_err(|_| StreamError::Tls("the host name is not valid for TLS"))?;
        let connection = UnbufferedClientConnection::new(Arc::new(config), name.to_owned())?;
        Ok(Self {
            connection,
            buffers,
            incoming: 0..0,
            plaintext: 0..0,
            received: 0,
        })
    }

    /// Works through what has been received.
    pub fn step(&mut self) -> Result<Wants, StreamError> {
        self.process(&mut None)
    }

    fn process(&mut self, message: &mut Option<&[u8]>) -> Result<Wants, StreamError> {
        const TOO_LONG: StreamError = StreamError::Tls("a message is too long to send");
        let Buffers {
            incoming,
            plaintext,
            outgoing,
        } = &mut *self.buffers;
        while self.plaintext.is_empty() {
            let status = self
                .connection
                .process_tls_records(&mut incoming[self.incoming.clone()]);
            self.incoming.start += status.discard;
            match status.state? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    if let Some(record) = traffic.next_record() {
                        let payload = record?.payload;
                        let room = plaintext
                            .get_mut(..payload.len())
                            .ok_or(Error::PeerSentOversizedRecord)?;
                        room.copy_from_slice(payload);
                        self.plaintext = 0..payload.len();
                    }
                }
                ConnectionState::EncodeTlsData(mut data) => {
                    return data.encode(outgoing).map(Wants::Send).or(Err(TOO_LONG));
                }
                ConnectionState::TransmitTlsData(data) => data.done(),
                ConnectionState::BlockedHandshake => return Ok(Wants::Receive),
                ConnectionState::WriteTraffic(mut traffic) => {
                    let Some(message) = message.take() else {
                        return Ok(Wants::Idle);
                    };
                    return traffic
                        .encrypt(message, outgoing)
                        .map(Wants::Send)
                        .or(Err(TOO_LONG));
                }
                _ => return Ok(Wants::Closed),
            }
        }
        Ok(Wants::Readable)
    }

    pub fn outgoing(&self, length: usize) -> &[u8] {
        &self.buffers.outgoing[..length]
    }

    /// Where to put bytes from the peer; tell [`Self::filled`] how many.
    pub fn room(&mut self) -> Result<&mut [u8], StreamError> {
        self.buffers.incoming.copy_within(self.incoming.clone(), 0);
        self.incoming = 0..self.incoming.len();
        match &mut self.buffers.incoming[self.incoming.end..] {
            [] => Err(StreamError::HandshakeTooLong),
            room => Ok(room),
        }
    }

    pub fn filled(&mut self, length: usize) {
        self.incoming.end += length;
        self.received += length;
    }

    fn chain(&self) -> Result<Chain<'_>, Failure> {
        Chain::parse(self.connection.peer_certificates().unwrap_or_default())
            .ok_or_else(|| Failure::new(Code::CertInvalid).text("reason", MALFORMED))
    }
}

impl From<Error> for StreamError {
    fn from(error: Error) -> Self {
        match error {
            Error::AlertReceived(alert) => Self::Alert(alert.as_str().unwrap_or("unknown")),
            Error::InvalidMessage(
                InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion,
            ) => Self::NotTls,
            Error::InvalidMessage(
                InvalidMessage::HandshakePayloadTooLarge
                | InvalidMessage::CertificatePayloadTooLarge,
            ) => Self::HandshakeTooLong,
            Error::InvalidCertificate(CertificateError::BadSignature) => Self::Certificate(
                "the server's signature does not fit it, or its RSA key is under 2048 bits",
            ),
            Error::InvalidCertificate(_) | Error::NoCertificatesPresented => Self::Certificate(
                "it is malformed, not X.509 version 3, or has an unsupported critical extension",
            ),
            Error::PeerIncompatible(_) => Self::Tls("no TLS version or cipher in common"),
            Error::DecryptError => Self::Damaged,
            _ => Self::Tls("the server broke the TLS protocol"),
        }
    }
}

/// The hooks that rustls asks of its user.
#[derive(Debug)]
struct Client;

impl ServerCertVerifier for Client {
    /// Left to [`Handshake::judge`].
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &SIGNATURES)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &SIGNATURES)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        SIGNATURES.supported_schemes()
    }
}

impl TimeProvider for Client {
    /// rustls wants a time only for the verifier above and for resumption, which is off.
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(core::time::Duration::ZERO))
    }
}
