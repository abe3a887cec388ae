//! What the settings and a config's timeouts do to a fetch.

use std::time::Duration;

use kit::encode::{data_url, sha256};
use kit::pki::Authority;
use kit::{Behaviour, Response, Sandbox, Script, json};

use crate::configs::{assert_delivered, config, leaf, pointer_to};

#[test]
fn the_source_may_be_a_path_standard_input_or_a_url_and_passes_through_unchanged() {
    let sandbox = Sandbox::new();
    let (server, config) = (sandbox.http(), leaf("a", "3.2.0"));
    for source in [
        &sandbox.write("a.ign", &config),
        "a.ign",
        "-",
        &data_url(&config),
        &server.file("/a", &config),
    ] {
        sandbox.write("out/user.ign", "earlier");
        let fetch = |hash: &str| {
            sandbox
                .fetch(source)
                .stdin(&config)
                .args(&["--hash", hash])
                .once()
        };
        fetch(&sha256("other"))
            .run()
            .fails_with("HASH_MISMATCH", json!({}));
        fetch(&sha256(&config)).run().success();
        assert_eq!(sandbox.out().unwrap(), config.as_bytes(), "{source}");
    }
}

#[test]
fn the_ca_setting_vouches_for_the_source_alone() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let server = sandbox.https(&authority.server(&["127.0.0.1"]));
    let child = server.file("/a", leaf("a", "3.0.0"));
    let parent = server.file("/parent", pointer_to(json!({"source": child}), json!({})));
    let fetch = |url| {
        sandbox
            .fetch(url)
            .args(&["--ca", &authority.data_url()])
            .once()
            .run()
    };
    fetch(&child).success();
    fetch(&parent).fails_with("CERT_UNKNOWN_CA", json!({}));
}

#[test]
fn system_roots_are_where_the_environment_says() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let server = sandbox.https(&authority.server(&["127.0.0.1"]));
    let url = server.file("/a", leaf("a", "3.0.0"));
    let bundle = sandbox.write("roots/site.pem", authority.pem());
    sandbox
        .fetch(&url)
        .once()
        .run()
        .fails_with("CERT_UNKNOWN_CA", json!({}));
    sandbox
        .fetch(&url)
        .env("SSL_CERT_FILE", bundle)
        .once()
        .run()
        .success();
    sandbox
        .fetch(&url)
        .env("SSL_CERT_DIR", sandbox.path("roots"))
        .once()
        .run()
        .success();
}

#[test]
fn the_proxy_setting_applies_wherever_the_config_sets_none_and_the_environment_never() {
    let sandbox = Sandbox::new();
    let _proxies =
        ["192.0.2.31:3128", "192.0.2.32:3128"].map(|listen| sandbox.tinyproxy(listen, ""));
    let server = sandbox.server("192.0.2.10:80", None);
    let child = json!({"source": server.file("/a", leaf("a", "3.0.0"))});
    let plain = server.file("/plain", pointer_to(child.clone(), json!({})));
    let own = pointer_to(
        child,
        json!({"proxy": {"httpProxy": "http://192.0.2.32:3128"}}),
    );
    let own = server.file("/own", own);
    let proxy = ["--proxy", "http://192.0.2.31:3128"];
    let exempt = [proxy, ["--no-proxy", "etcd-0.,192.0.2.0/24"]].concat();
    for (url, arguments, routes) in [
        (&plain, &[][..], ["192.0.2.10", "192.0.2.10"]),
        (&plain, &proxy, ["192.0.2.31", "192.0.2.31"]),
        (&plain, &exempt, ["192.0.2.10", "192.0.2.10"]),
        (&own, &proxy, ["192.0.2.31", "192.0.2.32"]),
        (&own, &exempt, ["192.0.2.10", "192.0.2.32"]),
    ] {
        let fetch = sandbox
            .fetch(url)
            .env("HTTP_PROXY", proxy[1])
            .env("http_proxy", proxy[1]);
        fetch.args(arguments).once().run().success();
        let peers: Vec<_> = server
            .take_requests()
            .iter()
            .map(|r| r.peer.ip().to_string())
            .collect();
        assert_eq!(peers, routes, "{url} with {arguments:?}");
    }
}

#[test]
fn http_total_ends_the_retries_for_a_resource() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let child = json!({"source": server.file("/a", leaf("a", "3.0.0"))});
    let pointer = pointer_to(child, json!({"timeouts": {"httpTotal": 1}}));
    for endless in [
        Behaviour::Status(503),
        Behaviour::Stall,
        Behaviour::Trickle(1, Duration::from_secs(5)),
    ] {
        server.play(endless);
        assert_eq!(
            sandbox
                .fetch_pointer(&pointer)
                .run()
                .exits(1)
                .last()
                .state(),
            "failed"
        );
    }
}

#[test]
fn a_parents_timeouts_reach_only_the_first_child_of_its_child() {
    let sandbox = Sandbox::new();
    let (server, slow) = (sandbox.http(), sandbox.http());
    let children = [
        server.file("/a", leaf("a", "3.0.0")),
        slow.file("/b", leaf("b", "3.0.0")),
    ];
    slow.play(Behaviour::Stall);
    let first_wait = |children: [&String; 2]| {
        let merge = children.map(|source| json!({"source": source}));
        let middle = config(
            "middle",
            json!({"version": "3.0.0", "config": {"merge": merge}}),
        );
        let timeouts = json!({"timeouts": {"httpResponseHeaders": 4}});
        let running = sandbox
            .fetch_pointer(pointer_to(json!({"source": data_url(middle)}), timeouts))
            .start();
        let timeout = running
            .wait_for_report(|report| report.code() != "" && report["url"] == slow.url("/b"));
        timeout["evidence"]["wait_ms"].clone()
    };
    assert_eq!(first_wait([&children[1], &children[0]]), 4_000);
    assert_eq!(first_wait([&children[0], &children[1]]), 10_000);
}

#[test]
fn a_server_slower_than_the_header_wait_is_waited_for_longer() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    server.play(Behaviour::Delay(Duration::from_millis(1500)));
    let child = json!({"source": server.file("/a", leaf("a", "3.0.0"))});
    let pointer = pointer_to(child, json!({"timeouts": {"httpResponseHeaders": 1}}));
    sandbox.fetch_pointer(pointer).run().success();
    assert_delivered(&sandbox, leaf("a", "3.0.0"));
}

#[test]
fn retry_after_is_honoured() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let busy = Response::status(429).header("Retry-After", "3");
    server.play(Script::new().times(1, Behaviour::Reply(busy)));
    sandbox
        .fetch(&server.file("/a", leaf("a", "3.0.0")))
        .run()
        .success();
    let [first, second] = &server.requests()[..] else {
        panic!("two requests")
    };
    assert!(second.received - first.received >= Duration::from_millis(2990));
}
