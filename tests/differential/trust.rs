//! Certificate authorities: their format, their scope and what they vouch for.

use kit::Tls;
use kit::encode::{data_url, gzip, sha512};
use kit::pki::{Authority, DAY, Template, YEAR};

use crate::world::{ADDRESS, HOST, INVALID, World, config, merge, trusting};

const UNKNOWN: Result<&str, &str> = Err("CERT_UNKNOWN_CA");

fn over_tls_trusting(members: &str) -> String {
    let authorities = format!(r#""certificateAuthorities":[{{{members}}}]"#);
    format!(
        r#""security":{{"tls":{{{authorities}}}}},{}"#,
        merge(&["$HTTPS/a"])
    )
}

#[test]
fn an_authority_is_fetched_and_verified_like_a_config() {
    let world = World::new();
    let pem = world.authority.pem();
    world.serve("ca.gz", gzip(pem));
    let hashed = |hash: &str| format!(r#""verification":{{"hash":"{hash}"}}"#);
    let upper_case = sha512(pem).to_uppercase().replace("SHA", "sha");
    for members in [
        r#""source":"$CA""#.to_owned(),
        r#""source":"$TFTP/ca""#.to_owned(),
        r#""source":"$HTTP/ca","httpHeaders":[{"name":"X-A","value":"1"}]"#.to_owned(),
        format!(r#""source":"$HTTP/ca",{}"#, hashed(&upper_case)),
        format!(
            r#""source":"$HTTP/ca.gz","compression":"gzip",{}"#,
            hashed(&sha512(pem))
        ),
        format!(r#""source":"{}","compression":"gzip""#, data_url(gzip(pem))),
    ] {
        world.section("3.3.0", &over_tls_trusting(&members), Ok("x a"));
    }
    for source in ["$CA", "$HTTP/ca"] {
        let members = format!(r#""source":"{source}",{}"#, hashed("$SHA512"));
        world.section("3.3.0", &over_tls_trusting(&members), Err("HASH_MISMATCH"));
    }
}

#[test]
fn an_authority_is_fetched_even_if_nothing_needs_it() {
    let world = World::new();
    world.section("3.0.0", &trusting(&["$HTTP/ca"]), Ok("x"));
    world.section(
        "3.0.0",
        &trusting(&["$HTTP/missing"]),
        Err("HTTP_NOT_FOUND"),
    );
}

#[test]
fn an_authority_is_fetched_under_the_previous_trust() {
    let world = World::new();
    world.section("3.3.0", &trusting(&["$CA", "$HTTPS/ca"]), UNKNOWN);
    let child = world.serve_config("child", &trusting(&["$HTTPS/ca"]));
    world.section(
        "3.3.0",
        &format!("$TRUST,{}", merge(&[&child])),
        Ok("x child"),
    );
}

#[test]
fn a_bundle_holds_certificates_with_any_text_before_them() {
    let world = World::new();
    let (ours, other) = (world.authority.pem(), Authority::new("other"));
    let key = other.identity().key_pem;
    let damaged = other.pem().replacen("MII", "MI", 1);
    for (bundle, expected) in [
        (format!("{}{ours}", other.pem()), Ok("x a")),
        (format!("# ours\n{ours}\ntext\n{}", other.pem()), Ok("x a")),
        (ours.trim_end().to_owned(), Ok("x a")),
        (ours.replace('\n', "\r\n"), Ok("x a")),
        (format!("{damaged}{ours}"), Ok("x a")),
        (format!("{}\n{ours}", &damaged[..100]), Ok("x a")),
        (ours.replacen("-\n", "-\nComment: ours\n\n", 1), Ok("x a")),
        (ours.replacen("-\n", "-\nA: 1\nB:\n", 1), Ok("x a")),
        (
            format!("{}{}", ours.replace("MII", "M!I"), other.pem()),
            UNKNOWN,
        ),
        (format!("{ours}{damaged}"), INVALID),
        (String::new(), UNKNOWN),
        (format!("{ours}{key}"), INVALID),
        (ours.replace("MII", "AAA"), INVALID),
        ("no certificate".to_owned(), INVALID),
    ] {
        for source in [data_url(&bundle), world.serve("bundle", &bundle)] {
            world.section(
                "3.3.0",
                &over_tls_trusting(&format!(r#""source":"{source}""#)),
                expected,
            );
        }
    }
    world.section("3.3.0", &trusting(&[&world.serve("empty", "")]), Ok("x"));
}

#[test]
fn trust_lasts_until_another_list_takes_its_place() {
    let world = World::new();
    let other = trusting(&[&Authority::new("other").data_url()]);
    let plain = world.serve_config("plain", &merge(&["$HTTPS/a", "$HTTPS/b"]));
    world.section(
        "3.3.0",
        &format!("$TRUST,{}", merge(&[&plain])),
        Ok("x plain a b"),
    );
    let replace = format!(r#"$TRUST,"config":{{"replace":{{"source":"{plain}"}}}}"#);
    world.section("3.3.0", &replace, Ok("plain a b"));

    let first = world.serve_config("first", &format!("{other},{}", merge(&["$HTTPS/a"])));
    world.section(
        "3.3.0",
        &format!("$TRUST,{}", merge(&[&first])),
        Ok("x first a"),
    );
    let second = format!("{other},{}", merge(&["$HTTP/a", "$HTTPS/b"]));
    let second = world.serve_config("second", &second);
    world.section("3.3.0", &format!("$TRUST,{}", merge(&[&second])), UNKNOWN);

    let sibling = world.serve_config("sibling", "$TRUST");
    world.section("3.3.0", &merge(&[&sibling, "$HTTPS/a"]), Ok("x sibling a"));
    world.section("3.3.0", &merge(&["$HTTPS/a", &sibling]), UNKNOWN);
}

#[test]
fn authorities_are_merged_by_their_source() {
    let world = World::new();
    let twin = world.serve("twin", world.authority.pem());
    for (parent, child) in [
        ("$HTTP/ca", "$HTTP/ca"),
        ("$HTTP/ca", &twin),
        ("$CA", "$HTTP/ca"),
        ("$CA", "$CA"),
    ] {
        let child = world.serve_config("child", &trusting(&[child]));
        let section = format!("{},{}", trusting(&[parent]), merge(&[&child]));
        world.section("3.3.0", &section, Ok("x child"));
    }
}

#[test]
fn system_roots_are_trusted_beside_the_configs() {
    let world = World::new();
    world
        .sandbox
        .install("/etc/ssl/certs/ca-certificates.crt", world.authority.pem());
    let other = trusting(&[&Authority::new("other").data_url()]);
    world.section("3.3.0", &merge(&["$HTTPS/a"]), Ok("x a"));
    world.section(
        "3.3.0",
        &format!("{other},{}", merge(&["$HTTPS/a"])),
        Ok("x a"),
    );
}

#[test]
fn a_system_root_may_be_a_file_of_its_own() {
    let world = World::new();
    world
        .sandbox
        .install("/etc/pki/tls/certs/site.crt", world.authority.pem());
    world.section("3.3.0", &merge(&["$HTTPS/a"]), Ok("x a"));
}

#[test]
fn a_server_certificate_is_judged_as_go_judges_it() {
    let world = World::new();
    let root = &world.authority;
    let middle = root.intermediate(Template::authority("middle"));
    let lapsed_root = Template::authority("lapsed")
        .valid(-YEAR, -DAY)
        .self_signed();
    let own_ca = Template::server(&[HOST]).able_to_sign().self_signed();
    let own_leaf = Template::server(&[HOST]).self_signed();
    let not_a_ca = root.intermediate(Template::server(&["other.test"]));
    let mut for_clients = Template::server(&[HOST]);
    for_clients.params.extended_key_usages =
        vec![kit::pki::rcgen::ExtendedKeyUsagePurpose::ClientAuth];
    world.sandbox.add_host("web.lan web_1.lan", ADDRESS);
    let mismatch = Err("CERT_NAME_MISMATCH");
    for (trusted, identity, host, expected) in [
        (root, middle.server(&[HOST]), HOST, Ok("x a")),
        (&middle, middle.server(&[HOST]), HOST, Ok("x a")),
        (root, root.server(&["*.example.test"]), HOST, Ok("x a")),
        (root, root.server(&["WWW.Example.TEST"]), HOST, Ok("x a")),
        (root, root.server(&[ADDRESS]), ADDRESS, Ok("x a")),
        (
            root,
            root.issue(Template::installer_server(&[ADDRESS, "2001:db8::1", HOST])),
            HOST,
            Ok("x a"),
        ),
        (root, root.server(&["*.lan"]), "web.lan", Ok("x a")),
        (root, root.server(&["web_1.lan"]), "web_1.lan", Ok("x a")),
        (root, root.server(&[HOST]), "www.example.test.", Ok("x a")),
        (root, root.server(&["*.0.2.10"]), ADDRESS, mismatch),
        (&own_ca, own_ca.identity(), HOST, Ok("x a")),
        (&own_leaf, own_leaf.identity(), HOST, Ok("x a")),
        (&own_ca, own_ca.identity(), ADDRESS, mismatch),
        (root, root.server(&[HOST]), ADDRESS, mismatch),
        (root, root.server(&["*.test"]), HOST, mismatch),
        (root, root.server(&[]), HOST, mismatch),
        (
            root,
            root.issue(Template::server(&[HOST]).valid(-YEAR, -DAY)),
            HOST,
            Err("CERT_EXPIRED"),
        ),
        (
            &lapsed_root,
            lapsed_root.server(&[HOST]),
            HOST,
            Err("CERT_EXPIRED"),
        ),
        (root, root.issue(for_clients), HOST, Err("CERT_INVALID")),
        (root, not_a_ca.server(&[HOST]), HOST, Err("CERT_INVALID")),
        (
            &not_a_ca,
            not_a_ca.server(&[HOST]),
            HOST,
            Err("CERT_INVALID"),
        ),
    ] {
        world.https.set_tls(Some(Tls::new(&identity).unwrap()));
        let source = format!("https://{host}/a");
        let members = format!("{},{}", trusting(&[&trusted.data_url()]), merge(&[&source]));
        let pointer = config("x", "3.3.0", &members);
        match expected {
            Ok(files) => drop(world.accepts(pointer, files)),
            Err(code) => world.refuses(pointer, code),
        }
    }
}

#[test]
fn a_damaged_block_is_pointed_out_if_the_issuer_is_then_unknown() {
    let world = World::new();
    let damaged = world.authority.pem().replace("MII", "M!I");
    let bundle = data_url(damaged + Authority::new("other").pem());
    let fetch = world.sandbox.fetch(&world.expand("$HTTPS/a"));
    let evidence = kit::json!({"damaged_blocks": 1, "trusted": ["CN=other"]});
    let run = fetch.args(&["--ca", &bundle]).once().run();
    run.fails_with("CERT_UNKNOWN_CA", evidence);
}
