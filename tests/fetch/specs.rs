//! The specs that Debian's Ignition lacks, so that it cannot be the judge: 2.x, and 3.4 onwards.

use kit::encode::{data_url, decode_data_url, sha256, sha512};
use kit::pki::Authority;
use kit::{Run, Sandbox, Value, json};

use crate::configs::{config, leaf, trusting};

const SPEC_2: [&str; 5] = ["2.0.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"];

fn section(version: &str, references: &[Value]) -> Value {
    let list = if version.starts_with("2.") {
        "append"
    } else {
        "merge"
    };
    json!({"version": version, "config": {list: references}})
}

fn fetch(sandbox: &Sandbox, section: Value) -> Run {
    sandbox.fetch_pointer(config("x", section)).once().run()
}

/// The tree in `out`, as `/x(/a /b)`. Every reference must be inline.
fn shape(document: &[u8]) -> String {
    // Of repeated keys serde_json keeps the last, which is where references are rewritten.
    let document: Value = serde_json::from_slice(document).unwrap();
    let config = &document["ignition"]["config"];
    let references = ["append", "merge"]
        .iter()
        .filter_map(|list| config[list].as_array())
        .flatten();
    let children: Vec<_> = references
        .map(|reference| shape(&decode_data_url(reference["source"].as_str().unwrap())))
        .collect();
    let name = document["storage"]["files"][0]["path"]
        .as_str()
        .unwrap_or("-");
    if children.is_empty() {
        name.to_owned()
    } else {
        format!("{name}({})", children.join(" "))
    }
}

#[test]
fn a_tree_of_mixed_specs_keeps_its_shape() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let serve = |name: &str, text| json!({"source": server.file(&format!("/{name}"), text)});
    for line in [&SPEC_2[..], &["3.4.0", "3.5.0", "3.6.0", "3.0.0"]] {
        for (index, root) in line.iter().enumerate() {
            let other = |step| line[(index + step) % line.len()];
            let (a, b) = (
                serve("a", leaf("a", other(1))),
                serve("b", leaf("b", other(2))),
            );
            let middle = serve("middle", config("middle", section(other(3), &[a])));
            fetch(&sandbox, section(root, &[middle, b])).success();
            assert_eq!(shape(&sandbox.out().unwrap()), "/x(/middle(/a) /b)");
        }
    }
}

#[test]
fn replace_leaves_the_replacement_alone_in_every_spec() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    for version in SPEC_2.into_iter().chain(["3.4.0", "3.5.0", "3.6.0"]) {
        let mut section = section(version, &[json!({"source": server.url("/missing")})]);
        section["config"]["replace"] = json!({"source": server.file("/a", leaf("a", version))});
        fetch(&sandbox, section).success();
        assert_eq!(sandbox.out().unwrap(), leaf("a", version).as_bytes());
    }
}

#[test]
fn the_two_lines_do_not_mix() {
    let sandbox = Sandbox::new();
    for (parent, child) in [("2.4.0", "3.0.0"), ("3.6.0", "2.4.0")] {
        let run = fetch(
            &sandbox,
            section(parent, &[json!({"source": data_url(leaf("a", child))})]),
        );
        run.fails_with("SPEC_UNSUPPORTED", json!({}));
    }
    let nowhere = json!([{"source": "http://127.0.0.1:1/"}]);
    fetch(
        &sandbox,
        json!({"version": "2.4.0", "config": {"merge": nowhere}}),
    )
    .success();
}

#[test]
fn the_spec_setting_is_the_newest_accepted_and_may_be_newer_than_this_build() {
    let sandbox = Sandbox::new();
    for (setting, version, accepted) in [
        (None, "3.6.0", true),
        (None, "3.7.0", false),
        (None, "3.7.0-experimental", false),
        (None, "2.5.0-experimental", false),
        (Some("3.7.0-experimental"), "3.7.0-experimental", true),
        (Some("3.7.0-experimental"), "3.4.0-experimental", false),
        (Some("3.9.0"), "3.8.0", true),
        (Some("3.9.0"), "4.0.0", false),
        (Some("2.2.0"), "2.3.0", false),
        (Some("2.5.0-experimental"), "2.5.0-experimental", true),
        (Some("3.6.0"), "2.2.0", false),
    ] {
        let child = json!({"source": data_url(leaf("a", version))});
        let arguments: Vec<_> = setting.iter().flat_map(|spec| ["--spec", spec]).collect();
        let run = sandbox
            .fetch_pointer(config("x", section(version, &[child])))
            .args(&arguments)
            .run();
        let expected: &[_] = if accepted { &[] } else { &["SPEC_UNSUPPORTED"] };
        assert_eq!(run.codes(), expected, "{version} under {setting:?}");
    }
}

