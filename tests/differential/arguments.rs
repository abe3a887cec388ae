//! `ignition.config.url` among kernel arguments, which Ignition splits in its own way.

use crate::world::{World, files, leaf};

#[test]
fn the_config_url_is_found_where_ignition_finds_it() {
    let world = World::new();
    for (cmdline, expected) in [
        ("ro  $URL/a quiet", "a"),
        ("$URL/a $URL/b", "b"),
        ("$URL/a ignition.config.url", "a"),
        ("$URL/a ignition.config.url=", "x"),
        (r#"note="never closed $URL/a"#, "a"),
        (r#"note="one $URL/a two""#, "a"),
        (r#"$URL/a?" $URL/b"#, "b"),
        (r#""$URL/a""#, "x"),
    ] {
        let cmdline = world.expand(&cmdline.replace("$URL", "ignition.config.url=$HTTP"));
        world.sandbox.set_cmdline(&cmdline);
        let stock = world.sandbox.ignition(leaf("x"));
        assert_eq!(files(&stock), expected, "{cmdline}");
        world.http.take_requests();
        let ours = world.sandbox.drop_in(leaf("x"));
        assert_eq!(files(&ours), expected, "{cmdline}\n{}", ours.output);
        let is_ours =
            |request: &kit::Request| request.header("User-Agent").unwrap().contains("ignfetch/");
        assert!(world.http.requests().iter().all(is_ours), "{cmdline}");
    }
}
