//! Certificates for the simulated clock. Ed25519 signatures have one length, so a seed's packets and
//! allocations are the same in every run although its keys are not.

use std::sync::{Arc, LazyLock};

use kit::pki::rcgen::{
    self, BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::crypto::SupportedKxGroup;
use rustls::crypto::ring::kx_group::{SECP256R1, X25519};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ALL_VERSIONS, ServerConfig, SupportedProtocolVersion};

use super::{SERVER, SERVER_NAME, SINK};

pub struct Pki {
    pub ca_pem: String,
    pub ca_url: String,
    pub tls_1_3: Arc<ServerConfig>,
    pub tls_1_2: Arc<ServerConfig>,
    /// Its CA has the same name and another key. As under FIPS, it makes the machine say hello twice.
    pub other_install: Arc<ServerConfig>,
}

pub fn get() -> &'static Pki {
    static PKI: LazyLock<Pki> = LazyLock::new(|| {
        let ca = authority();
        Pki {
            ca_pem: ca.pem(),
            ca_url: kit::encode::data_url(ca.pem()),
            tls_1_3: server(&ca, ALL_VERSIONS, X25519),
            tls_1_2: server(&ca, &[&rustls::version::TLS12], X25519),
            other_install: server(&authority(), ALL_VERSIONS, SECP256R1),
        }
    });
    &PKI
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let (mut params, key) = template("root-ca", Vec::new());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, key).unwrap()
}

fn server(
    ca: &CertifiedIssuer<'_, KeyPair>,
    versions: &[&'static SupportedProtocolVersion],
    group: &'static dyn SupportedKxGroup,
) -> Arc<ServerConfig> {
    let (params, key) = template(
        "server",
        vec![SERVER_NAME.into(), SERVER.to_string(), SINK.to_string()],
    );
    let chain = vec![params.signed_by(&key, ca).unwrap().into()];
    #[allow(deprecated, reason = "the product uses ring, so it is built anyway")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups = vec![group];
    let builder = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(versions)
        .unwrap();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    Arc::new(
        builder
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .unwrap(),
    )
}

/// Valid for half a year on either side of the boot.
fn template(common_name: &str, names: Vec<String>) -> (CertificateParams, KeyPair) {
    let mut params = CertificateParams::new(names).unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.serial_number = Some(1.into());
    params.not_before = rcgen::date_time_ymd(2030, 1, 1);
    params.not_after = rcgen::date_time_ymd(2031, 1, 1);
    (params, KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap())
}