#[test]
fn each_spec_has_its_own_schemes_and_hashes() {
    let sandbox = Sandbox::new();
    let _tftpd = sandbox.tftpd("192.0.2.10:69");
    let child = leaf("a", "2.0.0");
    sandbox.write("tftp/a", &child);
    let from = |source: &str| json!({"source": source});
    let hashed = |hash| json!({"source": data_url(&child), "verification": {"hash": hash}});
    for (version, reference, code) in [
        ("2.0.0", from("tftp://192.0.2.10/a"), "CONFIG_INVALID"),
        ("2.1.0", from("tftp://192.0.2.10/a"), ""),
        ("2.0.0", from("s3://bucket/key"), "CONFIG_INVALID"),
        ("2.1.0", from("s3://bucket/key"), "SCHEME_UNSUPPORTED"),
        ("2.0.0", from("oem:///a"), "SCHEME_UNSUPPORTED"),
        ("2.4.0", from("gs://bucket/key"), "CONFIG_INVALID"),
        ("3.3.0", from("arn:aws:s3:::bucket/key"), "CONFIG_INVALID"),
        (
            "3.4.0",
            from("arn:aws:s3:::bucket/key"),
            "SCHEME_UNSUPPORTED",
        ),
        ("2.0.0", hashed(sha512(&child)), ""),
        ("2.4.0", hashed(sha512("other")), "HASH_MISMATCH"),
        ("2.4.0", hashed(sha256(&child)), "CONFIG_INVALID"),
    ] {
        let run = fetch(&sandbox, section(version, std::slice::from_ref(&reference)));
        assert_eq!(run.last().code(), code, "{version}: {reference}");
    }
}

#[test]
fn spec_2_has_authorities_from_2_2() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let (server, plain) = (
        sandbox.https(&authority.server(&["127.0.0.1"])),
        sandbox.http(),
    );
    let child = json!({"source": server.file("/a", leaf("a", "2.0.0"))});
    let trusting_in = |version| {
        let mut section = section(version, std::slice::from_ref(&child));
        section["security"] = trusting(&plain.file("/ca", authority.pem()))["security"].take();
        fetch(&sandbox, section)
    };
    assert_eq!(
        trusting_in("2.1.0").codes(),
        ["SPEC_FIELD_IGNORED", "CERT_UNKNOWN_CA"]
    );
    trusting_in("2.2.0").success();
    let out: Value = serde_json::from_slice(&sandbox.out().unwrap()).unwrap();
    let inlined = &out["ignition"]["security"]["tls"]["certificateAuthorities"][0]["source"];
    assert_eq!(
        decode_data_url(inlined.as_str().unwrap()),
        authority.pem().as_bytes()
    );
}

#[test]
fn spec_2_has_headers_and_proxies_from_2_4_and_never_compression() {
    let sandbox = Sandbox::new();
    let _proxy = sandbox.tinyproxy("192.0.2.30:3128", "");
    let server = sandbox.server("192.0.2.10:80", None);
    let child = json!({
        "source": server.file("/a", leaf("a", "2.0.0")),
        "httpHeaders": [{"name": "X-A", "value": "1"}],
        "compression": "gzip",
    });
    for (version, header, route) in [
        ("2.3.0", None, "192.0.2.10"),
        ("2.4.0", Some("1"), "192.0.2.30"),
    ] {
        let mut section = section(version, std::slice::from_ref(&child));
        section["proxy"] = json!({"httpProxy": "http://192.0.2.30:3128"});
        assert_eq!(
            fetch(&sandbox, section).success().codes(),
            ["SPEC_FIELD_IGNORED"]
        );
        let request = server.requests().pop().unwrap();
        assert_eq!(
            (request.header("X-A"), &*request.peer.ip().to_string()),
            (header, route)
        );
    }
}

#[test]
fn spec_2_may_append_one_source_twice() {
    let sandbox = Sandbox::new();
    let child = json!({"source": data_url(leaf("a", "2.2.0"))});
    fetch(&sandbox, section("2.2.0", &[child.clone(), child])).success();
    assert_eq!(shape(&sandbox.out().unwrap()), "/x(/a /a)");
}
