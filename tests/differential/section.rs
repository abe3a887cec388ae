//! The rules of the `ignition` section, spec by spec.

use kit::encode::sha512;

use crate::world::{INVALID, LEFT_TO_IGNITION, World, config, leaf, merge, trusting};

/// A section that merges one reference with these members.
pub fn reference(members: &str) -> String {
    format!(r#""config":{{"merge":[{{{members}}}]}}"#)
}

#[test]
fn a_version_is_three_numbers_compared_exactly() {
    let world = World::new();
    for version in ["3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0-experimental"] {
        world.section(version, "", Ok("x"));
    }
    for odd_but_equal in ["03.3.0", "3.03.00", "3.3.0-", "3.3.0+", "3.3.0-+"] {
        world.section(odd_but_equal, "", Ok("x"));
    }
    for other in [
        "3.3.1",
        "3.3.0+x",
        "3.3.0-experimental",
        "3.4.0",
        "3.5.0-experimental",
        "2.2.0",
    ] {
        world.section(other, "", Err("SPEC_UNSUPPORTED"));
    }
    for malformed in [
        "3.3", "3", "3.3.0.0", "v3.3.0", " 3.3.0", "3.3.0 ", "3..0", "-3.3.0",
    ] {
        world.section(malformed, "", Err("SPEC_UNSUPPORTED"));
    }
}

#[test]
fn a_document_needs_a_version() {
    let world = World::new();
    for document in [
        "{}",
        "null",
        r#"{"ignition":{}}"#,
        r#"{"ignition":null}"#,
        &config("x", "", ""),
    ] {
        world.document(document, Err("SPEC_MISSING"));
    }
}

#[test]
fn an_empty_pointer_is_an_empty_config_but_a_blank_one_is_broken() {
    let world = World::new();
    world.accepts("", "");
    world.refuses(" \n", "BODY_JSON_SYNTAX");
}

#[test]
fn a_field_that_its_spec_lacks_has_no_effect_and_no_type() {
    let world = World::new();
    for ignored in [
        r#""compression":"gzip""#,
        r#""compression":5"#,
        r#""httpHeaders":[{"name":"X-A","value":"1"}]"#,
        r#""httpHeaders":true"#,
    ] {
        world.section(
            "3.0.0",
            &reference(&format!(r#""source":"$HTTP/a",{ignored}"#)),
            Ok("x a"),
        );
    }
    for proxy in [r#"{"httpProxy":"$PROXY"}"#, "7"] {
        world.section(
            "3.0.0",
            &format!(r#""proxy":{proxy},{}"#, merge(&["$HTTP/a"])),
            Ok("x a"),
        );
    }
    world.section(
        "3.3.0",
        r#""config":{"append":[{"source":"$HTTP/a"}]}"#,
        Ok("x"),
    );
}

#[test]
fn a_listed_reference_needs_a_source() {
    let world = World::new();
    for members in ["", r#""source":null"#, r#""source":"""#] {
        world.section("3.3.0", &reference(members), INVALID);
    }
    world.section("3.0.0", &reference(""), INVALID);
    world.section("3.3.0", &trusting(&[""]), INVALID);
    world.section("3.0.0", &trusting(&[""]), INVALID);

    world.section(
        "3.3.0",
        r#""security":{"tls":{"certificateAuthorities":[{}]}}"#,
        INVALID,
    );
    let never_reached = r#""config":{"merge":[{}],"replace":{"source":"$HTTP/a"}}"#;
    world.section("3.0.0", never_reached, Ok("a"));
    world.section("3.1.0", never_reached, INVALID);
}

#[test]
fn replace_is_active_only_with_a_source() {
    let world = World::new();
    for inactive in ["{}", "null", r#"{"source":null}"#, r#"{"verification":{}}"#] {
        world.section(
            "3.3.0",
            &format!(r#""config":{{"replace":{inactive}}}"#),
            Ok("x"),
        );
    }
    let hash_alone = r#""config":{"replace":{"verification":{"hash":"$SHA512"}}}"#;
    world.section("3.0.0", hash_alone, LEFT_TO_IGNITION);
    world.section("3.1.0", hash_alone, INVALID);
    world.section(
        "3.3.0",
        r#""config":{"replace":{"compression":"xz"}}"#,
        INVALID,
    );
}

#[test]
fn a_source_is_a_url_with_a_scheme_of_its_spec() {
    let world = World::new();
    for source in [
        "/a",
        "www.example.test/a",
        "file:///a",
        "ftp://www.example.test/a",
        "oem:///a",
        "arn:aws:s3:::bucket/key",
        "$HTTP/a\n",
        "$HTTP/%zz",
        "$HTTP:port/a",
        " $HTTP/a",
        "http://exa mple.test/a",
        "http://[::1/a",
    ] {
        world.section("3.3.0", &merge(&[source]), INVALID);
    }
    world.section("3.1.0", &merge(&["gs://bucket/key"]), INVALID);
}

#[test]
fn a_source_that_replace_drops_is_validated_but_not_fetched() {
    let world = World::new();
    for (version, source, expected) in [
        ("3.0.0", "s3://bucket/key", Ok("a")),
        ("3.0.0", "s3://bucket/key?versionId=1", Ok("a")),
        ("3.3.0", "s3://bucket/key?versionId=", INVALID),
        ("3.2.0", "gs://bucket/key", Ok("a")),
        ("3.1.0", "gs://bucket/key", INVALID),
        ("3.3.0", "$HTTP/missing", Ok("a")),
        ("3.3.0", "data:,{", INVALID),
    ] {
        let both = r#""config":{"replace":{"source":"$HTTP/a"},"merge":[{"source":"SOURCE"}]}"#;
        world.section(version, &both.replace("SOURCE", source), expected);
    }
}

#[test]
fn duplicates_are_refused_within_one_document() {
    let world = World::new();
    world.section("3.3.0", &merge(&["$HTTP/a", "$HTTP/b", "$HTTP/a"]), INVALID);
    world.section("3.0.0", &merge(&["$HTTP/a", "$HTTP/a"]), INVALID);
    world.section("3.3.0", &merge(&["$HTTP/a", "$HTTP/a?"]), Ok("x a"));
    let escaped = r#""config":{"merge":[{"source":"$HTTP/a"},{"source":"$HTTP\/\u0061"}]}"#;
    world.section("3.3.0", escaped, INVALID);
    world.section("3.3.0", &trusting(&["$CA", "$CA"]), INVALID);
    world.section("3.3.0", &trusting(&["$CA", "$HTTP/ca"]), Ok("x"));
    world.section("3.3.0", r#""proxy":{"noProxy":["a","b","a"]}"#, INVALID);
    world.section("3.3.0", r#""proxy":{"noProxy":["a","A"]}"#, Ok("x"));
    let headers = r#""source":"$HTTP/a","httpHeaders":[{"name":"X-A","value":"1"},{"name":"NAME","value":"2"}]"#;
    world.section(
        "3.3.0",
        &reference(&headers.replace("NAME", "X-A")),
        INVALID,
    );
    world.section(
        "3.3.0",
        &reference(&headers.replace("NAME", "x-a")),
        Ok("x a"),
    );
}

#[test]
fn a_hash_names_its_function_and_has_its_length() {
    let world = World::new();
    let not_hex = format!("sha256-{}", "z".repeat(64));
    for (version, hash, expected) in [
        ("3.0.0", "$SHA512", Ok("x a")),
        ("3.1.0", "$SHA256", Ok("x a")),
        ("3.0.0", "$SHA256", INVALID),
        ("3.3.0", "$SHA5120", INVALID),
        ("3.3.0", "sha512-", INVALID),
        ("3.3.0", "", INVALID),
        ("3.3.0", "md5-d41d8cd98f00b204e9800998ecf8427e", INVALID),
        ("3.3.0", &sha512(leaf("b")), Err("HASH_MISMATCH")),
        ("3.3.0", &not_hex, INVALID),
    ] {
        let members = format!(r#""source":"$HTTP/a","verification":{{"hash":"{hash}"}}"#);
        world.section(version, &reference(&members), expected);
    }
    let unused = format!(r#"[{{"source":"$HTTP/b","verification":{{"hash":"{not_hex}"}}}}]"#);
    let section = format!(r#""config":{{"merge":{unused},"replace":{{"source":"$HTTP/a"}}}}"#);
    world.section("3.3.0", &section, Ok("a"));
}

#[test]
fn compression_is_gzip_or_nothing() {
    let world = World::new();
    for (name, compression, expected) in [
        ("a", "null", Ok("x a")),
        ("a", r#""""#, Ok("x a")),
        ("a.gz", r#""gzip""#, Ok("x a")),
        ("a.gz", r#""GZIP""#, INVALID),
        ("a.gz", r#""xz""#, INVALID),
        ("a", r#""gzip""#, Err("BODY_GZIP_CORRUPT")),
    ] {
        let members = format!(r#""source":"$HTTP/{name}","compression":{compression}"#);
        world.section("3.1.0", &reference(&members), expected);
    }
}

#[test]
fn headers_need_an_http_source_a_name_and_a_value() {
    let world = World::new();
    let inline = kit::encode::data_url(leaf("a"));
    for (source, headers, expected) in [
        ("$HTTP/a", r#"{"name":"X-A","value":"1"}"#, Ok("x a")),
        ("$TFTP/a", r#"{"name":"X-A","value":"1"}"#, INVALID),
        (&inline, r#"{"name":"X-A","value":"1"}"#, INVALID),
        (&inline, "", Ok("x a")),
        ("$HTTP/a", r#"{"name":"","value":"1"}"#, INVALID),
        ("$HTTP/a", r#"{"name":"X-A","value":""}"#, INVALID),
        ("$HTTP/a", r#"{"name":"X-A"}"#, INVALID),
        ("$HTTP/a", r#"{"name":"X A","value":"1"}"#, INVALID),
        (
            "$HTTP/a",
            r#"{"name":"X-A","value":"1\r\nX-B: 2"}"#,
            INVALID,
        ),
        (
            "$HTTP/a",
            r#"{"name":"X-A","value":" padded\t"}"#,
            Ok("x a"),
        ),
        (
            "$HTTP/a",
            r#"{"name":"X-A","value":"gr\u00fc\u00dfe"}"#,
            Ok("x a"),
        ),
    ] {
        let members = format!(r#""source":"{source}","httpHeaders":[{headers}]"#);
        world.section("3.1.0", &reference(&members), expected);
    }
    let unused = r#""config":{"replace":{"source":"$HTTP/a"},
        "merge":[{"source":"$HTTP/b","httpHeaders":[{"name":"X-A"}]}]}"#;
    world.section("3.3.0", unused, Ok("a"));
}

#[test]
fn a_proxy_is_an_http_or_https_url() {
    let world = World::new();
    for key in ["httpProxy", "httpsProxy"] {
        for (proxy, expected) in [
            ("http://proxy.test:3128", Ok("x")),
            ("https://proxy.test", Ok("x")),
            ("HTTP://proxy.test/", Ok("x")),
            ("", INVALID),
            ("proxy.test:3128", INVALID),
            ("socks5://proxy.test", INVALID),
        ] {
            world.section(
                "3.1.0",
                &format!(r#""proxy":{{"{key}":"{proxy}"}}"#),
                expected,
            );
        }
    }
}

#[test]
fn timeouts_are_whole_seconds_and_zero_is_none() {
    let world = World::new();
    let with = |timeouts: &str| format!(r#""timeouts":{{{timeouts}}},{}"#, merge(&["$HTTP/a"]));
    for timeouts in [
        r#""httpTotal":0,"httpResponseHeaders":0"#,
        r#""httpTotal":600,"httpResponseHeaders":600"#,
        r#""httpResponseHeaders":-1"#,
        r#""httpTotal":4294967296,"httpResponseHeaders":4294967296"#,
    ] {
        world.section("3.0.0", &with(timeouts), Ok("x a"));
    }
    let expired = world.compare(world.expand(&config("x", "3.0.0", &with(r#""httpTotal":-1"#))));
    assert_eq!(expired.agree(), Ok(false));
}
