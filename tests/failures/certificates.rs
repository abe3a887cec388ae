//! No request may reach a server whose certificate fails.

use kit::pki::{Authority, DAY, Identity, Template, YEAR};
use kit::{API_NAME, Report, Sandbox, Tls, TlsVersion, json, pointer};

use crate::{PLAIN, first_failure};

/// The verdict is the same under both TLS versions.
#[track_caller]
fn refusal(trusted: &Authority, server: &Identity) -> Report {
    let sandbox = Sandbox::new();
    sandbox.add_host(API_NAME, "127.0.0.1");
    let https = sandbox.https(server);
    https.file("/config/worker", PLAIN);
    let pointer = pointer("3.2.0", &https.url_at(API_NAME, "/config/worker"), trusted);
    let [old, new] = [TlsVersion::V1_2, TlsVersion::V1_3].map(|version| {
        https.set_tls(Some(Tls::with_versions(server, &[version]).unwrap()));
        first_failure(&sandbox, &pointer)
    });
    assert_eq!(old.code(), new.code());
    assert!(https.requests().is_empty());
    new
}

#[test]
fn an_unknown_issuer_is_shown_beside_the_trusted_names() {
    let server = Authority::new("ingress-operator").server(&[API_NAME]);
    refusal(&Authority::new("root-ca"), &server).expect(
        "CERT_UNKNOWN_CA",
        "stuck",
        json!({"issuer": "CN=ingress-operator", "trusted": ["CN=root-ca"]}),
    );
}

#[test]
fn a_pointer_from_an_earlier_install_has_the_right_name_and_the_wrong_key() {
    let earlier = Template::installer_authority()
        .valid(-30 * DAY, YEAR)
        .self_signed();
    let current = Template::installer_authority().self_signed();
    let report = refusal(&earlier, &current.server(&[API_NAME]));
    let evidence = json!({"issuer": "CN=root-ca OU=openshift", "older": "trusted CA", "ca_not_before": "20*Z", "cert_not_before": "20*Z", "ca_sha256": "*", "cert_sha256": "*"});
    report
        .expect("CERT_CA_KEY_MISMATCH", "stuck", evidence)
        .advises("pointer config is probably from another install");

    let left_over = earlier.issue(Template::server(&[API_NAME]).valid(-30 * DAY, YEAR));
    refusal(&current, &left_over)
        .expect(
            "CERT_CA_KEY_MISMATCH",
            "stuck",
            json!({"older": "server certificate"}),
        )
        .advises("The server is older");
}

#[test]
fn a_key_of_another_type_or_a_self_signed_twin_is_a_mismatch_too() {
    let trusted = Authority::new("root-ca");
    let rsa_twin = Template::authority("root-ca").rsa(2048).self_signed();
    for server in [rsa_twin.server(&[API_NAME]), rsa_twin.identity()] {
        refusal(&trusted, &server).expect(
            "CERT_CA_KEY_MISMATCH",
            "stuck",
            json!({"issuer": "CN=root-ca"}),
        );
    }
}

#[test]
fn another_name_is_shown_with_the_names_on_offer() {
    let authority = Authority::new("root-ca");
    let report = refusal(
        &authority,
        &authority.server(&["api.demo.test", "192.0.2.5"]),
    );
    report.expect(
        "CERT_NAME_MISMATCH",
        "stuck",
        json!({"name": API_NAME, "sans": ["api.demo.test", "IP:192.0.2.5"]}),
    );
}

#[test]
fn a_name_in_the_subject_alone_does_not_count() {
    let authority = Authority::new("root-ca");
    let mut template = Template::server(&[API_NAME]);
    template.params.subject_alt_names.clear();
    refusal(&authority, &authority.issue(template)).expect(
        "CERT_NAME_MISMATCH",
        "stuck",
        json!({"sans": []}),
    );
}

#[test]
fn a_clock_a_little_behind_waits_and_one_far_behind_is_stuck() {
    let authority = Authority::new("root-ca");
    for (ahead, state) in [(400, "waiting"), (DAY, "stuck")] {
        let report = refusal(
            &authority,
            &authority.issue(Template::server(&[API_NAME]).valid(ahead, YEAR)),
        );
        report.expect(
            "CERT_NOT_YET_VALID",
            state,
            json!({"clock": "20*Z", "not_before": "20*Z", "rtc": "*", "clock_source": "machine"}),
        );
        assert!((1..=ahead).contains(&report["evidence"]["gap_s"].as_i64().unwrap()));
    }
}

#[test]
fn expiry_counts_for_the_server_an_intermediate_and_the_root() {
    let lapsed = |template: Template| template.valid(-YEAR, -DAY);
    let (sound, expired) = (
        Authority::new("root-ca"),
        lapsed(Template::authority("old-ca")).self_signed(),
    );
    for (trusted, server, subject) in [
        (
            &sound,
            sound.issue(lapsed(Template::server(&[API_NAME]))),
            "CN=*",
        ),
        (
            &sound,
            sound
                .intermediate(lapsed(Template::authority("middle")))
                .server(&[API_NAME]),
            "CN=middle",
        ),
        (&expired, expired.server(&[API_NAME]), "CN=old-ca"),
    ] {
        refusal(trusted, &server).expect(
            "CERT_EXPIRED",
            "stuck",
            json!({"subject": subject, "not_after": "20*Z", "clock": "20*Z"}),
        );
    }
}

#[test]
fn a_certificate_that_is_no_ca_cannot_issue_even_when_it_is_trusted() {
    let root = Authority::new("root-ca");
    let (listed, issued) = (
        Template::server(&["other.test"]).self_signed(),
        root.intermediate(Template::server(&["other.test"])),
    );
    for (trusted, issuer) in [(&listed, &listed), (&root, &issued)] {
        refusal(trusted, &issuer.server(&[API_NAME])).expect(
            "CERT_INVALID",
            "stuck",
            json!({"reason": "its issuer is not a CA"}),
        );
    }
}

#[test]
fn a_trusted_certificate_without_its_key_proves_nothing() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("root-ca");
    let (genuine, other) = (
        authority.server(&["127.0.0.1"]),
        authority.server(&["127.0.0.1"]),
    );
    let server = sandbox.http();
    for version in [TlsVersion::V1_2, TlsVersion::V1_3] {
        let mismatched = Identity {
            chain_pem: genuine.chain_pem.clone(),
            key_pem: other.key_pem.clone(),
        };
        server.set_tls(Some(Tls::with_versions(&mismatched, &[version]).unwrap()));
        let pointer = pointer(
            "3.2.0",
            &format!("https://{}/config/worker", server.address()),
            &authority,
        );
        first_failure(&sandbox, &pointer).expect(
            "CERT_INVALID",
            "stuck",
            json!({"reason": "the server's signature*"}),
        );
    }
    assert!(server.requests().is_empty());
}
