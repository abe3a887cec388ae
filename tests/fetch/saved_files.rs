//! Files as people really save them.

use kit::encode::{base64, data_url, gzip, sha256, sha512};
use kit::pki::Authority;
use kit::{Sandbox, Value, json};

use crate::configs::{
    assert_delivered, config, leaf, pointer_to, rendered, rendered_out, trusting,
};

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

/// The ways to save a text, and whether each needs a repair.
fn savings(text: &str) -> Vec<(&'static str, Vec<u8>, bool)> {
    let windows = text.replace('\n', "\r\n") + "\r\n";
    let marked = format!("\u{feff}{windows}");
    vec![
        ("CRLF", windows.clone().into(), false),
        ("Notepad", marked.clone().into(), true),
        ("PowerShell", utf16(&marked, u16::to_le_bytes), true),
        ("big-endian UTF-16", utf16(&marked, u16::to_be_bytes), true),
        (
            "UTF-16 with no mark",
            utf16(&windows, u16::to_le_bytes),
            true,
        ),
        ("gzip", gzip(text), true),
        (
            "padded to a sector",
            format!("{text}{}", "\0".repeat(512)).into(),
            true,
        ),
        (
            "PowerShell, then gzip",
            gzip(utf16(&marked, u16::to_le_bytes)),
            true,
        ),
        (
            "gzip, then padded",
            [gzip(text), vec![0; 512]].concat(),
            true,
        ),
    ]
}

fn indented(config: &str) -> String {
    format!("{:#}", serde_json::from_str::<Value>(config).unwrap())
}

#[test]
fn a_pointer_gives_the_same_result_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let clean = indented(&cluster.pointer("worker"));
    let expected = sandbox.ignition(&clean).cache.unwrap();
    for (how, saved, repaired) in savings(&clean) {
        let run = sandbox.fetch_pointer(saved).once().run().success();
        assert_eq!(
            run.codes() == ["BODY_REPAIRED"],
            repaired,
            "{how}: {}",
            run.output
        );
        assert!(rendered_out(&sandbox) == expected, "{how}");
    }
}

#[test]
fn a_child_gives_the_same_result_however_it_was_saved_and_its_hash_is_of_the_saved_bytes() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let clean = indented(&leaf("größe-😀", "3.2.0"));
    let expected = rendered(&clean);
    for (how, saved, repaired) in savings(&clean) {
        for source in [server.file("/child", &saved), data_url(&saved)] {
            let hashed = |hash| {
                let reference = json!({"source": source, "verification": {"hash": hash}});
                sandbox
                    .fetch_pointer(pointer_to(reference, json!({})))
                    .once()
                    .run()
            };
            hashed(sha512(&clean)).fails_with("HASH_MISMATCH", json!({}));
            let run = hashed(sha512(&saved)).success();
            if repaired {
                run.report("BODY_REPAIRED")
                    .expect("BODY_REPAIRED", "running", json!({}));
            }
            assert_eq!(run.codes().is_empty(), !repaired, "{how}");
            assert_eq!(rendered_out(&sandbox), expected, "{how}");
        }
    }
}

#[test]
fn a_document_in_the_middle_of_a_tree_is_repaired_too() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let merging = |source| json!({"version": "3.2.0", "config": {"merge": [{"source": source}]}});
    let clean = indented(&config(
        "middle",
        merging(server.file("/a", leaf("a", "3.0.0"))),
    ));
    let pointer = config("root", merging(server.file("/middle", &clean)));
    let expected = sandbox.ignition(&pointer).cache.unwrap();
    for (how, saved, _) in savings(&clean) {
        server.file("/middle", saved);
        sandbox.fetch_pointer(&pointer).once().run().success();
        assert_eq!(rendered_out(&sandbox), expected, "{how}");
    }
}

