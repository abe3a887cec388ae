//! How `merge` and `replace` combine documents, and how settings carry between them.

use kit::encode::sha512;
use kit::json;

use crate::section::reference;
use crate::world::{LEFT_TO_IGNITION, World, config, leaf, merge};

fn replace(source: &str) -> String {
    format!(r#""config":{{"replace":{{"source":"{source}"}}}}"#)
}

#[test]
fn children_merge_depth_first_and_in_order_whatever_their_specs() {
    let world = World::new();
    for version in ["3.0.0", "3.1.0", "3.2.0", "3.4.0-experimental"] {
        let middle = world.expand(&config("middle", version, &merge(&["$HTTP/b", "$TFTP/a"])));
        let middle = world.serve("middle", middle);
        world.section("3.0.0", &merge(&[&middle, "$HTTP/c"]), Ok("x middle b a c"));
    }
}

#[test]
fn replace_displaces_only_the_document_that_holds_it() {
    let world = World::new();
    let replaced = world.serve_config("replaced", &replace("$HTTP/b"));
    world.section(
        "3.3.0",
        &merge(&["$HTTP/a", &replaced, "$HTTP/c"]),
        Ok("x a b c"),
    );
    world.section("3.3.0", &replace(&replaced), Ok("b"));
    let parent = world.serve_config("parent", &merge(&["$HTTP/a"]));
    world.section("3.3.0", &replace(&parent), Ok("parent a"));
}

#[test]
fn one_document_may_be_reached_twice() {
    let world = World::new();
    let left = world.serve_config("left", &merge(&["$HTTP/a"]));
    let right = world.serve_config("right", &merge(&["$HTTP/a"]));
    world.section("3.3.0", &merge(&[&left, &right]), Ok("x left a right"));
    let twin = world.serve("twin", leaf("a"));
    world.section("3.3.0", &merge(&["$HTTP/a", &twin]), Ok("x a"));
}

#[test]
fn a_tree_keeps_its_shape_because_merging_is_not_associative() {
    let world = World::new();
    let document = |storage: kit::Value, sources: &[&str]| {
        let merge: Vec<_> = sources
            .iter()
            .map(|source| json!({"source": source}))
            .collect();
        json!({"ignition": {"version": "3.3.0", "config": {"merge": merge}}, "storage": storage})
            .to_string()
    };
    let private = json!({"files": [{"path": "/p", "mode": 0o600}]});
    let directory = json!({"directories": [{"path": "/p"}]});
    let plain = world.serve("plain", document(json!({"files": [{"path": "/p"}]}), &[]));
    let beside = world.serve("beside", document(directory.clone(), &[]));
    let above = world.serve("above", document(directory, &[&plain]));
    let modes = [&[&*beside, &plain][..], &[&above]].map(|sources| {
        let cache = world
            .accepts(document(private.clone(), sources), "p")
            .stock
            .cache;
        cache.unwrap()["storage"]["files"][0]["mode"].clone()
    });
    assert_eq!(modes, [json!(null), json!(0o600)]);
}

#[test]
fn the_pointers_content_stays_under_its_only_childs() {
    let world = World::new();
    let user = |shell: &str| json!({"users": [{"name": "core", "shell": shell}]});
    let child = json!({"ignition": {"version": "3.0.0"}, "passwd": user("/child")});
    let section = json!({
        "version": "3.3.0",
        "config": {"merge": [{"source": world.serve("child", child.to_string())}]},
    });
    let pointer = json!({"ignition": section, "passwd": user("/pointer")});
    let cache = world.accepts(pointer.to_string(), "").stock.cache.unwrap();
    assert_eq!(cache["passwd"]["users"][0]["shell"], "/child");
}

#[test]
fn a_bare_pointers_settings_reach_the_result_whatever_the_childs_spec() {
    let world = World::new();
    let settings =
        r#""timeouts":{"httpTotal":300},"proxy":{"httpProxy":"$PROXY","noProxy":["x"]},$TRUST"#;
    let pointer = format!(
        r#"{{"ignition":{{"version":"3.2.0",{settings},{}}}}}"#,
        merge(&["$HTTP/child"])
    );
    for (version, members) in [
        ("3.0.0", ""),
        (
            "3.3.0",
            r#""config":{"replace":{"verification":{}}},"proxy":{},"timeouts":{}"#,
        ),
        (
            "3.3.0",
            r#""config":{"merge":[{"source":"data:,","compression":"gzip"}],"merge":[]}"#,
        ),
        ("3.3.0", r#""timeouts":{"httpTotal":200}"#),
        ("3.3.0", r#""proxy":{"noProxy":["y"]}"#),
        (
            "3.3.0",
            r#""security":{"tls":{"certificateAuthorities":[{"source":"$HTTP/ca"}]}}"#,
        ),
    ] {
        world.serve("child", world.expand(&config("child", version, members)));
        world.accepts(world.expand(&pointer), "child");
    }
}

#[test]
fn a_hash_covers_a_document_as_served_though_its_references_are_rewritten() {
    let world = World::new();
    let middle = world.expand(&config("middle", "3.3.0", &merge(&["$HTTP/a"])));
    let (hash, url) = (sha512(&middle), world.serve("middle", middle));
    let members = format!(r#""source":"{url}","verification":{{"hash":"{hash}"}}"#);
    world.section("3.3.0", &reference(&members), Ok("x middle a"));
}

#[test]
fn a_fault_outside_the_ignition_section_is_still_fatal_after_the_hand_off() {
    let world = World::new();
    world.document(leaf("x").replace("/x", "relative"), LEFT_TO_IGNITION);
    let link = json!({"ignition": {"version": "3.3.0"}, "storage": {"links": [{"path": "/x", "target": "/y"}]}});
    let link = world.serve("link", link.to_string());
    let under_the_link = world.serve("under", leaf("x/file"));
    world.section("3.3.0", &merge(&[&link, &under_the_link]), LEFT_TO_IGNITION);
}

#[test]
fn a_proxy_carries_to_a_documents_children_and_later_siblings_only() {
    let world = World::new();
    let proxy = r#""proxy":{"httpProxy":"$PROXY"}"#;
    let middle = world.serve_config("middle", &merge(&["$HTTP/a", "$HTTP/b"]));
    world.section(
        "3.3.0",
        &format!("{proxy},{}", merge(&[&middle, "$HTTP/c"])),
        Ok("x middle a b c"),
    );

    let setter = world.serve_config("setter", r#""proxy":{"httpProxy":"$PROXY2"}"#);
    let siblings = merge(&["$HTTP/a", &setter, "$HTTP/b", "$HTTP/c"]);
    world.section("3.3.0", &siblings, Ok("x a setter b c"));
    world.section(
        "3.3.0",
        &format!("{proxy},{siblings}"),
        Ok("x a setter b c"),
    );

    let holder = world.serve_config("holder", &merge(&[&setter]));
    world.section(
        "3.3.0",
        &merge(&[&holder, "$HTTP/a", "$HTTP/b"]),
        Ok("x holder setter a b"),
    );
    world.section(
        "3.3.0",
        &format!("{proxy},{}", replace(&middle)),
        Ok("middle a b"),
    );
}

#[test]
fn no_proxy_lists_are_merged() {
    let world = World::new();
    let exempt = world.serve_config("exempt", r#""proxy":{"noProxy":["example.test"]}"#);
    let other = world.serve_config("other", r#""proxy":{"noProxy":["other.test"]}"#);
    let children = merge(&[&exempt, &other, "$HTTP/a"]);
    let section = format!(r#""proxy":{{"httpProxy":"$PROXY"}},{children}"#);
    world.section("3.3.0", &section, Ok("x exempt other a"));
}
