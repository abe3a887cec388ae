//! Who answered, and with what: replies and configs whose first reading would mislead.

use std::time::Duration;

use kit::encode::{data_url, gzip};
use kit::pki::{Authority, DAY, HOUR, Template};
use kit::{
    API_NAME, Behaviour, Cluster, Mcs, Release, Sandbox, Script, Value, json, mcs_reply, pointer,
};

use crate::{PLAIN, config, first_failure, healed_failure, pointing_at};

/// Its pool `worker` uses `luks.discard`, which came with spec 3.4.
fn cluster_with_luks(sandbox: &Sandbox, release: Release) -> Cluster {
    let mcs = Mcs::new(release);
    let volume = json!({"name": "root", "device": "/dev/sda4", "discard": true});
    let reply = json!({"ignition": {"version": "3.4.0"}, "storage": {"luks": [volume]}});
    mcs.add_rendering("worker", reply.to_string());
    sandbox.add_host(API_NAME, "127.0.0.1");
    sandbox.cluster_at("127.0.0.1:22623", mcs)
}

#[test]
fn a_pool_that_is_served_only_in_a_newer_spec_means_an_old_boot_image() {
    for (release, newer) in [(Release::LATEST, "3.6.0"), (Release(20), "3.5.0")] {
        let sandbox = Sandbox::new();
        let cluster = cluster_with_luks(&sandbox, release);
        let fetch = |pool| {
            sandbox
                .fetch_pointer(cluster.pointer(pool))
                .args(&["--spec", "3.3.0"])
        };
        let evidence = json!({"status": 500, "asked_for": "3.3.0", "newer_spec_served": newer});
        (fetch("worker").start())
            .wait_for_report(|report| report.state() == "stuck")
            .expect("HTTP_5XX", "stuck", evidence)
            .advises("boot image is too old");
        let requests = cluster.server.take_requests();
        let heads = requests.iter().filter(|request| request.method == "HEAD");
        assert!(heads.count() <= 2, "{requests:?}");

        let run = fetch("absent").once().run();
        (run.fails_with("HTTP_5XX", json!({"newer_spec_served": null}))
            .last())
        .advises("oc get mcp");
    }
}

#[test]
fn one_ready_mcs_among_two_is_no_sign_of_an_old_boot_image() {
    let sandbox = Sandbox::new();
    let ready = Mcs::new(Release::LATEST);
    ready.add_rendering("worker", mcs_reply("small-3.3.0.ign"));
    let bootstrap = sandbox.cluster_at("127.0.0.2:22623", Mcs::bootstrap(Release::LATEST));
    let _ready = sandbox.cluster_at("127.0.0.3:22623", ready);
    let _balancer = sandbox.haproxy("127.0.0.1:22623", &["127.0.0.2:22623", "127.0.0.3:22623"]);
    sandbox.add_host(API_NAME, "127.0.0.1");
    // Whichever of the two has the first turn.
    for _ in 0..2 {
        let fetch = sandbox.fetch_pointer(bootstrap.pointer("worker"));
        let run = fetch.args(&["--spec", "3.3.0"]).once().run();
        assert!(
            run.last()["evidence"]["newer_spec_served"].is_null(),
            "{}",
            run.output
        );
    }
}

#[test]
fn check_lists_the_older_specs_that_a_pool_can_be_served_in() {
    let sandbox = Sandbox::new();
    let cluster = cluster_with_luks(&sandbox, Release::LATEST);
    let pointer = sandbox.write("pointer.ign", cluster.pointer("worker"));
    let run = sandbox.ignfetch(&["check", &pointer]).run().success();
    let facts = "  asked_for: 3.6.0\n  older_specs_served: 3.5.0, 3.4.0\n  \
        older_specs_refused: 3.3.0, 3.2.0, 3.1.0, 2.2.0\n";
    assert!(run.stdout.contains(facts), "{}", run.output);
    let run = sandbox
        .ignfetch(&["check", &pointer, "--spec", "3.2.0"])
        .run();
    (run.fails_with("HTTP_5XX", json!({"asked_for": "3.2.0"}))
        .last())
    .advises("too old");
}

