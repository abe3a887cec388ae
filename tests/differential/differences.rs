//! The deliberate differences: one test for each of those in docs/compatibility.md.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use kit::encode::{data_url, gzip, sha512};
use kit::pki::Authority;
use kit::{Behaviour, Process, Response, Script, ignition, json};
use rustix::net::sockopt;

use crate::section::reference;
use crate::world::{HOST, World, config, files, leaf, merge, trusting};

impl World {
    fn pointer(&self, members: &str) -> String {
        self.expand(&config("x", "3.3.0", members))
    }

    /// Ignition gives these files, and ignfetch this code.
    #[track_caller]
    fn only_ignition_accepts(&self, pointer: impl AsRef<[u8]>, stock_files: &str, code: &str) {
        let comparison = self.compare(pointer);
        assert!(comparison.stock.succeeded(), "{}", comparison.stock.output);
        assert_eq!(files(&comparison.stock), stock_files);
        assert!(comparison.handed_over.is_none());
        comparison.run.fails_with(code, json!({}));
    }

    #[track_caller]
    fn only_ignfetch_accepts(&self, pointer: impl AsRef<[u8]>, our_files: &str) {
        let comparison = self.compare(pointer);
        assert!(!comparison.stock.succeeded(), "{}", comparison.stock.output);
        comparison.run.success();
        assert_eq!(files(&comparison.handed_over.unwrap()), our_files);
    }

    /// After one such reply, Ignition has failed for good, and ignfetch goes on to succeed.
    #[track_caller]
    fn only_ignfetch_recovers(&self, members: &str, first: Behaviour, code: &str) {
        let pointer = self.pointer(members);
        self.http.play(Script::new().times(1, first.clone()));
        assert_eq!(self.sandbox.ignition(&pointer).output.code(), Some(1));
        self.http.play(Script::new().times(1, first));
        assert_eq!(
            self.sandbox.fetch_pointer(&pointer).run().success().codes(),
            [code]
        );
        assert_eq!(
            files(&ignition::offline(self.sandbox.out().unwrap())),
            "x a"
        );
    }

    /// Serves documents that each merge the next, and returns the first one's URL.
    fn chain(&self, length: usize) -> String {
        let link = |next: String, number| {
            let document = config("x", "3.3.0", &merge(&[&next]));
            self.serve(&format!("link-{number}"), document)
        };
        (1..length).fold(self.expand("$HTTP/a"), link)
    }
}

