//! HTTP, proxies, gzip and TFTP. The comparison covers each request's route and custom headers.

use kit::encode::gzip;
use kit::{Behaviour, Response};

use crate::section::reference;
use crate::world::{ADDRESS, World, leaf, merge};

#[test]
fn only_200_delivers_a_config_and_its_content_type_is_ignored() {
    let world = World::new();
    let page = Response::ok(leaf("a")).header("Content-Type", "text/html");
    world.section(
        "3.3.0",
        &merge(&[&world.http.route("/page", page)]),
        Ok("x a"),
    );
    for (status, code) in [
        (201, "HTTP_MALFORMED"),
        (206, "HTTP_MALFORMED"),
        (302, "HTTP_REDIRECT_REFUSED"),
        (401, "HTTP_DENIED"),
        (404, "HTTP_NOT_FOUND"),
        (429, "HTTP_4XX"),
        (503, "HTTP_5XX"),
    ] {
        let url = world
            .http
            .route("/status", Response::status(status).body(leaf("a")));
        world.section("3.3.0", &merge(&[&url]), Err(code));
    }
}

#[test]
fn a_body_ends_by_length_chunk_or_close() {
    let world = World::new();
    for (behaviour, expected) in [
        (Behaviour::Chunked(7), Ok("x a")),
        (Behaviour::CloseDelimited, Ok("x a")),
        (Behaviour::CutAfter(20), Err("BODY_TRUNCATED")),
    ] {
        world.https.play(behaviour);
        world.section(
            "3.3.0",
            &format!("$TRUST,{}", merge(&["$HTTPS/a"])),
            expected,
        );
    }
}

#[test]
fn unusual_but_legal_replies_are_read() {
    let world = World::new();
    let (body, length) = (leaf("a"), leaf("a").len());
    let chunks = format!("{length:X};name=value\r\n{body}\r\n0\r\nTrailer: 1\r\n\r\n");
    for reply in [
        format!("HTTP/1.0 200 OK\r\n\r\n{body}"),
        format!("HTTP/1.1 200\r\ncontent-length:{length}\r\n\r\n{body}"),
        format!("HTTP/1.1 200 OK\nContent-Length: {length}\n\n{body}"),
        format!("HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\nContent-Length: {length}\r\n\r\n{body}"),
        format!(
            "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nContent-Length: {length}\r\n\r\n{body}"
        ),
        format!(
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\n{body}"
        ),
        format!(
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\nContent-Length: 1\r\n\r\n{chunks}"
        ),
        format!(
            "HTTP/1.1 200 OK\r\n{}\r\n{body}",
            "X-Many: 1\r\n".repeat(500)
        ),
    ] {
        world.https.play(Behaviour::Raw(reply.into_bytes()));
        world.section(
            "3.3.0",
            &format!("$TRUST,{}", merge(&["$HTTPS/a"])),
            Ok("x a"),
        );
    }
}

#[test]
fn a_url_is_sent_as_go_sends_it() {
    let world = World::new();
    world.http.play(Behaviour::Reply(Response::ok(leaf("a"))));
    for url in [
        "$HTTP",
        "$HTTP?query",
        "$HTTP:80/a",
        "$HTTP:/a",
        "HTTP://WWW.Example.TEST/a",
        "$HTTP/a#fragment",
        "$HTTP/a?b=%20&c=[d]",
        "$HTTP/a b/é",
        "$HTTP/a%2Fb//../c",
        "http://user:pass%40word@www.example.test/a",
        "http://user@www.example.test/a",
        "http://user:p@ss@www.example.test/a",
    ] {
        world.accepts(
            world.expand(&crate::world::config("x", "3.3.0", &merge(&[url]))),
            "x a",
        );
    }
}

