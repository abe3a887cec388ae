//! The usual job: an installer's pointer, an MCS, and the hand-off to Ignition.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use kit::encode::sha512;
use kit::{API_NAME, Behaviour, Mcs, Release, Sandbox, Script, Tls, TlsVersion};
use kit::{ignition, json, mcs_reply, pointer};

use crate::configs::assert_delivered;

#[test]
fn ignition_renders_from_out_what_it_renders_from_the_pointer() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let (pointer, reply) = (cluster.pointer("master"), mcs_reply("master-3.3.0.ign"));
    let run = sandbox
        .fetch_pointer(&pointer)
        .args(&["--spec", ignition::SPEC])
        .run()
        .success();
    assert_eq!(cluster.server.requests().len(), 1);
    let hash = sha512(&reply).replace("sha512-", "*");
    run.last().expect(
        "",
        "ok",
        json!({"bytes": reply.len(), "sha512": hash, "spec": "3.3.0"}),
    );

    let out = sandbox.out().unwrap();
    let (ours, stock) = (ignition::offline(&out), sandbox.ignition(&pointer));
    assert!(
        ours.succeeded() && ours.user_config && !ours.neednet,
        "{}",
        ours.output
    );
    assert!(ours.cache.is_some() && ours.cache == stock.cache);
    assert_eq!(ours.warnings(), stock.warnings());
    assert!(
        out.len() < reply.len() + 2 * pointer.len(),
        "the large child must not be wrapped"
    );
}

#[test]
fn the_request_is_the_one_that_ignition_makes() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    sandbox.ignition(cluster.pointer("worker"));
    let fetch = sandbox.fetch_pointer(cluster.pointer("worker"));
    fetch.args(&["--spec", ignition::SPEC]).run().success();
    let [stock, ours] = &cluster.server.requests()[..] else {
        panic!("one request each")
    };
    for name in ["Host", "Accept", "Accept-Encoding"] {
        assert_eq!(
            ours.header_values(name),
            stock.header_values(name),
            "{name}"
        );
    }
    assert_eq!(
        (&ours.target, &ours.server_name),
        (&stock.target, &stock.server_name)
    );
}

#[test]
fn out_is_private_and_alone_in_its_directory() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    sandbox
        .fetch_pointer(cluster.pointer("worker"))
        .run()
        .success();
    assert_eq!(
        fs::metadata(sandbox.out_path())
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn an_earlier_out_survives_a_failure_and_a_kill() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    sandbox.write("out/user.ign", "earlier");
    cluster.server.play(Behaviour::CutAfter(500_000));
    sandbox
        .fetch_pointer(cluster.pointer("master"))
        .once()
        .run()
        .exits(1);
    assert_eq!(sandbox.out().unwrap(), b"earlier");

    cluster.server.play(Behaviour::StallAfter(500_000));
    let running = sandbox.fetch_pointer(cluster.pointer("master")).start();
    kit::wait_until("most of the body is spooled", || {
        let counters = fs::read_to_string(format!("/proc/{}/io", running.id())).unwrap();
        let written = counters
            .lines()
            .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok());
        written > Some(400_000)
    });
    running.kill();
    assert_eq!(sandbox.out().unwrap(), b"earlier");
    assert_eq!(
        fs::read_dir(sandbox.path("out")).unwrap().count(),
        1,
        "no secret is left behind"
    );
}

#[test]
fn a_run_of_faults_leaves_no_trace_in_the_result() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    cluster.server.play(Behaviour::Absent);
    let running = sandbox.fetch_pointer(cluster.pointer("master")).start();
    running.wait_for_code("TCP_REFUSED");
    let faults = [
        Behaviour::CloseEarly,
        Behaviour::Status(500),
        Behaviour::CutAfter(300_000),
    ];
    cluster.server.play(
        faults
            .into_iter()
            .fold(Script::new(), |script, fault| script.times(1, fault)),
    );
    let run = running.finish().success();
    assert_eq!(
        run.codes(),
        [
            "TCP_REFUSED",
            "TLS_CLOSED_EARLY",
            "HTTP_5XX",
            "BODY_TRUNCATED"
        ],
        "{}",
        run.output
    );
    assert_delivered(&sandbox, mcs_reply("master-3.3.0.ign"));
}

#[test]
fn every_framing_gives_the_same_out_over_both_tls_versions() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    sandbox
        .fetch_pointer(cluster.pointer("worker"))
        .run()
        .success();
    let expected = sandbox.out();
    for version in [TlsVersion::V1_2, TlsVersion::V1_3] {
        cluster.server.set_tls(Some(
            Tls::with_versions(cluster.identity, &[version]).unwrap(),
        ));
        for framing in [
            Behaviour::Chunked(1),
            Behaviour::Chunked(70_000),
            Behaviour::CloseDelimited,
            Behaviour::Trickle(997, Duration::from_millis(1)),
        ] {
            fs::remove_file(sandbox.out_path()).unwrap();
            cluster.server.play(framing.clone());
            sandbox
                .fetch_pointer(cluster.pointer("worker"))
                .once()
                .run()
                .success();
            assert!(sandbox.out() == expected, "{framing:?} over {version:?}");
            assert_eq!(cluster.server.requests().pop().unwrap().tls, Some(version));
        }
    }
}

#[test]
fn the_server_may_be_named_by_an_address_of_either_family() {
    for listen in ["127.0.0.1:22623", "[::1]:22623"] {
        let sandbox = Sandbox::new();
        let cluster = sandbox.cluster_at(listen, Mcs::new(Release::LATEST));
        cluster.mcs.set_pool("worker", mcs_reply("small-3.3.0.ign"));
        let url = format!("https://{listen}/config/worker");
        sandbox
            .fetch_pointer(pointer("3.2.0", &url, cluster.authority))
            .once()
            .run()
            .success();
        assert_delivered(&sandbox, mcs_reply("small-3.3.0.ign"));
        assert_eq!(cluster.server.requests()[0].server_name, None);
    }
}

#[test]
fn every_release_serves_the_newest_spec_that_both_sides_know() {
    for (release, pointer_spec, setting, served) in [
        (5, "2.2.0", None, "2.2.0"),
        (6, "3.1.0", None, "3.1.0"),
        (12, "3.2.0", Some("3.3.0"), "3.2.0"),
        (18, "3.2.0", Some("3.3.0"), "3.3.0"),
        (18, "3.2.0", Some("3.4.0-experimental"), "3.3.0"),
        (19, "2.2.0", None, "2.2.0"),
        (20, "3.2.0", None, "3.5.0"),
        (20, "3.2.0", Some("3.9.0"), "3.5.0"),
        (21, "3.5.0", None, "3.5.0"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.add_host(API_NAME, "127.0.0.1");
        let cluster = sandbox.cluster_at("127.0.0.1:22623", Mcs::new(Release(release)));
        for reply in ["small-2.2.0.ign", "small-3.3.0.ign"] {
            cluster.mcs.add_rendering("worker", mcs_reply(reply));
        }
        let pointer = pointer(pointer_spec, &cluster.url("worker"), cluster.authority);
        let arguments: Vec<_> = setting.iter().flat_map(|spec| ["--spec", spec]).collect();
        let run = sandbox
            .fetch_pointer(pointer)
            .args(&arguments)
            .once()
            .run()
            .success();
        assert_eq!(run.last()["evidence"]["spec"], served, "4.{release}");
    }
}
