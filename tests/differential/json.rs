//! The habits of Go's JSON decoder.

use crate::section::reference;
use crate::world::{INVALID, World, leaf};

const SYNTAX: Result<&str, &str> = Err("BODY_JSON_SYNTAX");

/// A leaf with one more top-level member, which Ignition does not know.
fn with_extra(value: &[u8]) -> Vec<u8> {
    [b"{\"extra\":", value, b",", &leaf("x").as_bytes()[1..]].concat()
}

#[test]
fn keys_come_in_any_order_and_with_any_whitespace() {
    let world = World::new();
    let late = r#"{"storage":{"files":[{"path":"/x"}]},"ignition":{"config":{"merge":[
        {"compression":"gzip","source":"$HTTP/a.gz"}]},"version":"3.1.0"}}"#;
    world.document(world.expand(late), Ok("x a"));
    let spaced = leaf("x").replace(':', " \t:\r\n").replace('}', "\r\n}");
    world.document(format!("\r\n {spaced}\r\n\r\n\t"), Ok("x"));
}

#[test]
fn keys_are_unescaped_and_then_folded() {
    let world = World::new();
    for (key, expected) in [
        ("SOURCE", Ok("x a")),
        (r"\u0073ourc\u0045", Ok("x a")),
        ("\u{17f}ource", Ok("x a")),
        (r"\u017Fource", Ok("x a")),
        ("source ", INVALID),
        (r"source\u0000", INVALID),
    ] {
        world.section(
            "3.3.0",
            &reference(&format!(r#""{key}":"$HTTP/a""#)),
            expected,
        );
    }
    world.section(
        "3.3.0",
        r#""conf\u0130g":{"merge":[{"source":"$HTTP/a"}]}"#,
        Ok("x"),
    );
    let shouted = r#"{"IGNITION":{"Version":"3.3.0","CONFIG":{"Merge":[{"source":"$HTTP/a"}]}}}"#;
    world.document(world.expand(shouted), Ok("a"));
}

#[test]
fn unknown_keys_need_only_good_syntax() {
    let world = World::new();
    world.section(
        "3.3.0",
        r#""extra":[1e999,{"config":{"merge":5}}],"":null"#,
        Ok("x"),
    );
    world.document(with_extra(br#"{"ignition":{"version":"9.9.9"}}"#), Ok("x"));
}

#[test]
fn the_last_scalar_wins_but_each_must_have_its_type() {
    let world = World::new();
    world.section("9.9.9", r#""version":"3.3.0""#, Ok("x"));
    world.section("3.3.0", r#""version":"9.9.9""#, Err("SPEC_UNSUPPORTED"));
    world.section(
        "3.3.0",
        &reference(r#""source":"bad","source":"$HTTP/b""#),
        Ok("x b"),
    );
    world.section(
        "3.3.0",
        &reference(r#""source":5,"source":"$HTTP/b""#),
        INVALID,
    );
    world.section("3.3.0", r#""version":3.3,"version":"3.3.0""#, INVALID);
}

#[test]
fn each_field_has_one_type() {
    let world = World::new();
    for members in [
        r#""config":[]"#,
        r#""config":{"merge":{}}"#,
        r#""config":{"merge":["$HTTP/a"]}"#,
        r#""config":{"replace":[]}"#,
        r#""config":{"replace":{"verification":""}}"#,
        r#""security":{"tls":true}"#,
        r#""proxy":{"noProxy":"a"}"#,
        r#""proxy":{"noProxy":[1]}"#,
        r#""timeouts":5"#,
    ] {
        world.section("3.3.0", members, INVALID);
    }
    for document in ["[]", "5", r#""text""#, "true", r#"{"ignition":"3.3.0"}"#] {
        assert_eq!(world.compare(document).agree(), Ok(false), "{document}");
    }
}

#[test]
fn repeated_objects_are_combined() {
    let world = World::new();
    let halves = r#""config":{"merge":[{"source":"$HTTPS/a"}]},"config":{},$TRUST,"security":{}"#;
    world.section("3.3.0", halves, Ok("x a"));
    let twice = r#"{"ignition":{"config":{"merge":[{"source":"$HTTP/a"}]}},"ignition":{"version":"3.3.0"}}"#;
    world.document(world.expand(twice), Ok("a"));
    let replace =
        r#""config":{"replace":{"compression":"gzip"},"replace":{"source":"$HTTP/a.gz"}}"#;
    world.section("3.3.0", replace, Ok("a"));
}

#[test]
fn a_repeated_array_is_decoded_on_top_of_the_last() {
    let world = World::new();
    let zipped = r#"[{"source":"$HTTP/b","compression":"gzip"}]"#;
    let two = r#"[{"source":"$HTTP/a"},{"source":"$HTTP/b"}]"#;
    let header = r#"[{"source":"$HTTP/a","httpHeaders":[{"name":"X-A","value":"1"}]}]"#;
    for (arrays, expected) in [
        (&[zipped, r#"[{"source":"$HTTP/a.gz"}]"#][..], Ok("x a")),
        (&[zipped, "null", r#"[{"source":"$HTTP/a"}]"#], Ok("x a")),
        (&[zipped, "[]", r#"[{"source":"$HTTP/a"}]"#], Ok("x a")),
        (&[two, r#"[{"source":"$HTTP/c"}]"#], Ok("x c")),
        (&[two, "[{}]", "[{},{}]"], Ok("x a b")),
        (&[two, "[null,null]"], Ok("x a b")),
        (&[two, "[]", "[{},{}]"], INVALID),
        (&[two, "null"], Ok("x")),
        (&[header, r#"[{"source":"$HTTP/b"}]"#], Ok("x b")),
        (&[header, r#"[{"httpHeaders":[{"value":"2"}]}]"#], Ok("x a")),
    ] {
        let members: Vec<_> = arrays
            .iter()
            .map(|array| format!(r#""merge":{array}"#))
            .collect();
        world.section(
            "3.3.0",
            &format!(r#""config":{{{}}}"#, members.join(",")),
            expected,
        );
    }
}

#[test]
fn null_unsets_what_is_optional_and_leaves_the_rest() {
    let world = World::new();
    for members in [
        r#""source":"$HTTP/b","compression":"gzip","compression":null"#,
        r#""source":"$HTTP/b","verification":{"hash":"$SHA512","hash":null}"#,
        r#""source":"$HTTP/b","httpHeaders":[{"name":"X-A","value":"1"}],"httpHeaders":null"#,
        r#""source":"$HTTP/b","httpHeaders":[{"name":"X-A","name":null,"value":"1"}]"#,
    ] {
        world.section("3.3.0", &reference(members), Ok("x b"));
    }
    let kept = r#""source":"$HTTP/b","verification":{"hash":"$SHA512"},"verification":null"#;
    world.section("3.3.0", &reference(kept), Err("HASH_MISMATCH"));
    world.section("3.3.0", r#""version":null"#, Ok("x"));
    world.section(
        "3.3.0",
        r#""config":{"replace":{"source":"$HTTP/a"}},"config":null"#,
        Ok("a"),
    );
    world.section(
        "3.3.0",
        r#""config":{"replace":{"source":"$HTTP/a","source":null}}"#,
        Ok("x"),
    );
    world.section("3.3.0", r#""config":{"merge":[null]}"#, INVALID);
    world.section(
        "3.3.0",
        r#""proxy":{"httpProxy":"","httpProxy":null,"noProxy":[null]}"#,
        Ok("x"),
    );
    let authority =
        r#""security":{"tls":{"certificateAuthorities":[{"source":"$CA","source":null}]}}"#;
    world.section("3.0.0", authority, Ok("x"));
    world.section("3.1.0", authority, INVALID);
}

#[test]
fn an_integer_is_written_as_one_and_fits_64_bits() {
    let world = World::new();
    for (number, expected) in [
        ("-0", Ok("x")),
        ("9223372036854775807", Ok("x")),
        ("-9223372036854775808", Ok("x")),
        ("9223372036854775808", INVALID),
        ("1.0", INVALID),
        ("1e1", INVALID),
        (r#""1""#, INVALID),
    ] {
        world.section(
            "3.3.0",
            &format!(r#""timeouts":{{"httpTotal":{number}}}"#),
            expected,
        );
    }
}

#[test]
fn broken_text_in_a_string_becomes_replacement_characters() {
    let world = World::new();
    let template = world.expand(&crate::world::config(
        "x",
        "3.3.0",
        &reference(r#""source":"$HTTP/a","httpHeaders":[{"name":"X-A","value":"<TEXT>"}]"#),
    ));
    let (before, after) = template.split_once("TEXT").unwrap();
    for text in [
        &b"\xe2\x82"[..],
        b"\xff\xc0\x80",
        b"\xed\xa0\x80",
        b"\xf0\x9f\x98\x80",
        br"\ud83d\ude00",
        br"\ud83d",
        br"\ud83d\u0041",
        br"\ude00\ud83d\ud83d\ude00",
    ] {
        world.document(
            [before.as_bytes(), text, after.as_bytes()].concat(),
            Ok("x a"),
        );
    }
    world.document(with_extra(br#""\u0000\b\f\/""#), Ok("x"));
}

#[test]
fn the_whole_document_must_be_strict_json() {
    let world = World::new();
    for value in [
        "\"a\tb\"",
        "\"a\nb\"",
        r#""\x41""#,
        r#""\u12""#,
        "'a'",
        "[1,]",
        r#"{"a":1,}"#,
        "{a:1}",
        "01",
        "1.",
        ".5",
        "+1",
        "-",
        "1e",
        "NaN",
        "True",
        "nul",
        "/**/1",
        "\x0c1",
        "[1 2]",
        "[}",
    ] {
        world.document(with_extra(value.as_bytes()), SYNTAX);
    }
    let whole = leaf("x");
    for document in [
        &format!("{whole}x"),
        &format!("{whole}{{}}"),
        &whole[..whole.len() - 1],
    ] {
        world.document(document, SYNTAX);
    }
}

#[test]
fn nesting_is_accepted_to_the_limit() {
    let nested = "[".repeat(999) + &"]".repeat(999);
    World::new().document(with_extra(nested.as_bytes()), Ok("x"));
}