#[test]
fn a_custom_header_replaces_a_default_but_never_host() {
    let world = World::new();
    for name in [
        "X-Token",
        "authorization",
        "Host",
        "accept",
        "Content-Length",
    ] {
        let header = format!(r#""httpHeaders":[{{"name":"{name}","value":"7"}}]"#);
        let members = format!(r#""source":"http://user:word@www.example.test/a",{header}"#);
        world.section("3.3.0", &reference(&members), Ok("x a"));
    }
}

#[test]
fn a_redirect_drops_custom_headers_and_keeps_credentials_only_if_it_names_no_server() {
    let world = World::new();
    let members = r#""source":"http://user:word@www.example.test/from/here","httpHeaders":[{"name":"X-A","value":"1"}]"#;
    for status in [301, 302, 303, 307, 308] {
        world.http.route(
            "/from/here",
            Response::redirect(status, &world.expand("$HTTPS/a")),
        );
        world.section(
            "3.3.0",
            &format!("$TRUST,{}", reference(members)),
            Ok("x a"),
        );
    }
    world.serve("from/there", leaf("b"));
    for (location, files) in [
        ("/a", "x a"),
        ("../a?query", "x a"),
        ("./there", "x b"),
        ("there#fragment", "x b"),
        ("//192.0.2.10/c", "x c"),
        ("http://other:secret@www.example.test/a", "x a"),
    ] {
        world
            .http
            .route("/from/here", Response::redirect(302, location));
        world.section("3.3.0", &reference(members), Ok(files));
    }
    world.http.route(
        "/from/here",
        Response::redirect(302, &world.expand("$TFTP/a")),
    );
    world.section("3.3.0", &reference(members), Err("HTTP_REDIRECT_REFUSED"));
}

#[test]
fn gzip_members_are_one_stream_and_the_hash_covers_what_they_hold() {
    let world = World::new();
    let whole = leaf("a");
    let (zipped, (start, end)) = (gzip(&whole), whole.split_at(20));
    let mut wrong_checksum = zipped.clone();
    wrong_checksum[zipped.len() - 8] ^= 1;
    let named = [
        &[0x1f, 0x8b, 8, 8, 0, 0, 0, 0, 0, 3],
        &b"a.ign\0"[..],
        &zipped[10..],
    ]
    .concat();
    let corrupt = Err("BODY_GZIP_CORRUPT");
    for (body, expected) in [
        ([gzip(start), gzip(""), gzip(end)].concat(), Ok("x a")),
        (named, Ok("x a")),
        ([&zipped[..], b"junk"].concat(), corrupt),
        (zipped[..zipped.len() - 1].to_vec(), corrupt),
        (wrong_checksum, corrupt),
    ] {
        let url = world.serve("zipped", body);
        let hash = r#""verification":{"hash":"$SHA512"}"#;
        let members = format!(r#""source":"{url}","compression":"gzip",{hash}"#);
        world.section("3.3.0", &reference(&members), expected);
    }
}

#[test]
fn each_scheme_has_its_own_proxy() {
    let world = World::new();
    let children = merge(&["$HTTP/a", "$HTTPS/b", "$TFTP/c"]);
    for proxies in [
        r#""httpProxy":"$PROXY""#,
        r#""httpsProxy":"$PROXY""#,
        r#""httpProxy":"$PROXY","httpsProxy":"$PROXY2""#,
        r#""httpProxy":"$PROXY2","httpsProxy":"$PROXY""#,
    ] {
        world.section(
            "3.1.0",
            &format!(r#""proxy":{{{proxies}}},$TRUST,{children}"#),
            Ok("x a b c"),
        );
    }
}

#[test]
fn no_proxy_matches_as_it_does_in_go() {
    let world = World::new();
    let children = merge(&["$HTTP/a", &format!("http://{ADDRESS}/b"), "$HTTPS/c"]);
    for item in [
        "*",
        "example.test",
        ".example.test",
        "*.example.test",
        "www.example.test",
        ".www.example.test",
        "ample.test",
        " other.test , WWW.Example.Test ",
        "example.test:80",
        "example.test:443",
        "example.test.",
        "192.0.2.10",
        "192.0.2.10:80",
        "192.0.2.10:81",
        "192.0.2.0/24",
        "192.0.2.8/31",
        "192.0.2.0/33",
        "0.0.0.0/0",
        "::/0",
        "::ffff:192.0.2.10",
        "etcd-0.,,:80,.",
    ] {
        let proxy = format!(r#""httpProxy":"$PROXY","httpsProxy":"$PROXY","noProxy":["{item}"]"#);
        let section = format!(r#""proxy":{{{proxy}}},$TRUST,{children}"#);
        world.accepts(
            world.expand(&crate::world::config("x", "3.3.0", &section)),
            "x a b c",
        );
    }
}

#[test]
fn loopback_is_never_proxied() {
    let world = World::new();
    for (listen, host) in [
        ("127.0.0.1:0", "localhost"),
        ("127.0.0.2:0", "127.0.0.2"),
        ("[::1]:0", "::1"),
    ] {
        let server = world.sandbox.server(listen, None);
        server.file("/a", leaf("a"));
        let child = merge(&[&server.url_at(host, "/a")]);
        let nobody = r#""proxy":{"httpProxy":"http://127.0.0.1:1"}"#;
        world.accepts(
            crate::world::config("x", "3.3.0", &format!("{nobody},{child}")),
            "x a",
        );
    }
}

#[test]
fn tftp_reads_the_decoded_path_to_the_last_short_block() {
    let world = World::new();
    for length in [511, 512, 513, 1024] {
        world.serve("padded", format!("{:length$}", leaf("a")));
        world.section("3.3.0", &merge(&["$TFTP/padded"]), Ok("x a"));
    }
    world.serve("some where/a", leaf("a"));
    world.section(
        "3.3.0",
        &merge(&["$TFTP:69/some%20where/a?query"]),
        Ok("x a"),
    );
    let zipped = r#""source":"$TFTP/a.gz","compression":"gzip","verification":{"hash":"$SHA256"}"#;
    world.section("3.3.0", &reference(zipped), Ok("x a"));
    world.section("3.3.0", &merge(&["$TFTP/missing"]), Err("TFTP_ERROR"));
}

#[test]
fn content_encoding_is_undone_after_a_redirect() {
    let world = World::new();
    let stored = Response::ok(gzip(leaf("a"))).header("Content-Encoding", "gzip");
    let moved = Response::redirect(302, &world.http.route("/stored", stored));
    world.http.route("/moved", moved);
    let members = r#""source":"$HTTP/moved","verification":{"hash":"$SHA512"}"#;
    world.section("3.3.0", &reference(members), Ok("x a"));
}
