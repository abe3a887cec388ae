//! The curve P-256, from RustCrypto. ring's is faster, but brings a table of 148 KiB.

use std::boxed::Box;

use ::p256::ecdsa::signature::hazmat::PrehashVerifier;
use ::p256::ecdsa::{Signature, VerifyingKey};
use ::p256::elliptic_curve::sec1::ToSec1Point;
use ::p256::{FieldBytes, PublicKey, Sec1Point, SecretKey};
use ring::digest;
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved};

pub static ECDSA_SHA256: &dyn SignatureVerificationAlgorithm =
    &Ecdsa(&digest::SHA256, alg_id::ECDSA_SHA256);
pub static ECDSA_SHA384: &dyn SignatureVerificationAlgorithm =
    &Ecdsa(&digest::SHA384, alg_id::ECDSA_SHA384);

#[derive(Debug)]
struct Ecdsa(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from(point(key).ok_or(InvalidSignature)?);
        let signature = Signature::from_der(signature).or(Err(InvalidSignature))?;
        let digest = digest::digest(self.0, message);
        (key.verify_prehash(digest.as_ref(), &signature)).or(Err(InvalidSignature))
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P256
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

#[derive(Debug)]
pub struct Ecdh;

impl SupportedKxGroup for Ecdh {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut bytes = FieldBytes::default();
        // One draw in four billion is no valid scalar.
        let secret = loop {
            super::provider::fill_randomly(&mut bytes)?;
            if let Ok(secret) = SecretKey::from_bytes(&bytes) {
                break secret;
            }
        };
        let public = secret.public_key().to_sec1_point(false);
        Ok(Box::new(Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp256r1
    }
}

struct Exchange {
    secret: SecretKey,
    public: Sec1Point,
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = point(peer).ok_or(PeerMisbehaved::InvalidKeyShare)?;
        let shared = self.secret.diffie_hellman(&peer);
        Ok(shared.raw_secret_bytes()[..].into())
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_bytes()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp256r1
    }
}

/// A point on the curve. TLS and Go take only the uncompressed form.
fn point(bytes: &[u8]) -> Option<PublicKey> {
    bytes.first().filter(|form| **form == 4)?;
    PublicKey::from_sec1_bytes(bytes).ok()
}

#[cfg(test)]
mod tests {
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
    use rustls::crypto::ring::kx_group;

    use super::*;

    #[test]
    fn it_agrees_with_ring_on_a_secret_and_refuses_a_point_off_the_curve() {
        let (ours, rings) = (Ecdh.start().unwrap(), kx_group::SECP256R1.start().unwrap());
        let (our_key, mut its_key) = (ours.pub_key().to_vec(), rings.pub_key().to_vec());
        assert_eq!(
            ours.complete(&its_key).unwrap().secret_bytes(),
            rings.complete(&our_key).unwrap().secret_bytes()
        );
        its_key[64] ^= 1;
        for bad in [&its_key[..], &[0], &[]] {
            assert!(Ecdh.start().unwrap().complete(bad).is_err());
        }
    }

    /// Half of ring's signatures have a high `s`, which some verifiers refuse.
    #[test]
    fn it_takes_rings_signatures_and_no_altered_one() {
        let (random, algorithm) = (SystemRandom::new(), &ECDSA_P256_SHA256_ASN1_SIGNING);
        let secret = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(algorithm, secret.as_ref(), &random).unwrap();
        let key = pair.public_key().as_ref();
        for message in 0..16 {
            let mut signature = pair.sign(&random, &[message]).unwrap().as_ref().to_vec();
            assert!(
                ECDSA_SHA256
                    .verify_signature(key, &[message], &signature)
                    .is_ok()
            );
            assert!(
                ECDSA_SHA256
                    .verify_signature(key, b"other", &signature)
                    .is_err()
            );
            assert!(
                ECDSA_SHA384
                    .verify_signature(key, &[message], &signature)
                    .is_err()
            );
            signature[usize::from(message) * 4] ^= 1;
            assert!(
                ECDSA_SHA256
                    .verify_signature(key, &[message], &signature)
                    .is_err()
            );
        }
    }
}