#[test]
fn the_bootstrap_mcs_has_its_own_404_and_serves_an_arbiter_as_a_master() {
    let sandbox = Sandbox::new();
    sandbox.add_host(API_NAME, "127.0.0.1");
    let cluster = sandbox.cluster_at("127.0.0.1:22623", Mcs::bootstrap(Release::LATEST));
    first_failure(&sandbox, &cluster.pointer("arbiter"))
        .expect("HTTP_NOT_FOUND", "stuck", json!({}))
        .advises("rendered config")
        .advises("another server");
    cluster.server.play(Behaviour::Status(500));
    first_failure(&sandbox, &cluster.pointer("arbiter")).advises("cannot render");
}

#[test]
fn a_balancer_that_leads_to_the_api_server_is_recognised() {
    let sandbox = Sandbox::new();
    let identity = Authority::new("kube-apiserver-lb-signer").server(&[API_NAME]);
    let _api = sandbox.server("127.0.0.1:6443", Some(&identity));
    let _balancer = sandbox.haproxy("127.0.0.1:22623", &["127.0.0.1:6443"]);
    let url = "https://127.0.0.1:22623/config/master";
    first_failure(&sandbox, &pointer("3.2.0", url, &Authority::new("root-ca")))
        .expect(
            "CERT_UNKNOWN_CA",
            "stuck",
            json!({"issuer": "CN=kube-apiserver-lb-signer*"}),
        )
        .advises("This is the API server");
}

#[test]
fn a_balancer_that_sends_a_proxy_header_is_among_the_causes() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let _balancer = sandbox.haproxy("127.0.0.2:22624", &["127.0.0.1:22623 send-proxy"]);
    let url = "https://127.0.0.2:22624/config/worker";
    first_failure(&sandbox, &pointer("3.2.0", url, cluster.authority))
        .expect("TLS_CLOSED_EARLY", "waiting", json!({}))
        .advises("PROXY header");
}

#[test]
fn a_server_that_cannot_decode_the_handshake_may_have_got_a_proxy_header() {
    healed_failure(Behaviour::RawEarly(b"\x15\x03\x03\x00\x02\x02\x32".into()))
        .advises("PROXY header");
}

#[test]
fn hypershifts_511_is_about_the_token() {
    healed_failure(Behaviour::Status(511)).advises("token is unknown or was rotated");
}

#[test]
fn a_variable_that_was_not_filled_in_is_noticed_and_no_value_is_shown() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    for (rest, sign) in [
        (
            "/ignition?key=CANARY-key&mac=${mac:hexhyp}",
            json!("*a variable"),
        ),
        ("/ignition?mac=&key=CANARY-key", json!("*an empty value")),
        ("/{{name}}.ign", json!("*a variable")),
        ("/ignition?key=CANARY-key==", Value::Null),
    ] {
        let report = first_failure(&sandbox, &pointing_at(&server.url(rest)));
        let advice = if sign.is_null() {
            "put the file"
        } else {
            "filled in"
        };
        (report.expect("HTTP_NOT_FOUND", "stuck", json!({"unfilled": sign}))).advises(advice);
    }
}

#[test]
fn a_header_that_the_spec_lacks_explains_the_denial_that_follows() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    server.play(Behaviour::Status(401));
    let header = json!({"name": "Authorization", "value": "CANARY-token"});
    let pointer = config(
        json!({"config": {"merge": [{"source": server.url("/a"), "httpHeaders": [header]}]}}),
    );
    let ignored = json!({"ignored": ["$.ignition.config.merge.0.httpHeaders"]});
    first_failure(&sandbox, &pointer.replace("3.3.0", "3.0.0"))
        .expect("HTTP_DENIED", "stuck", ignored)
        .advises("never sent");
    first_failure(&sandbox, &pointer)
        .expect("HTTP_DENIED", "stuck", json!({"ignored": null}))
        .advises("token");
}

