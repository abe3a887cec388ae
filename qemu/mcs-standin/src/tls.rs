//! A server's TLS settings.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::pki::Identity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

#[derive(Clone)]
pub struct Tls(pub(crate) Arc<ServerConfig>);

impl Tls {
    /// TLS 1.2 and 1.3, like a cluster's default profile.
    pub fn new(identity: &Identity) -> io::Result<Self> {
        Self::with_versions(identity, &[TlsVersion::V1_2, TlsVersion::V1_3])
    }

    pub fn with_versions(identity: &Identity, versions: &[TlsVersion]) -> io::Result<Self> {
        let versions: Vec<_> = versions
            .iter()
            .map(|version| match version {
                TlsVersion::V1_2 => &rustls::version::TLS12,
                TlsVersion::V1_3 => &rustls::version::TLS13,
            })
            .collect();
        let chain = CertificateDer::pem_slice_iter(identity.chain_pem.as_bytes());
        let chain = chain.collect::<Result<_, _>>().map_err(io::Error::other)?;
        let key = PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes());
        #[allow(deprecated, reason = "the product uses ring, so it is built anyway")]
        let mut provider = rustls::crypto::ring::default_provider();
        // As Go does. Given the choice, rustls would ask the client to start again with P-384.
        provider.kx_groups = vec![rustls::crypto::ring::kx_group::X25519];
        let key = provider
            .key_provider
            .load_private_key(key.map_err(io::Error::other)?);
        // The certificate goes unchecked: tests serve broken ones on purpose.
        let certified = CertifiedKey::new(chain, key.map_err(io::Error::other)?);
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&versions)
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        Ok(Self(Arc::new(config)))
    }
}