#[test]
fn an_empty_child_is_a_fault_and_does_not_discard_everything() {
    let world = World::new();
    let no_content = world.http.route("/nothing", Response::status(204));
    for empty in [&world.serve("empty", ""), &no_content, "data:,"] {
        world.only_ignition_accepts(world.pointer(&merge(&["$HTTP/a", empty])), "", "BODY_EMPTY");
    }
    for (version, members) in [
        ("3.3.0", r#""config":{"replace":{"source":""}}"#),
        ("3.0.0", &merge(&[""])),
    ] {
        world.only_ignition_accepts(config("x", version, members), "", "BODY_EMPTY");
    }
}

#[test]
fn a_redirect_from_https_to_http_is_refused() {
    let world = World::new();
    world
        .https
        .route("/down", Response::redirect(302, &world.expand("$HTTP/a")));
    let pointer = world.pointer(&format!("$TRUST,{}", merge(&["$HTTPS/down"])));
    world.only_ignition_accepts(pointer, "x a", "HTTP_REDIRECT_REFUSED");
}

#[test]
fn an_eleventh_redirect_is_refused() {
    let world = World::new();
    let hop = |next: String, number| {
        world
            .http
            .route(&format!("/hop-{number}"), Response::redirect(302, &next))
    };
    let ten = (1..=10).fold(world.expand("$HTTP/a"), hop);
    world.accepts(world.pointer(&merge(&[&ten])), "x a");
    let eleven = world.pointer(&merge(&[&hop(ten, 11)]));
    world.only_ignition_accepts(eleven, "x a", "HTTP_REDIRECT_REFUSED");
}

#[test]
fn accept_survives_a_redirect() {
    let world = World::new();
    let pointer = world.pointer(&merge(&[&world
        .http
        .route("/moved", Response::redirect(302, "/a"))]));
    let last_accept = || {
        world
            .http
            .requests()
            .last()?
            .header("Accept")
            .map(str::to_owned)
    };
    assert!(world.sandbox.ignition(&pointer).succeeded());
    assert_eq!(last_accept(), None);
    world
        .sandbox
        .fetch_pointer(&pointer)
        .args(&["--spec", "3.3.0"])
        .run()
        .success();
    assert!(last_accept().unwrap().contains("version=3.3.0"));
}

#[test]
fn a_400_is_answered_by_asking_for_an_older_spec() {
    let world = World::new();
    let pointer = world.pointer(&merge(&["$HTTP/a"]));
    world
        .http
        .play(Script::new().times(1, Behaviour::Status(400)));
    assert_eq!(world.sandbox.ignition(&pointer).output.code(), Some(1));
    world
        .http
        .play(Script::new().times(1, Behaviour::Status(400)));
    world
        .sandbox
        .fetch_pointer(&pointer)
        .args(&["--spec", "3.3.0"])
        .once()
        .run()
        .success();
    let last = world.http.requests().pop().unwrap();
    assert!(last.header("Accept").unwrap().contains("version=3.2.0"));
}

#[test]
fn whatever_a_server_might_answer_differently_is_retried() {
    let world = World::new();
    let hashed = reference(r#""source":"$HTTP/a","verification":{"hash":"$SHA512"}"#);
    let plain = merge(&["$HTTP/a"]);
    for (members, first, code) in [
        (&plain, Behaviour::Status(404), "HTTP_NOT_FOUND"),
        (&plain, Behaviour::Status(429), "HTTP_4XX"),
        (&plain, Behaviour::CutAfter(10), "BODY_TRUNCATED"),
        (
            &plain,
            Behaviour::Reply(Response::ok("<html></html>")),
            "BODY_HTML",
        ),
        (
            &hashed,
            Behaviour::Reply(Response::ok(leaf("b"))),
            "HASH_MISMATCH",
        ),
    ] {
        world.only_ignfetch_recovers(members, first, code);
    }
}

/// Ignition would wait for as long as the connection lasts, so only our half can be shown.
#[test]
fn a_silent_body_is_given_up_and_fetched_again() {
    let world = World::new();
    world
        .http
        .play(Script::new().times(1, Behaviour::StallAfter(10)));
    let run = world
        .sandbox
        .fetch_pointer(world.pointer(&merge(&["$HTTP/a"])))
        .run()
        .success();
    assert_eq!(run.codes(), ["BODY_STALLED"]);
}

#[test]
fn a_file_saved_in_another_encoding_is_repaired() {
    let world = World::new();
    let clean = leaf("a");
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        utf16,
        gzip(&clean),
        format!("{clean}\0").into_bytes(),
    ] {
        world.only_ignfetch_accepts(&saved, "a");
        world.only_ignfetch_accepts(
            world.pointer(&merge(&[&world.serve("saved", &saved)])),
            "x a",
        );
    }
    let encoded = Response::ok(gzip(&clean)).header("Content-Encoding", "gzip");
    world.only_ignfetch_accepts(
        world.pointer(&merge(&[&world.http.route("/encoded", encoded)])),
        "x a",
    );
}

#[test]
fn a_hash_in_upper_case_matches() {
    let world = World::new();
    let shouted = sha512(leaf("a")).to_uppercase();
    for hash in [shouted.replace("SHA", "sha"), shouted] {
        let members = format!(r#""source":"$HTTP/a","verification":{{"hash":"{hash}"}}"#);
        world.only_ignfetch_accepts(world.pointer(&reference(&members)), "x a");
    }
}

#[test]
fn blank_lines_may_follow_the_last_certificate() {
    let world = World::new();
    let bundle = data_url(format!("{}\n \n", world.authority.pem()));
    let pointer = world.pointer(&format!(
        "{},{}",
        trusting(&[&bundle]),
        merge(&["$HTTPS/a"])
    ));
    world.only_ignfetch_accepts(pointer, "x a");
}

#[test]
fn quotes_around_the_config_url_are_removed() {
    let world = World::new();
    let cmdline = world.expand(r#"ignition.config.url="$HTTP/a""#);
    world.sandbox.set_cmdline(&cmdline);
    assert!(!world.sandbox.ignition(leaf("x")).succeeded());
    assert_eq!(files(&world.sandbox.drop_in(leaf("x"))), "a");
}

#[test]
fn a_replaced_document_is_checked_only_for_syntax_and_its_ignition_section() {
    let world = World::new();
    let members = r#""config":{"replace":{"source":"$HTTP/a"}}"#;
    world.only_ignfetch_accepts(
        world.pointer(members).replace("\"/x\"", "\"relative\""),
        "a",
    );
}

#[test]
fn a_config_past_a_fixed_limit_is_refused() {
    let world = World::new();
    world.accepts(world.pointer(&merge(&[&world.chain(8)])), "x a");
    world.only_ignition_accepts(
        world.pointer(&merge(&[&world.chain(9)])),
        "x a",
        "CONFIG_LIMIT",
    );

    let many: Vec<_> = (0..64).map(|number| format!("$HTTP/a?{number}")).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    world.accepts(world.pointer(&merge(&many[..63])), "x a");
    world.only_ignition_accepts(world.pointer(&merge(&many)), "x a", "CONFIG_LIMIT");

    let long = |bytes| "x".repeat(bytes);
    let header = format!(
        r#""httpHeaders":[{{"name":"X-A","value":"{}"}}]"#,
        long(17 << 10)
    );
    let deep = format!(
        r#""deep":{}{},{}"#,
        "[".repeat(999),
        "]".repeat(999),
        merge(&["$HTTP/a"])
    );
    world.http.route(
        "/head",
        Response::ok(leaf("a")).header("X-A", &long(33 << 10)),
    );
    for members in [
        merge(&[&format!("$HTTP/a?{}", long(8 << 10))]),
        merge(&["$HTTP/head"]),
        format!(
            "{},{}",
            trusting(&[&data_url(world.authority.pem().repeat(257))]),
            merge(&["$HTTP/a"])
        ),
        format!(
            "{},{}",
            trusting(&[&Authority::new(&long(9 << 10)).data_url()]),
            merge(&["$HTTP/a"])
        ),
        reference(&format!(r#""source":"$HTTP/a",{header}"#)),
        format!(
            r#""proxy":{{"httpProxy":"$PROXY","noProxy":["{}"]}},{}"#,
            long(17 << 10),
            merge(&["$HTTP/a"])
        ),
        deep,
    ] {
        world.only_ignition_accepts(world.pointer(&members), "x a", "CONFIG_LIMIT");
    }
}

#[test]
fn a_cycle_is_refused_and_not_followed() {
    let world = World::new();
    let circular = Behaviour::Reply(Response::ok(world.pointer(&merge(&["$HTTP/a"]))));
    let script = Script::new().times(20, circular);
    world.http.play(script.clone());
    assert_eq!(
        files(&world.sandbox.ignition(world.pointer(&merge(&["$HTTP/a"])))),
        "x a"
    );
    world.http.play(script);
    let run = world.sandbox.fetch(&world.expand("$HTTP/a")).once().run();
    run.fails_with("CONFIG_CYCLE", json!({}));
}

/// Ignition would go to a cloud for these, so only our half can be shown.
#[test]
fn cloud_storage_is_not_fetched() {
    let sandbox = kit::Sandbox::new();
    for source in [
        "s3://bucket/key",
        "gs://bucket/key",
        "arn:aws:s3:::bucket/key",
    ] {
        let run = sandbox
            .fetch_pointer(config("x", "3.4.0", &merge(&[source])))
            .once()
            .run();
        run.fails_with("SCHEME_UNSUPPORTED", json!({}));
    }
}

#[test]
fn hosts_with_a_zone_or_outside_ascii_are_not_fetched() {
    let sandbox = kit::Sandbox::new();
    for source in ["http://[fe80::1%25lo]/c.ign", "http://b\u{fc}cher.test/"] {
        let pointer = config("x", "3.3.0", &merge(&[source]));
        let run = sandbox.fetch_pointer(pointer).once().run();
        run.fails_with("SCHEME_UNSUPPORTED", json!({"reason": "*zone*"}));
    }
}

#[test]
fn only_aes_gcm_is_spoken() {
    for suite in ["ECDHE-ECDSA-AES128-SHA", "ECDHE-ECDSA-CHACHA20-POLY1305"] {
        let world = World::new();
        let identity = world.authority.server(&[HOST]);
        let only_this = format!("ssl_protocols TLSv1.2; ssl_ciphers {suite};");
        let _nginx = world
            .sandbox
            .nginx("192.0.2.10:8443", Some(&identity), &only_this);
        world.sandbox.write("www/a", leaf("a"));
        let pointer = world.pointer(&format!("$TRUST,{}", merge(&["$HTTPS:8443/a"])));
        world.only_ignition_accepts(pointer, "x a", "TLS_ALERT");
    }
}

/// As some appliances do, this resets the connection where nginx would send an alert.
fn reset_for_alert(mut client: TcpStream, server: &str) -> io::Result<u64> {
    const ALERT: u8 = 0x15;
    let mut server = TcpStream::connect(server)?;
    let mut hello = [0; 4096];
    let length = client.read(&mut hello)?;
    server.write_all(&hello[..length])?;
    server.peek(&mut hello[..1])?;
    if hello[0] == ALERT {
        sockopt::set_socket_linger(&client, Some(Duration::ZERO))?;
        return Ok(0);
    }
    let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut server, &mut client)
}

#[test]
fn a_server_without_aes_gcm_that_sends_no_alert_is_left_to_ignition() {
    const NGINX: &str = "192.0.2.10:8443";
    let world = World::new();
    let only_cbc = "ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-AES128-SHA;";
    let identity = world.authority.server(&[HOST]);
    let _nginx = world.sandbox.nginx(NGINX, Some(&identity), only_cbc);
    world.sandbox.write("www/a", leaf("a"));
    let appliance = TcpListener::bind("192.0.2.10:9443").unwrap();
    thread::spawn(move || {
        for client in appliance.incoming().flatten() {
            thread::spawn(|| reset_for_alert(client, NGINX));
        }
    });
    let pointer = world.pointer(&format!("$TRUST,{}", merge(&["$HTTPS:9443/a"])));
    let comparison = world.compare(&pointer);
    assert_eq!(world.drop_in_agrees(&pointer, &comparison.stock), Ok(()));
    let evidence = json!({"error": "reset", "bytes": null});
    let run = comparison.run.fails_with("TLS_CLOSED_EARLY", evidence);
    assert!(run.last()["hint"].as_str().unwrap().contains("AES-GCM"));
}

/// Each must give a code on which `stage` leaves the fetch to Ignition.
#[test]
fn weak_or_rare_certificates_are_not_accepted() {
    let world = World::new();
    world.sandbox.write("www/a", leaf("a"));
    let openssl = |words: &str| {
        let mut command = Command::new("openssl");
        command
            .args(words.split_whitespace())
            .current_dir(world.sandbox.path(""));
        Process::start(&mut command).finish().success();
    };
    let read = |name| std::fs::read_to_string(world.sandbox.path(name)).unwrap();
    let (p256, p521) = ("ec -pkeyopt group:P-256", "ec -pkeyopt group:P-521");
    for (ca_key, key, digest, code) in [
        ("rsa:1024", p256, "sha256", "CERT_INVALID"),
        (p521, p256, "sha256", "CERT_INVALID"),
        (p256, "rsa:1024", "sha256", "CERT_INVALID"),
        (p256, p521, "sha256", "TLS_ALERT"),
        (p256, p256, "sha512", "CERT_INVALID"),
    ] {
        openssl(&format!(
            "req -x509 -nodes -newkey {ca_key} -subj /CN=ca -keyout ca.key -out ca"
        ));
        openssl(&format!(
            "req -x509 -nodes -newkey {key} -subj /CN=web -keyout key -out cert -{digest}
            -CA ca -CAkey ca.key -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
        ));
        let mut server = Command::new("openssl");
        let words =
            "s_server -WWW -accept 8443 -cipher DEFAULT@SECLEVEL=0 -cert ../cert -key ../key";
        server
            .args(words.split(' '))
            .current_dir(world.sandbox.path("www"));
        let _server = Process::start_listening(&mut server, 8443);
        let members = format!(
            "{},{}",
            trusting(&[&data_url(read("ca"))]),
            merge(&["$HTTPS:8443/a"])
        );
        world.only_ignition_accepts(world.pointer(&members), "x a", code);
    }
}

#[test]
fn a_hash_on_an_authority_is_checked_even_if_its_source_was_fetched_before() {
    let world = World::new();
    let entry = r#"{"source":"$HTTP/ca","verification":{"hash":"$SHA512"}}"#;
    let members = format!(r#""security":{{"tls":{{"certificateAuthorities":[{entry}]}}}}"#);
    let child = merge(&[&world.serve_config("child", &members)]);
    let pointer = world.pointer(&format!("{},{child}", trusting(&["$HTTP/ca"])));
    world.only_ignition_accepts(pointer, "x child", "HASH_MISMATCH");
}
