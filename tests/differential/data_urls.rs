//! The grammar of `data:` URLs.

use kit::encode::{base64, data_url, gzip, percent};

use crate::section::reference;
use crate::world::{INVALID, World, config, leaf, merge};

#[test]
fn the_part_before_the_comma_follows_ignitions_grammar() {
    let world = World::new();
    let payload = base64(leaf("a"));
    for accepted in [
        "data:;base64",
        "data:text/plain;charset=utf-8;base64",
        "data:application/vnd.coreos.ignition+json;base64",
        "data:textual/;base64",
        "data:x-a/b;base64",
        "data:X-a/b;base64",
        "data:;a=%41;b=c;base64",
        r#"data:;a="b,\"c;";base64"#,
    ] {
        world.section(
            "3.3.0",
            &merge(&[&format!("{accepted},{payload}")]),
            Ok("x a"),
        );
    }
    for refused in [
        "DATA:;base64",
        "data:font/x;base64",
        "data:Text/plain;base64",
        "data:text;base64",
        "data:;BASE64",
        "data:;base64;a=b",
        "data:;a;base64",
        "data:;a=%zz;base64",
        "data:;a=b c;base64",
        r#"data:;a="\q";base64"#,
        "data:base64",
    ] {
        world.section("3.3.0", &merge(&[&format!("{refused},{payload}")]), INVALID);
    }
    world.section("3.3.0", &merge(&["data:"]), INVALID);
}

#[test]
fn base64_is_standard_and_padded() {
    let world = World::new();
    let mut document = leaf("a");
    while !document.len().is_multiple_of(3) {
        document.push(' ');
    }
    let whole = data_url(document);
    for (last_space, expected) in [
        ("IA==", Ok("x a")),
        ("IB==", Ok("x a")),
        ("ICA=", Ok("x a")),
        ("IA", INVALID),
        ("IA=", INVALID),
        ("IA%3D%3D", INVALID),
        ("IA==IA==", INVALID),
        ("\nIA==", INVALID),
        (" IA==", INVALID),
        ("-_A=", INVALID),
    ] {
        world.section(
            "3.3.0",
            &merge(&[&format!("{whole}{last_space}")]),
            expected,
        );
    }
}

#[test]
fn a_plain_payload_escapes_all_but_url_characters() {
    let world = World::new();
    let template = format!("data:,{}", percent(leaf("aNAME")));
    let naming = |name: &str| merge(&[&template.replace("NAME", name)]);
    world.section(
        "3.3.0",
        &naming("+?&=;,:@$!*'()~_-"),
        Ok("x a+?&=;,:@$!*'()~_-"),
    );
    world.section("3.3.0", &naming("%c3%A9"), Ok("x aé"));
    for name in [
        " ", "`", "|", "<", ">", "#", "{", "}", "\\", "^", "[", "]", "é", "%zz", "%",
    ] {
        world.section("3.3.0", &naming(name), INVALID);
    }
    world.section("3.3.0", &merge(&[&format!("data:,{}", leaf("a"))]), INVALID);
}

#[test]
fn an_inline_config_is_unzipped_and_verified_like_any_other() {
    let world = World::new();
    let zipped = data_url(gzip(leaf("a")));
    let members = |url: &str, compression: &str| {
        let hash = r#""verification":{"hash":"$SHA256"}"#;
        reference(&format!(
            r#""source":"{url}","compression":"{compression}",{hash}"#
        ))
    };
    world.section("3.3.0", &members(&zipped, "gzip"), Ok("x a"));
    world.section(
        "3.3.0",
        &members(&data_url(leaf("b")), ""),
        Err("HASH_MISMATCH"),
    );
}

#[test]
fn an_inline_config_may_be_far_longer_than_any_buffer_and_refer_to_the_network() {
    let world = World::new();
    let padding = format!(
        r#""padding":"{}",{}"#,
        "x".repeat(600_000),
        merge(&["$HTTP/a"])
    );
    let inner = world.expand(&config("inner", "3.3.0", &padding));
    world.section("3.3.0", &merge(&[&data_url(inner)]), Ok("x inner a"));
}