#[test]
fn a_hash_may_be_in_upper_case_as_powershell_prints_it() {
    let sandbox = Sandbox::new();
    let config = leaf("a", "3.0.0");
    let url = sandbox.write("a.ign", &config);
    for hash in [sha256(&config), sha512(&config)] {
        let hash = hash.to_uppercase().replace("SHA", "sha");
        sandbox.fetch(&url).args(&["--hash", &hash]).run().success();
        let reference = json!({"source": data_url(&config), "verification": {"hash": hash}});
        sandbox
            .fetch_pointer(pointer_to(reference, json!({})))
            .run()
            .success();
        assert_delivered(&sandbox, &config);
    }
}

#[test]
fn a_certificate_may_be_saved_on_windows_or_end_in_blank_lines() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("site");
    let (server, plain) = (
        sandbox.https(&authority.server(&["127.0.0.1"])),
        sandbox.http(),
    );
    let url = server.file("/a", leaf("a", "3.0.0"));
    let pem = authority.pem();
    let windows = pem.replace('\n', "\r\n");
    for saved in [
        windows.clone(),
        format!("{pem}\n\n"),
        format!("{windows}\r\n \r\n"),
        format!("\u{feff}{windows}"),
    ] {
        let path = sandbox.write("ca.pem", &saved);
        sandbox
            .fetch(&url)
            .args(&["--ca", &path])
            .once()
            .run()
            .success();
        for source in [data_url(&saved), plain.file("/ca", &saved)] {
            let mut section = trusting(&source);
            let authority = &mut section["security"]["tls"]["certificateAuthorities"][0];
            authority["verification"] = json!({"hash": sha512(&saved)});
            let pointer = pointer_to(json!({"source": url}), section);
            sandbox.fetch_pointer(pointer).once().run().success();
            // Ignition needs the CA again for the files that it downloads.
            let again = pointer_to(
                json!({"source": url}),
                json!({"security": rendered_out(&sandbox)["ignition"]["security"]}),
            );
            assert!(sandbox.ignition(again).succeeded(), "{saved:?}");
        }
    }
}

#[test]
fn what_is_not_an_ignition_config_is_named() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let encoded = base64(leaf("CANARY-file", "3.2.0"));
    let wrapped = format!("{}\n{}\n", &encoded[..76], &encoded[76..]);
    for (text, code, kind) in [
        (
            "variant: fcos\nversion: 1.5.0\nkey: CANARY-key\n",
            "BODY_YAML",
            "butane",
        ),
        (
            "# nodes\n---\nversion: 4.16.0\nvariant: openshift\n",
            "BODY_YAML",
            "butane",
        ),
        (
            "#cloud-config\npassword: CANARY-word\n",
            "BODY_YAML",
            "cloud-config",
        ),
        (
            "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n",
            "BODY_YAML",
            "machineconfig",
        ),
        (
            "<!DOCTYPE html>\n<title>CANARY-login</title>",
            "BODY_HTML",
            "*",
        ),
        (
            "\n  <html><body>It works!</body></html>",
            "BODY_HTML",
            "html",
        ),
        (&encoded, "BODY_BASE64", "base64"),
        (&wrapped, "BODY_BASE64", "base64"),
        (&base64(gzip(leaf("a", "3.2.0"))), "BODY_BASE64", "base64"),
    ] {
        let as_typed = ("as typed", text.into(), false);
        for (_, saved, _) in savings(text).into_iter().take(3).chain([as_typed]) {
            sandbox
                .fetch_pointer(&saved)
                .run()
                .fails_with(code, json!({"kind": kind}));
            sandbox
                .fetch(&server.file("/a", &saved))
                .once()
                .run()
                .fails_with(code, json!({"kind": kind}));
        }
    }
    assert_eq!(sandbox.out(), None);
}

#[test]
fn the_settings_file_is_read_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let pointer = sandbox.write("new.ign", leaf("a", "3.4.0"));
    let settings = "# For this image\n\nheartbeat = 10s\nspec=3.3.0\n";
    for (how, saved, _) in savings(settings)
        .into_iter()
        .filter(|(how, ..)| !how.contains("gzip"))
    {
        sandbox.install("/etc/ignfetch.conf", saved);
        assert_eq!(
            sandbox.fetch(&pointer).run().exits(1).codes(),
            ["SPEC_UNSUPPORTED"],
            "{how}"
        );
    }
}
