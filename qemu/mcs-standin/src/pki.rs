//! Certificates: the installer's, and any other that a test describes. Being test equipment, this
//! panics on a description that cannot be encoded.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};
use time::{Duration, OffsetDateTime};

pub use rcgen;

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;
pub const YEAR: i64 = 365 * DAY;

/// What a server presents.
#[derive(Clone)]
pub struct Identity {
    /// The server's own certificate, then any intermediates.
    pub chain_pem: String,
    pub key_pem: String,
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    /// What a server sends after its own certificate: this and those above it, but for the root.
    intermediates_pem: String,
}

/// A certificate yet to be signed. Unless told otherwise it has a P-256 key, which is quick to
/// make, and is valid from yesterday for ten years.
pub struct Template {
    pub params: CertificateParams,
    key: KeyPair,
}

impl Template {
    pub fn authority(common_name: &str) -> Self {
        Self::named(common_name).able_to_sign()
    }

    /// `names` are the SANs, DNS or IP. There may be none.
    pub fn server(names: &[&str]) -> Self {
        let mut template = Self::named("system:machine-config-server");
        template.params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        template.params.subject_alt_names = names
            .iter()
            .map(|name| {
                name.parse()
                    .map_or_else(|_| dns_name(name), SanType::IpAddress)
            })
            .collect();
        template
    }

    /// `CN=root-ca, OU=openshift` with RSA 2048, not backdated.
    pub fn installer_authority() -> Self {
        let mut template = Self::authority("root-ca").rsa(2048).valid(0, 10 * YEAR);
        template
            .params
            .distinguished_name
            .push(DnType::OrganizationalUnitName, "openshift");
        template
    }

    /// As the installer does, this lists each address again as a DNS name.
    pub fn installer_server(names: &[&str]) -> Self {
        let mut template = Self::server(names).rsa(2048).valid(0, 10 * YEAR);
        let addresses = names
            .iter()
            .filter(|name| name.parse::<std::net::IpAddr>().is_ok());
        template
            .params
            .subject_alt_names
            .extend(addresses.map(|address| dns_name(address)));
        template
    }

    /// Seconds from now: `valid(-YEAR, -DAY)` has expired, `valid(DAY, YEAR)` is not yet valid.
    pub fn valid(mut self, from: i64, until: i64) -> Self {
        let now = OffsetDateTime::now_utc();
        self.params.not_before = now + Duration::seconds(from);
        self.params.not_after = now + Duration::seconds(until);
        self
    }

    /// Sets `CA:TRUE`.
    pub fn able_to_sign(mut self) -> Self {
        self.params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        self.params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        self
    }

    /// ring cannot make RSA keys, so this one comes from the `openssl` command.
    pub fn rsa(mut self, bits: u32) -> Self {
        let made = Command::new("openssl")
            .args(["genpkey", "-algorithm", "RSA", "-pkeyopt"])
            .arg(format!("rsa_keygen_bits:{bits}"))
            .output()
            .expect("the openssl command is installed");
        assert!(
            made.status.success(),
            "openssl: {}",
            String::from_utf8_lossy(&made.stderr)
        );
        self.key = KeyPair::from_pem(&String::from_utf8_lossy(&made.stdout)).expect("an RSA key");
        self.params
            .key_usages
            .push(KeyUsagePurpose::KeyEncipherment);
        self
    }

    pub fn self_signed(self) -> Authority {
        let pem = self
            .params
            .self_signed(&self.key)
            .expect("a valid template")
            .pem();
        self.into_authority(pem, String::new())
    }

    fn named(common_name: &str) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let mut params = CertificateParams::default();
        params.serial_number = Some(SERIAL.fetch_add(1, Ordering::Relaxed).into());
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::CommonName, common_name);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.is_ca = IsCa::ExplicitNoCa;
        let key = KeyPair::generate().expect("a P-256 key");
        Self { params, key }.valid(-DAY, 10 * YEAR)
    }

    fn into_authority(self, pem: String, intermediates_pem: String) -> Authority {
        Authority {
            issuer: Issuer::new(self.params, self.key),
            pem,
            intermediates_pem,
        }
    }
}

impl Authority {
    /// A root with a new key. Two of one name stand for two installs.
    pub fn new(common_name: &str) -> Self {
        Template::authority(common_name).self_signed()
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    pub fn data_url(&self) -> String {
        format!(
            "data:text/plain;charset=utf-8;base64,{}",
            STANDARD.encode(&self.pem)
        )
    }

    /// A good server certificate for these DNS names and addresses.
    pub fn server(&self, names: &[&str]) -> Identity {
        self.issue(Template::server(names))
    }

    pub fn issue(&self, template: Template) -> Identity {
        Identity {
            chain_pem: self.sign(&template) + &self.intermediates_pem,
            key_pem: template.key.serialize_pem(),
        }
    }

    pub fn intermediate(&self, template: Template) -> Authority {
        let pem = self.sign(&template);
        let intermediates_pem = pem.clone() + &self.intermediates_pem;
        template.into_authority(pem, intermediates_pem)
    }

    /// For a server that presents this very certificate.
    pub fn identity(&self) -> Identity {
        Identity {
            chain_pem: self.pem.clone(),
            key_pem: self.issuer.key().serialize_pem(),
        }
    }

    fn sign(&self, template: &Template) -> String {
        template
            .params
            .signed_by(&template.key, &self.issuer)
            .expect("a valid template")
            .pem()
    }
}

fn dns_name(name: &str) -> SanType {
    SanType::DnsName(name.try_into().expect("an ASCII name"))
}
