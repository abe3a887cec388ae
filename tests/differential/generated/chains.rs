//! Certificate chains. Here the fetcher must also refuse whatever Go refuses.

use fastrand::Rng;
use kit::Tls;
use kit::encode::data_url;
use kit::pki::rcgen::{
    self, BasicConstraints, CertificateParams, CustomExtension, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose as Purpose, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints, date_time_ymd,
};
use kit::pki::{Identity, Template};

use super::{Case, Leeway, expect, pick, try_seeds};
use crate::world::{ADDRESS, HOST, World, config, merge, trusting};
use Quirk::*;

const ACCEPTED: Result<&str, &str> = Ok("x a");
const INVALID: Result<&str, &str> = Err("CERT_INVALID");
const ROOTED_HOST: &str = "www.example.test.";

/// A number is a certificate's place: 0 is the root, and the last is the server's own.
#[derive(Clone, Debug)]
enum Quirk {
    Expired(usize),
    NotYetValid(usize),
    NoCertSign(usize),
    NoKeyUsage(usize),
    NotCa(usize),
    NoBasicConstraints(usize),
    PathLen(usize, u8),
    Purposes(usize, Vec<Purpose>),
    UnknownExtension {
        place: usize,
        is_critical: bool,
    },
    CriticalPolicies(usize),
    Permits(usize, &'static str),
    Excludes(usize, &'static str),
    Key(usize, &'static rcgen::SignatureAlgorithm),
    /// Signed in its issuer's name, by another key.
    Forged(usize),
    ServerIsCa,
    ServerHasIssuersName,
    /// The server's certificate is its issuer's again, on the same key, with one more name.
    Reissued,
    Names(&'static [&'static str]),
    Host(&'static str),
    /// The server also sends an expired certificate that has nothing to do with the chain.
    SendsUnusedExpired,
    /// An expired certificate of the same name and key is sent, or trusted, before the good one.
    ExpiredTwin(usize),
    SendsRoot,
    SendsReversed,
    Omits(usize),
    TrustsInstead(usize),
    /// A root of the same name with another key is trusted first.
    TrustsStaleRootToo,
}

#[derive(Debug)]
struct Chain {
    intermediates: usize,
    quirks: Vec<Quirk>,
}

struct Draft {
    params: CertificateParams,
    key: KeyPair,
}

impl Draft {
    fn new(template: Template) -> Self {
        Self {
            params: template.params,
            key: KeyPair::generate().unwrap(),
        }
    }

    fn expired(&self) -> Self {
        let mut twin = Self {
            params: self.params.clone(),
            key: copy(&self.key),
        };
        twin.valid(2010, 2015);
        twin
    }

    fn valid(&mut self, from: i32, until: i32) {
        self.params.not_before = date_time_ymd(from, 1, 1);
        self.params.not_after = date_time_ymd(until, 1, 1);
    }

    fn signed(&self, name: &Self, key: &KeyPair) -> String {
        let issuer = Issuer::from_params(&name.params, key);
        self.params.signed_by(&self.key, &issuer).unwrap().pem()
    }

    fn self_signed(&self) -> String {
        self.signed(self, &self.key)
    }

    fn extend(&mut self, id: &[u64], content: &[u8], is_critical: bool) {
        let mut extension = CustomExtension::from_oid_content(id, content.into());
        extension.set_criticality(is_critical);
        let extensions = &mut self.params.custom_extensions;
        extensions.retain(|other| !other.oid_components().eq(id.iter().copied()));
        extensions.push(extension);
    }

    fn constrain(&mut self, permitted: Option<&str>, excluded: Option<&str>) {
        let subtrees = |domain: Option<&str>| {
            Vec::from_iter(domain.map(|domain| GeneralSubtree::DnsName(domain.into())))
        };
        self.params.name_constraints = Some(NameConstraints {
            permitted_subtrees: subtrees(permitted),
            excluded_subtrees: subtrees(excluded),
        });
    }

    fn name(&mut self, names: &[&str]) {
        self.params.subject_alt_names = Template::server(names).params.subject_alt_names;
    }

    fn subject(&self) -> DistinguishedName {
        self.params.distinguished_name.clone()
    }
}

fn copy(key: &KeyPair) -> KeyPair {
    KeyPair::from_pem(&key.serialize_pem()).unwrap()
}

impl Chain {
    fn has(&self, wanted: impl Fn(&Quirk) -> bool) -> bool {
        self.quirks.iter().any(wanted)
    }

    fn drafts(&self) -> Vec<Draft> {
        let authorities = (0..=self.intermediates).map(|n| Template::authority(&format!("ca-{n}")));
        let templates = authorities.chain([Template::server(&[HOST])]);
        let mut drafts: Vec<_> = templates.map(Draft::new).collect();
        self.quirks
            .iter()
            .for_each(|quirk| alter(&mut drafts, quirk));
        drafts
    }

    /// What the server presents, and the trusted bundle.
    fn issue(&self) -> (Identity, String) {
        let drafts = self.drafts();
        let last = drafts.len() - 1;
        let sign = |draft: &Draft, place: usize| {
            let issuer = &drafts[place.saturating_sub(1)];
            match self.has(|quirk| matches!(quirk, Forged(forged) if *forged == place)) {
                true => draft.signed(issuer, &KeyPair::generate().unwrap()),
                false => draft.signed(issuer, &issuer.key),
            }
        };
        let pems: Vec<_> = drafts.iter().zip(0..).map(|(d, n)| sign(d, n)).collect();
        let mut sent: Vec<_> = pems[1..last].iter().rev().cloned().collect();
        let mut trusted = pems[0].clone();
        for quirk in &self.quirks {
            let stranger = |name| Draft::new(Template::authority(name));
            match *quirk {
                SendsUnusedExpired => sent.push(stranger("unused").expired().self_signed()),
                ExpiredTwin(0) => trusted.insert_str(0, &drafts[0].expired().self_signed()),
                ExpiredTwin(place) => sent.insert(0, sign(&drafts[place].expired(), place)),
                SendsRoot => sent.push(pems[0].clone()),
                SendsReversed => sent.reverse(),
                Omits(place) => sent.retain(|pem| *pem != pems[place]),
                TrustsInstead(place) => trusted = pems[place].clone(),
                TrustsStaleRootToo => trusted.insert_str(0, &stranger("ca-0").self_signed()),
                _ => {}
            }
        }
        let identity = Identity {
            chain_pem: pems[last].clone() + &sent.concat(),
            key_pem: drafts[last].key.serialize_pem(),
        };
        (identity, trusted)
    }
}

fn alter(drafts: &mut [Draft], quirk: &Quirk) {
    /// A list that holds `anyPolicy`.
    const POLICIES: &[u8] = b"\x30\x08\x30\x06\x06\x04\x55\x1d\x20\x00";
    let last = drafts.len() - 1;
    match quirk.clone() {
        Expired(place) => drafts[place].valid(2010, 2015),
        NotYetValid(place) => drafts[place].valid(2200, 2210),
        NoCertSign(place) => drafts[place].params.key_usages = vec![KeyUsagePurpose::CrlSign],
        NoKeyUsage(place) => drafts[place].params.key_usages.clear(),
        NotCa(place) => drafts[place].params.is_ca = IsCa::ExplicitNoCa,
        NoBasicConstraints(place) => drafts[place].params.is_ca = IsCa::NoCa,
        PathLen(place, length) => {
            drafts[place].params.is_ca = IsCa::Ca(BasicConstraints::Constrained(length));
        }
        Purposes(place, purposes) => drafts[place].params.extended_key_usages = purposes,
        UnknownExtension { place, is_critical } => {
            drafts[place].extend(&[2, 999, 1], b"\x05\x00", is_critical);
        }
        CriticalPolicies(place) => drafts[place].extend(&[2, 5, 29, 32], POLICIES, true),
        Permits(place, domain) => drafts[place].constrain(Some(domain), None),
        Excludes(place, domain) => drafts[place].constrain(None, Some(domain)),
        Key(place, kind) => drafts[place].key = KeyPair::generate_for(kind).unwrap(),
        ServerIsCa => drafts[last].params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
        ServerHasIssuersName => drafts[last].params.distinguished_name = drafts[last - 1].subject(),
        Reissued => {
            drafts[last - 1].name(&[HOST]);
            drafts[last] = Draft {
                params: drafts[last - 1].params.clone(),
                key: copy(&drafts[last - 1].key),
            };
            drafts[last].name(&[HOST, "more.example.test"]);
        }
        Names(names) => {
            drafts[last].name(names);
            // Go does not look here.
            let subject = &mut drafts[last].params.distinguished_name;
            subject.push(DnType::CommonName, HOST);
        }
        _ => {}
    }
}

/// Has the server present `identity`, and gives a pointer to it.
fn present(world: &World, identity: &Identity, trusted: &str, host: &str) -> String {
    world.https.set_tls(Some(Tls::new(identity).unwrap()));
    let source = format!("https://{host}/a");
    let members = format!("{},{}", trusting(&[&data_url(trusted)]), merge(&[&source]));
    config("x", "3.3.0", &members)
}

impl Case for Chain {
    fn stage(&self, world: &World) -> String {
        let (identity, trusted) = self.issue();
        let host = self.quirks.iter().find_map(|quirk| match quirk {
            Host(host) => Some(*host),
            _ => None,
        });
        present(world, &identity, &trusted, host.unwrap_or(HOST))
    }

    /// The differences that are listed in docs/compatibility.md.
    fn leeway(&self) -> Leeway {
        let is_ca = self.has(|quirk| matches!(quirk, ServerIsCa | Reissued));
        let is_odd =
            self.has(|quirk| matches!(quirk, Names(names) if names.contains(&ROOTED_HOST)));
        let is_constrained = self.has(|quirk| matches!(quirk, Permits(..) | Excludes(..)));
        let is_left_to_go = ((is_ca || is_odd) && is_constrained)
            || self.has(|quirk| matches!(quirk, CriticalPolicies(_)));
        Leeway {
            refusal: is_left_to_go.then_some("CERT_INVALID"),
            may_accept_more: false,
        }
    }
}

fn draw(rng: &mut Rng) -> Chain {
    let intermediates = rng.usize(..=3);
    let count = rng.usize(1..=3);
    let quirks = (0..count).map(|_| draw_quirk(rng, intermediates)).collect();
    Chain {
        intermediates,
        quirks,
    }
}

fn draw_quirk(rng: &mut Rng, intermediates: usize) -> Quirk {
    let (place, issuer) = (rng.usize(..=intermediates + 1), rng.usize(..=intermediates));
    let purposes = [
        vec![Purpose::ClientAuth],
        vec![Purpose::Any],
        vec![Purpose::ClientAuth, Purpose::ServerAuth],
        vec![],
    ];
    let domain = pick(rng, &["example.test", ".test", "other.test", HOST]);
    let names: [&[&str]; 7] = [
        &["*.example.test"],
        &["*.*.test", "w*.example.test", "www.*.test"],
        &["other.test", "WWW.Example.Test"],
        &[ROOTED_HOST],
        &[ROOTED_HOST, HOST],
        &[ADDRESS],
        &[],
    ];
    let kinds = [&rcgen::PKCS_ECDSA_P384_SHA384, &rcgen::PKCS_ED25519];
    let is_critical = rng.bool();
    let quirks = [
        Expired(place),
        NotYetValid(place),
        NoCertSign(place),
        NoKeyUsage(place),
        NotCa(place),
        NoBasicConstraints(place),
        PathLen(issuer, rng.u8(..3)),
        PathLen(0, rng.u8(..3)),
        Purposes(place, pick(rng, &purposes)),
        Purposes(issuer, pick(rng, &purposes)),
        UnknownExtension { place, is_critical },
        CriticalPolicies(place),
        Permits(issuer, domain),
        Excludes(issuer, domain),
        Key(place, pick(rng, &kinds)),
        Forged(place),
        ServerIsCa,
        ServerHasIssuersName,
        Reissued,
        Names(pick(rng, &names)),
        Host(pick(rng, &[ROOTED_HOST, "WWW.example.test", ADDRESS])),
        SendsUnusedExpired,
        ExpiredTwin(issuer),
        SendsRoot,
        SendsReversed,
        Omits(issuer),
        TrustsInstead(place),
        TrustsStaleRootToo,
    ];
    pick(rng, &quirks)
}

#[track_caller]
fn written<const N: usize>(cases: [(usize, Vec<Quirk>, Result<&str, &str>); N]) {
    let world = World::new();
    for (intermediates, quirks, expected) in cases {
        let chain = Chain {
            intermediates,
            quirks,
        };
        expect(&world, &chain, expected);
    }
}

#[test]
fn generated_chains_are_judged_as_go_judges_them() {
    try_seeds(&World::new(), 0..100, draw);
}

#[test]
fn a_server_certificate_may_be_a_ca_and_share_its_issuers_name_and_key() {
    written([
        (0, vec![Reissued], ACCEPTED),
        (0, vec![ServerIsCa, ServerHasIssuersName], ACCEPTED),
        (1, vec![ServerIsCa], ACCEPTED),
        (1, vec![ServerIsCa, Forged(1)], Err("CERT_CA_KEY_MISMATCH")),
        (1, vec![ServerIsCa, Forged(2)], INVALID),
        (1, vec![ServerIsCa, NotCa(1)], INVALID),
        (1, vec![ServerIsCa, Expired(1)], Err("CERT_EXPIRED")),
        (0, vec![ServerIsCa, Permits(0, "other.test")], INVALID),
    ]);
}

#[test]
fn an_issuer_is_held_to_its_limits_even_if_it_is_the_root() {
    let unknown = UnknownExtension {
        place: 0,
        is_critical: true,
    };
    written([
        (0, vec![NoCertSign(0)], INVALID),
        (1, vec![NoCertSign(1)], INVALID),
        (1, vec![NoKeyUsage(0), NoKeyUsage(1)], ACCEPTED),
        (1, vec![PathLen(0, 0)], INVALID),
        (1, vec![PathLen(0, 1)], ACCEPTED),
        (0, vec![Purposes(0, vec![Purpose::ClientAuth])], INVALID),
        (1, vec![Purposes(1, vec![Purpose::Any])], ACCEPTED),
        (0, vec![unknown], INVALID),
        (1, vec![Excludes(0, "example.test")], INVALID),
        (1, vec![Permits(1, "example.test")], ACCEPTED),
    ]);
}

/// Go takes the two for one certificate, and the chain for a loop.
#[test]
fn a_certificate_renewed_on_the_same_key_passes_under_the_old_one() {
    let world = World::new();
    let old = Draft::new(Template::server(&[HOST]).able_to_sign());
    let mut renewed = old.expired();
    renewed.valid(2020, 2200);
    let identity = Identity {
        chain_pem: renewed.self_signed(),
        key_pem: old.key.serialize_pem(),
    };
    let comparison = world.compare(present(&world, &identity, &old.self_signed(), HOST));
    assert!(!comparison.stock.succeeded());
    assert_eq!(comparison.ours().unwrap(), "x a");
}

#[test]
fn the_report_names_the_certificate_at_fault() {
    let world = World::new();
    let chain = Chain {
        intermediates: 2,
        quirks: vec![NoCertSign(1)],
    };
    let evidence = kit::json!({"at_fault": "CN=ca-1", "reason": "*keyCertSign"});
    let run = world
        .sandbox
        .fetch_pointer(chain.stage(&world))
        .once()
        .run();
    run.fails_with("CERT_INVALID", evidence);
}

#[test]
fn an_expired_certificate_that_the_chain_does_not_need_is_not_blamed() {
    written([
        (1, vec![SendsUnusedExpired, ExpiredTwin(1)], ACCEPTED),
        (0, vec![ServerIsCa, SendsUnusedExpired], ACCEPTED),
        (1, vec![CriticalPolicies(1), SendsUnusedExpired], INVALID),
        (1, vec![CriticalPolicies(1), ExpiredTwin(1)], INVALID),
        (1, vec![CriticalPolicies(1), ExpiredTwin(0)], INVALID),
    ]);
}

#[test]
fn a_name_with_a_trailing_dot_matches_the_same_in_the_url() {
    written([
        (0, vec![Names(&[ROOTED_HOST]), Host(ROOTED_HOST)], ACCEPTED),
        (0, vec![Names(&[ROOTED_HOST, HOST])], ACCEPTED),
        (0, vec![Names(&[ROOTED_HOST])], Err("CERT_NAME_MISMATCH")),
    ]);
}
