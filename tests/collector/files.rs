//! Each file that the collector reads, as Windows, a Mac and a spreadsheet save it.

use kit::json;
use kit::pki::Authority;

use crate::harness::*;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

fn savings(text: &str) -> [Vec<u8>; 5] {
    [
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', "\r\n").into(),
        utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(text, u16::to_be_bytes),
    ]
}

#[test]
fn lists_and_logs_give_the_same_table_however_they_were_saved() {
    let site = Site::new();
    let table = |name, content: &[u8]| {
        site.write(name, content);
        site.run(&[
            "decode",
            "--expect=expect",
            "--machine-configs=configs",
            "--cluster=cluster",
            "log",
        ])
    };
    let files = [
        ("expect", "name;mac\nw-1;5254.0012.3456\nw-2;5254001a0002\n"),
        ("cluster", "{\n\"kind\": \"List\",\n\"items\": []\n}\n"),
        ("configs", "NAME\nrendered-worker-a\n"),
        (
            "log",
            &String::from_utf8_lossy(include_bytes!("data/qemu-stuck.log")),
        ),
    ];
    files
        .iter()
        .for_each(|(name, text)| _ = site.write(name, text));
    let clean = table("expect", files[0].1.as_bytes()).success().stdout;
    assert!(
        clean.ends_with("2 machines: 1 stuck, 1 silent\n"),
        "{clean}"
    );
    for (name, text) in files {
        for saved in savings(text) {
            assert_eq!(table(name, &saved).success().stdout, clean, "{name}");
        }
    }
    let latin_1 = b"name;mac;owner\nw-1;525400123456;J\xf6rg\nw-2;5254001a0002;\n";
    assert_eq!(table("expect", latin_1).success().stdout, clean);
    assert_fails(
        &table("expect", b"w-1\nj\xf6rg\n"),
        1,
        "line 2: j\u{fffd}rg is not UTF-8",
    );
    assert_fails(
        &table("expect", b"w\0-\0"),
        1,
        "UTF-16 without a byte-order mark",
    );
}

#[test]
fn tokens_and_certificates_are_read_however_they_were_saved() {
    let site = Site::new();
    let authority = Authority::new("ca");
    let identity = authority.server(&[site.address.split_once(':').unwrap().0]);
    let indented = authority.pem().replace('\n', "\n    ");
    for way in 0..5 {
        for (name, text) in [
            ("token", "secret\n"),
            ("cert", &identity.chain_pem),
            ("key", &identity.key_pem),
            ("ca", &indented),
        ] {
            site.write(name, &savings(text)[way]);
        }
        site.write("plain", "secret");
        let _collector = site.serve(&[
            "--tls-cert=cert",
            "--tls-key=key",
            "--read-token-file=token",
        ]);
        let url = format!("https://{}", site.address);
        let rows = site
            .run(&["status", &url, "--json", "--ca=ca", "--token-file=plain"])
            .success()
            .stdout;
        assert_eq!(rows.trim(), json!([]).to_string());
    }
}
