//! TLS for `serve` and `status`, from PEM files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

pub fn acceptor(chain: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let private_key = read_pem(key)
        .and_then(|pem| Ok(PrivateKeyDer::from_pem_slice(pem.as_bytes())?))
        .with_context(|| format!("cannot read a PEM private key from {}", key.display()))?;
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates(chain)?, private_key)
        .with_context(|| format!("cannot use {} with {}", chain.display(), key.display()))?;
    Ok(Arc::new(config).into())
}

/// Trusts `ca` alone if it is given, and otherwise what the system trusts.
pub fn client_config(ca: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// For libraries that make their own TLS configuration.
pub fn install_provider() {
    let _ = CryptoProvider::clone(&provider()).install_default();
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the package has it already"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Without the indentation that it has when it is copied out of YAML.
fn read_pem(path: &Path) -> anyhow::Result<String> {
    let text = super::read_text(path)?;
    Ok(text
        .lines()
        .flat_map(|line| [super::trimmed(line), "\n"])
        .collect())
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = read_pem(path)
        .and_then(|pem| {
            Ok(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?)
        })
        .with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(
        !found.is_empty(),
        "{} holds no PEM certificate",
        path.display()
    );
    Ok(found)
}