#[test]
fn a_pointer_that_leads_nowhere_gets_a_warning() {
    let sandbox = Sandbox::new();
    let listing = |key: &str| config(json!({"config": {key: [{"source": "http://127.0.0.1/a"}]}}));
    for (pointer, code, field, advice) in [
        (
            listing("append"),
            "SPEC_FIELD_IGNORED",
            "append",
            "Rename append to merge",
        ),
        (
            listing("merge").replace("3.3.0", "2.2.0"),
            "SPEC_FIELD_IGNORED",
            "merge",
            "Rename merge to append",
        ),
        (
            listing("merges"),
            "SPEC_FIELD_UNKNOWN",
            "merges",
            "spelling",
        ),
        (listing("CANARY-key"), "SPEC_FIELD_UNKNOWN", "*", "spelling"),
    ] {
        let run = sandbox.fetch_pointer(pointer).run().success();
        let fields = json!([format!("$.ignition.config.{field}")]);
        (run.report(code)
            .expect(code, "running", json!({"fields": fields})))
        .advises(advice);
        run.last().expect("", "ok", json!({"ignored": fields}));
    }
    let run = sandbox.fetch_pointer("").run().success();
    run.report("CONFIG_EMPTY")
        .expect("CONFIG_EMPTY", "running", json!({}));
    run.last().expect("", "ok", json!({"no_config": true}));
}

#[test]
fn a_bootstrap_config_with_expired_certificates_gets_a_warning_with_the_date() {
    let sandbox = Sandbox::new();
    let valid_until = |until| {
        Template::authority("kubelet-signer")
            .valid(-2 * DAY, until)
            .self_signed()
    };
    let (fresh, expired) = (valid_until(DAY), valid_until(-HOUR));
    let run_with = |path: &str, contents: Value| {
        let root = json!({"path": "/opt/openshift/tls/root-ca.crt", "contents": {"source": fresh.data_url()}});
        let files = [root, json!({"contents": contents, "path": path})];
        let bootstrap = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": files}});
        let server = sandbox.http();
        let url = server.file("/bootstrap.ign", bootstrap.to_string());
        sandbox.fetch(&url).run().success()
    };
    let path = "/opt/openshift/tls/kube-apiserver-complete-server-ca-bundle.crt";
    let bundle = [fresh.pem(), expired.pem()].concat();
    for contents in [
        json!({"source": expired.data_url()}),
        json!({"compression": "gzip", "source": data_url(gzip(bundle))}),
    ] {
        let run = run_with(path, contents);
        let report = run.report("CONFIG_CERTS_EXPIRED");
        (report.expect(
            "CONFIG_CERTS_EXPIRED",
            "running",
            json!({"not_after": "20*Z"}),
        ))
        .advises("Generate");
        let date = |key| report["evidence"][key].as_str().unwrap();
        assert!(date("not_after") < date("clock"), "{report}");
    }
    let elsewhere = run_with("/etc/pki/old.crt", json!({"source": expired.data_url()}));
    assert_eq!(elsewhere.codes(), [""; 0]);
}

#[test]
fn a_body_that_crawls_is_reported_with_its_rate_and_not_given_up() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    server.play(Behaviour::Trickle(1, Duration::from_millis(200)));
    let url = server.file("/slow.ign", PLAIN);
    let patient = sandbox
        .ignfetch(&["fetch", &url, "--out", &sandbox.path("other.ign")])
        .start();
    let run = sandbox
        .fetch(&url)
        .args(&["--stuck-after", "5s"])
        .run()
        .success();
    patient
        .wait_for_code("BODY_SLOW")
        .expect("BODY_SLOW", "waiting", json!({}));
    let report = run.report("BODY_SLOW");
    report.expect(
        "BODY_SLOW",
        "stuck",
        json!({"bytes": "*", "expected_bytes": PLAIN.len()}),
    );
    let rate = report["evidence"]["bytes_per_minute"].as_u64();
    assert!(
        rate.is_some_and(|rate| (1..=310).contains(&rate)),
        "{report}"
    );
    assert_eq!((run.last().state(), server.connections()), ("ok", 2));
}

#[test]
fn two_faults_in_turn_are_one_problem() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let in_turn = |script: Script, _| {
        script
            .times(1, Behaviour::Status(500))
            .times(1, Behaviour::CloseEarly)
    };
    cluster.server.play((0..4).fold(Script::new(), in_turn));
    let run = sandbox
        .fetch_pointer(cluster.pointer("worker"))
        .run()
        .success();
    let failures: Vec<_> = run
        .reports
        .iter()
        .filter(|report| report.event() == "failure")
        .collect();
    let [_, _, joined] = failures[..] else {
        panic!("{}", run.output)
    };
    joined.expect(
        "HTTP_5XX",
        "waiting",
        json!({"alternates_with": ["TLS_CLOSED_EARLY"]}),
    );
    // The two pauses since the first of them.
    assert!(joined["for_ms"].as_u64() >= Some(250), "{joined}");
}
