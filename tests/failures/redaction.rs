//! What is left of a URL, and of a line of another program's log.

use ignfetch::redact::{redacted, without_secrets};
use ignfetch::url::{Url, redacted_path};

const JWT: &str = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJub2RlIn0.c2lnbmF0dXJlLW9mLW5vYm9keQ";
const DIGEST: &str = "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08";

fn shown(url: &str) -> String {
    Url::parse(url).unwrap().redacted().to_string()
}

fn filled(text: &str) -> String {
    text.replace("JWT", JWT).replace("DIGEST", DIGEST)
}

/// Each line is an input, or an input, ` => ` and what is left of it.
fn assert_lines(table: &str, show: fn(&str) -> String) {
    let mut wrong = Vec::new();
    for row in table.trim().lines().map(|row| filled(row.trim())) {
        let (input, expected) = row.split_once(" => ").unwrap_or((&row, &row));
        if show(input) != expected {
            wrong.push(format!(
                "{input}\n  gave {}\n  not  {expected}",
                show(input)
            ));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// A line may pass through the redaction twice, as when `decode` reads a report's error.
fn assert_log_lines(table: &str) {
    assert_lines(table, |line| without_secrets(line, false));
    assert_lines(table, |line| {
        without_secrets(&without_secrets(line, false), false)
    });
}

#[test]
fn a_url_shows_no_credentials_query_or_fragment() {
    let table = "
        https://me:secret@host:1/path?secret#secret => https://host:1/path
        https:me:secret@host => https://
        data:,secret => data://
        https://me:/secret@host/path => https://...@host/path
        https://me:123/secret@host/JWT => https://...@host/[hidden]
        https://me:p@ss/word@host/ => https://...@host/
        https://sec?ret@host/ => https://...
        https://me:12#34@host/ => https://...
        https://host/path?mail=a@b => https://host/path";
    assert_lines(table, shown);
}

#[test]
fn a_token_in_a_path_is_hidden() {
    let table = "
        /byapikey/JWT/node.ign => /byapikey/[hidden]/node.ign
        /bytoken/opensesame/node.ign => /bytoken/[hidden]/node.ign
        /JWT => /[hidden]
        /JWT.ign => /[hidden].ign
        /node.ign;jsessionid=1A530637 => /node.ign;jsessionid=[hidden]
        /token=opensesame/node.ign => /token=[hidden]/node.ign
        /services/T024BE7LD/B01N5ANQ3/q7Zx2LmP9vKd4RtB8nWc1YhF => /services/T024BE7LD/B01N5ANQ3/[hidden]
        /ping/0b7f5a2c-8a41-4c57-9d3e-6f0c2b1e9e14 => /ping/[hidden]
        /raw/da39a3ee5e6b4b0d3255bfef95601890afd80709/node.ign => /raw/[hidden]/node.ign
        /a/abcdef.0f3k9x27d81m5q6z/b => /a/[hidden]/b
        /a/sha256~Zq3-kV9_xT2mB7wLp0RfYc4N/b => /a/[hidden]/b
        /a/cTdaeDJMbVA5dktkNFJ0Qg%3D%3D/b => /a/[hidden]/b";
    assert_lines(table, |path| {
        shown(&format!("https://h{path}")).replace("https://h", "")
    });
}

#[test]
fn names_versions_and_digests_in_a_path_stay() {
    let table = "
        /config/worker-cnf-realtime-highperformance-zone2
        /ignition/52-54-00-ab-cd-ef.ign
        /ignition/525400a1b2c3/worker01rack12dc3east.ign
        /ignition/0b7f5a2c-8a41-4c57-9d3e-6f0c2b1e9e14.ign
        /ocp4-x7k2p-worker-us-east-1a-9fj2k/bootstrapconfiguration.ign
        /MyClusterWorkerNodes/ProductionBootstrap2026.ign
        /pub/openshift-v4/s390x/4.16.0-rc.3/rhcos-416.94.202405291527-0-live-rootfs.s390x.img
        /builds/39.20240101.3.0/x86_64/fedora-coreos-39.20240101.3.0-metal4k.x86_64.raw.xz.sig
        /backup20261231071617/key/cluster-root.pem
        /latest/api/token
        /computeMetadata/v1/instance/attributes/user-data
        /machineconfigs/rendered-worker-5d41402abc4b2a76b9719d911017c592
        /v2/openshift-release-dev/ocp-v4.0-art-dev/manifests/DIGEST
        /blobs/sha256/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
        /ocp/release@DIGEST";
    assert_lines(table, |path| {
        shown(&format!("https://h{path}")).replace("https://h", "")
    });
}

#[test]
fn random_tokens_of_the_usual_alphabets_are_hidden() {
    const BASE64: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    let mut random = fastrand::Rng::with_seed(1);
    // Letters of the alphabet, length, and how many of 10,000 may happen to read like a name.
    for (letters, length, most_missed) in [
        (16, 32, 0),
        (36, 32, 0),
        (62, 32, 0),
        (64, 43, 0),
        (64, 32, 5),
        (62, 24, 20),
        (64, 20, 200),
        (16, 20, 300),
    ] {
        let is_missed = |_: &u32| {
            let letter = |_| char::from(BASE64.as_bytes()[random.usize(..letters)]);
            let token: String = (0..length).map(letter).collect();
            shown(&format!("https://h/a/{token}/b")) != "https://h/a/[hidden]/b"
        };
        let missed = (0..10_000).filter(is_missed).count();
        assert!(missed <= most_missed, "{missed} of {length} in {letters}");
    }
}

#[test]
fn a_path_that_may_be_a_mistyped_url_shows_no_secret() {
    let table = "
        host/w.ign?token=secret => host/w.ign
        host/JWT/w.ign => host/[hidden]/w.ign
        https://me:secret@host/ => host/
        /etc/node@1.ign
        /dev/disk/by-uuid/0b7f5a2c-8a41-4c57-9d3e-6f0c2b1e9e14";
    assert_lines(table, |path| redacted_path(path).to_string());
}

#[test]
fn the_input_that_a_parser_refuses_is_hidden() {
    assert_log_lines(
        r#"
        parse "http://me:SECRET/x@h/": invalid port ":SECRET" after host => parse "http:[hidden]": invalid port "[hidden]" after host
        parse http://me:SECRET/x@h/: invalid port ":SECRET" after host => parse http:[hidden]: invalid port "[hidden]" after host
        err="parse \"http://me:SECRET/x@h/\": invalid port \":SE\\\"CRET\" after host" n=1 => err="parse \"http:[hidden]\": invalid port \"[hidden]\" after host" n=1
        parse "http://me:SE%CRET@h/": invalid URL escape "%CR" => parse "http:[hidden]": invalid URL escape "[hidden]"
        parse " http://me:SECRET@h/": first path segment in URL cannot contain colon => parse "[hidden]": first path segment in URL cannot contain colon
        parse me:SECRET@h: first path segment in URL cannot contain colon => parse [hidden]@h: first path segment in URL cannot contain colon
        invalid proxy address "me:SECRET@p:3128": bad => invalid proxy address "[hidden]": bad
        Get "me:SECRET@h": unsupported protocol scheme "me" => Get "[hidden]": unsupported protocol scheme "[hidden]"
        Get "/again/JWT?SECRET": stopped after 10 redirects => Get "/again/[hidden]": stopped after 10 redirects
        Get /again?t=SECRET: stopped after 10 redirects => Get /again: stopped after 10 redirects
        failed to parse Location header "x%zz?SECRET": bad => failed to parse Location header "[hidden]": bad
        net/http: invalid header field name "Authorization: SECRET" => net/http: invalid header field name "[hidden]"
        strconv.Atoi: parsing "SECRET": invalid syntax => strconv.Atoi: parsing "[hidden]": invalid syntax
        ParseAddr("SECRET"): unexpected character (at "CRET") => ParseAddr("[hidden]"): unexpected character (at "[hidden]")
        json: invalid number literal, trying to unmarshal "\"SECRET\"" into Number => json: invalid number literal, trying to unmarshal "[hidden]" into Number
        yaml: cannot unmarshal !!str `SECRET` into int => yaml: cannot unmarshal !!str `[hidden]` into int
        found garbage after section name Service: "SECRET" => found garbage after section name Service: "[hidden]"
        Unsolicited response received on idle HTTP channel starting with "SECRET => Unsolicited response received on idle HTTP channel starting with "[hidden]
        expected base64, got SECRET => expected base64
        exit status 1: Cmd: "zkey --key SECRET" Stderr: "no card" => exit status 1: zkey said: no card
        useradd: invalid field '$6$SALT$SECRET:' => useradd: invalid field '[hidden]:'
        "--password" "$y$j9T$SECRET" "core" => "--password" "[hidden]" "core"
        "#,
    );
}

#[test]
fn quoted_names_and_images_stay() {
    assert_log_lines(
        r#"
        failed to create user "core": no such group "wheel"
        failed to parse size of "/dev/sda1" from sysfs: invalid character 'x' after value
        invalid config version "3.6.0"
        "Failed to parse the config" err="nodes \"worker-1\" not found" node="worker-1"
        x509: unknown authority (possibly because of "crypto/rsa: verification error" while trying to verify candidate authority certificate "root-ca")
        initializing source docker://registry.test:5000/ocp/os@DIGEST: pinging container registry: refused
        Error parsing image name "docker://registry.test/os@DIGEST": manifest unknown
        error parsing reference "registry.test:5000/os@DIGEST": bad
        pulling docker://os:latest and docker://os@DIGEST failed for getty@tty1
        rebase ostree-unverified-registry:registry.test:5000/os@DIGEST failed
        rebase ostree-unverified-image:docker://registry.test/os:4.16@DIGEST failed
        reading containers-storage:[overlay@/var/lib/containers]registry.test/os@DIGEST
        dial unix:///var/run/crio/crio.sock: no such file
        pulling docker://me:SECRET@registry.test/os@DIGEST failed => pulling docker://registry.test/os@DIGEST failed
        "#,
    );
}

#[test]
fn a_url_in_prose_ends_where_it_ends() {
    assert_log_lines(
        r#"
        Couldn't fetch https://h:8443 after 3 tries, see (http://[2001:db8::1]).
        GET https://h/a?t=SECRET returned 404: gone => GET https://h/a returned 404: gone
        error sending request for url (https://me:SECRET@h/JWT?SECRET): timed out => error sending request for url (https://h/[hidden]): timed out
        fetching 'https://h/a?SECRET' failed, as did <https://h/b?SECRET>. => fetching 'https://h/a' failed, as did <https://h/b>.
        err="Get \"https://h:6443/a?b=SECRET\": dial tcp: refused" node="a" => err="Get \"https://h:6443/a\": dial tcp: refused" node="a"
        at https://h/a?sig=SECRET SECRET&b=SECRET was nothing => at https://h/a was nothing
        at https://h/a?auth=Bearer JWT was nothing => at https://h/a was nothing
        at https://h/a b?t=SECRET was nothing => at https://h/a b was nothing
        at http://me:SECRET SECRET SECRET@h/ was nothing => at http:[hidden] was nothing
        at http://me:123 SECRET@h/ was nothing => at http:[hidden] was nothing
        Get http://h/a?b=SECRET SECRET: EOF => Get http://h/a: EOF
        Unsupported proxy syntax in 'me:SECRET@p:3128' => Unsupported proxy syntax in '[hidden]@p:3128'
        "#,
    );
}

#[test]
fn secrets_go_and_the_cause_stays() {
    for (line, shown) in [
        (
            r#"GET error: Get "https://me:***@h:1/a?t=SECRET \"SECRET\": x": dial tcp 10.0.0.1:1: refused"#,
            r#"GET error: Get "https://h:1/a": dial tcp 10.0.0.1:1: refused"#,
        ),
        (
            "GET http://me:SECRET@h/a?b SECRET#SECRET: attempt #2",
            "GET http://h/a: attempt #2",
        ),
        (
            "a s3://b/k?versionId=SECRET: b tftp://h/f",
            "a s3://b/k: b tftp://h/f",
        ),
        (
            r#"parse "http://me:SECRET/SECRET@h/": bad"#,
            r#"parse "http:[hidden]": bad"#,
        ),
        (
            r#"parse "http://me:1/SECRET@h/": bad"#,
            r#"parse "http:[hidden]": bad"#,
        ),
        (
            r#"fetch "data:;a=\"b c\";base64,SECRET": bad"#,
            r#"fetch "data:[hidden]": bad"#,
        ),
        (
            r#"connection broken: malformed HTTP response "{\"SECRET\"}""#,
            "connection broken: malformed HTTP response",
        ),
        ("source=DATA:,SECRET SECRET", "source=DATA:[hidden]"),
        (
            "reading metadata:x and data: EOF",
            "reading metadata:x and data: EOF",
        ),
        (
            r#"net/http: invalid header field value "SECRET\n" for key X-Token"#,
            r#"net/http: invalid header field value "[hidden]" for key X-Token"#,
        ),
        (
            r#"exit status 3: Cmd: "useradd" "--password" "SECRET:" "-c" "SECRET Stderr: " "u" Stdout: "SECRET" Stderr: "useradd: invalid field 'SECRET:'\n""#,
            "exit status 3: useradd said: useradd: invalid field '[hidden]'",
        ),
        (
            r#"exit status 1: Cmd: "clevis" "{\"pin\":\"SECRET"#,
            "exit status 1: clevis said:",
        ),
    ] {
        assert_eq!(redacted(line, false), shown);
    }
}

#[test]
fn a_url_that_was_cut_is_hidden_whole() {
    assert_eq!(redacted("GET https://SECRET", true), "GET https:[hidden]");
}

#[test]
fn a_long_line_keeps_its_start_and_its_cause() {
    let shown = redacted(&format!("failed: {}: no space", "é".repeat(900)), false);
    assert!(shown.starts_with("failed: é") && shown.ends_with("é: no space"));
    assert!(shown.len() <= 240);
}

#[test]
fn no_part_of_a_line_is_a_panic() {
    let line = r#"é"9://é:"data:\" Cmd: "é\\" Stdout: "" Stderr: "é://@" header field value "é"#;
    let cuts = || (0..=line.len()).filter(|at| line.is_char_boundary(*at));
    for (start, end) in cuts().flat_map(|start| cuts().map(move |end| (start, end))) {
        redacted(line.get(start..end).unwrap_or(""), true);
    }
}
