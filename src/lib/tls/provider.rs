//! The algorithms that are spoken, all but P-256 from ring. rustls's ready-made list of them would link in
//! 50 KB of signing code, for client certificates that ignfetch does not have.

use std::sync::Arc;

use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::crypto::{
    CryptoProvider, GetRandomFailed, KeyProvider, SecureRandom, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;
use rustls::{Error, SignatureScheme};
use webpki::ring as with;

use super::p256;

pub static SIGNATURES: WebPkiSupportedAlgorithms = WebPkiSupportedAlgorithms {
    all: &[
        with::RSA_PKCS1_2048_8192_SHA256,
        with::RSA_PKCS1_2048_8192_SHA384,
        with::RSA_PKCS1_2048_8192_SHA512,
        with::RSA_PKCS1_2048_8192_SHA256_ABSENT_PARAMS,
        with::RSA_PKCS1_2048_8192_SHA384_ABSENT_PARAMS,
        with::RSA_PKCS1_2048_8192_SHA512_ABSENT_PARAMS,
        with::RSA_PSS_2048_8192_SHA256_LEGACY_KEY,
        with::RSA_PSS_2048_8192_SHA384_LEGACY_KEY,
        with::RSA_PSS_2048_8192_SHA512_LEGACY_KEY,
        p256::ECDSA_SHA256,
        p256::ECDSA_SHA384,
        with::ECDSA_P384_SHA256,
        with::ECDSA_P384_SHA384,
        with::ED25519,
    ],
    // In TLS 1.2 an ECDSA scheme names no curve. TLS 1.3 takes only the first of each list.
    mapping: &[
        (
            SignatureScheme::ECDSA_NISTP256_SHA256,
            &[p256::ECDSA_SHA256, with::ECDSA_P384_SHA256],
        ),
        (
            SignatureScheme::ECDSA_NISTP384_SHA384,
            &[with::ECDSA_P384_SHA384, p256::ECDSA_SHA384],
        ),
        (SignatureScheme::ED25519, &[with::ED25519]),
        (
            SignatureScheme::RSA_PSS_SHA256,
            &[with::RSA_PSS_2048_8192_SHA256_LEGACY_KEY],
        ),
        (
            SignatureScheme::RSA_PSS_SHA384,
            &[with::RSA_PSS_2048_8192_SHA384_LEGACY_KEY],
        ),
        (
            SignatureScheme::RSA_PSS_SHA512,
            &[with::RSA_PSS_2048_8192_SHA512_LEGACY_KEY],
        ),
        (
            SignatureScheme::RSA_PKCS1_SHA256,
            &[with::RSA_PKCS1_2048_8192_SHA256],
        ),
        (
            SignatureScheme::RSA_PKCS1_SHA384,
            &[with::RSA_PKCS1_2048_8192_SHA384],
        ),
        (
            SignatureScheme::RSA_PKCS1_SHA512,
            &[with::RSA_PKCS1_2048_8192_SHA512],
        ),
    ],
};

pub fn provider() -> CryptoProvider {
    CryptoProvider {
        // ChaCha20 would add 50 KB. TLS 1.3 and HTTP/2 both oblige a server to have AES-GCM.
        cipher_suites: [
            cipher_suite::TLS13_AES_128_GCM_SHA256,
            cipher_suite::TLS13_AES_256_GCM_SHA384,
            cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            cipher_suite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            cipher_suite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            cipher_suite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        ]
        .into(),
        // In Go's order. rustls puts P-384 first, which costs both sides ten times the work.
        kx_groups: [kx_group::X25519, &p256::Ecdh, kx_group::SECP384R1].into(),
        signature_verification_algorithms: SIGNATURES,
        secure_random: &System,
        key_provider: &System,
    }
}

#[derive(Debug)]
struct System;

impl SecureRandom for System {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        fill_randomly(bytes)
    }
}

pub fn fill_randomly(bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), bytes).or(Err(GetRandomFailed))
}

impl KeyProvider for System {
    fn load_private_key(&self, _: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        Err(Error::NoCertificatesPresented)
    }
}
