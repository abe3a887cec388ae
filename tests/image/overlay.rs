//! `ignfetch-image overlay`

use std::fs;

use kit::pki::Authority;

use crate::workshop::{SETTINGS, Workshop, program};

const OVERLAY: &str = "ignfetch-image overlay --arch x86_64 --settings site.conf --out out";

fn member(shop: &Workshop, name: &str) -> String {
    let text = format!("cpio -i --quiet --to-stdout {name} < <(gzip -d <out/overlay.img)");
    shop.run(&text).stdout
}

#[test]
fn it_is_one_aligned_gzip_member_with_private_settings_and_no_merged_directory() {
    let shop = Workshop::new();
    let ca = Authority::new("root-ca");
    shop.write("ca.pem", ca.pem());
    shop.write("site.conf", SETTINGS.trim_end());
    shop.run(&format!("{OVERLAY} --report-ca ca.pem"));

    let overlay = shop.read("out/overlay.img");
    assert!(overlay.starts_with(b"\x1f\x8b") && overlay.len().is_multiple_of(4));
    let list = "cpio -tvn --quiet < <(gzip -d <out/overlay.img) | awk '{ print $1, $3 $4, $9 }'";
    let expected = "drwxr-xr-x 00 etc
drwxr-xr-x 00 etc/ignfetch
-rw------- 00 etc/ignfetch.conf
-rw-r--r-- 00 etc/ignfetch/report-ca.pem
drwxr-xr-x 00 usr
drwxr-xr-x 00 usr/bin
-rwxr-xr-x 00 usr/bin/ignfetch
drwxr-xr-x 00 usr/lib
drwxr-xr-x 00 usr/lib/systemd
drwxr-xr-x 00 usr/lib/systemd/system-generators
-rwxr-xr-x 00 usr/lib/systemd/system-generators/ignfetch-generator";
    assert_eq!(shop.sh(list), expected);
    assert_eq!(
        member(&shop, "etc/ignfetch.conf"),
        format!("{SETTINGS}report-ca=/etc/ignfetch/report-ca.pem\n")
    );
    assert_eq!(member(&shop, "etc/ignfetch/report-ca.pem"), ca.pem());
}

#[test]
fn every_file_of_the_sources_is_built_in() {
    let shop = Workshop::new();
    shop.run(OVERLAY);
    let script = String::from_utf8(shop.read("out/post-install")).unwrap();
    for part in fs::read_dir(kit::repository().join("initramfs/post-install")).unwrap() {
        let path = part.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        let mut lines = text
            .lines()
            .filter(|line| !line.starts_with("# shellcheck"));
        assert!(
            lines.all(|line| script.contains(line)),
            "{path:?} is left out"
        );
    }
    shop.run(
        r#"mkdir tree; cpio -i --quiet -D tree < <(gzip -d <out/overlay.img)
        rm -r tree/etc tree/usr/bin; diff -r tree "$REPO/initramfs/overlay""#,
    );
}

#[test]
fn files_from_windows_give_the_same_bytes() {
    let shop = Workshop::new();
    shop.write("ca.pem", Authority::new("root-ca").pem());
    shop.run(&format!(
        r#"{OVERLAY} --ca ca.pem; mv out expected
        for encoding in UTF-8 UTF-16LE; do
            for file in site.conf ca.pem; do
                {{ printf '\xef\xbb\xbf'; sed 's/$/\r/' $file; }} | iconv -f UTF-8 -t $encoding >"saved $file"
            done
            ignfetch-image overlay --arch amd64 --settings 'saved site.conf' --ca 'saved ca.pem' --out out
            diff -r out expected
        done"#
    ));
}

#[test]
fn bad_settings_are_refused_with_their_lines_and_rules() {
    let shop = Workshop::new();
    shop.write(
        "site.conf",
        "# site\nreport=ftp://CANARY\nheartbeat=soon\nrepot=x\nca=data:,CANARY\nCANARY\n",
    );
    let expected = "site.conf has bad settings
  line 2: report: it must be a URL that starts with http://, https:// or syslog://
  line 3: heartbeat: it must be seconds, or a number with ms, s, m, h or d
  line 4: repot: there is no such setting
  line 5: ca: its data: URL holds no PEM certificate;";
    let output = shop.refuses(OVERLAY, expected);
    assert!(output.stderr.contains("line 6: there is no such setting"));
    shop.write(
        "site.conf",
        "delegate=always\nreport=https://collector.test/\n",
    );
    shop.refuses(OVERLAY, "line 2: report: delegate=always leaves");
    shop.write("site.conf", "#".repeat(65537));
    shop.refuses(OVERLAY, "larger than 64 KiB");
}

#[test]
fn bad_files_are_refused_and_the_last_result_stays() {
    let shop = Workshop::new();
    let ca = Authority::new("root-ca");
    shop.write("keyed.pem", ca.pem().to_owned() + &ca.identity().key_pem);
    shop.write("cut.pem", ca.pem().replacen("MII", "AAA", 1));
    shop.write("bootconfig.img", "initrd#BOOTCONFIG\n");
    shop.write("empty", "");
    let mut cut = program("x86_64");
    (cut[32], cut[54], cut[56]) = (200, 56, 1);
    shop.write("cut", cut);
    shop.run(&format!("{OVERLAY} --append-to site.conf"));
    for (options, words) in [
        ("--ca keyed.pem", "--ca: keyed.pem holds a private key"),
        ("--ca cut.pem", "damaged or not a certificate"),
        ("--report-ca site.conf", "holds no PEM certificate"),
        ("--ca absent", "cannot read absent: No such file"),
        (
            "--binary programs/s390x/ignfetch",
            "is not a program for x86_64",
        ),
        ("--binary cut", "cut is cut short"),
        ("--append-to empty", "it is empty"),
        ("--append-to bootconfig.img", "ends in a bootconfig"),
        ("--append-to programs", "is not a regular file"),
        ("--append-to out/combined.img", "would be overwritten"),
    ] {
        shop.refuses(&format!("{OVERLAY} {options}"), words);
    }
    let onto_settings = "ignfetch-image overlay --settings out/overlay.img --out out";
    shop.write("out/overlay.img", SETTINGS);
    shop.refuses(onto_settings, "would be overwritten");
    let dynamic = "ignfetch-image overlay --out out --binary /bin/bash";
    shop.refuses(dynamic, "is linked dynamically");
    let astray = format!("IGNFETCH_BOOT_PROGRAMS=elsewhere {OVERLAY}");
    shop.refuses(&astray, "elsewhere/x86_64/ignfetch is missing");
}

#[test]
fn a_ca_that_is_not_in_the_overlay_or_would_not_be_enforced_draws_a_warning() {
    let shop = Workshop::new();
    for (settings, words) in [
        ("report-ca=/home/me/ca.pem", "give it with --report-ca"),
        ("ca=/ca.pem\ndelegate=always", "with delegate=always"),
    ] {
        shop.write("site.conf", settings);
        assert!(shop.run(OVERLAY).stderr.contains(words));
    }
}

#[test]
fn both_scripts_know_whether_a_hash_or_ca_is_set_however_it_is_spelt() {
    let shop = Workshop::new();
    let hash = format!("--HASH: sha256-{}", "0".repeat(64));
    for (settings, expected) in [(&*hash, "yes"), ("ca=/a\nca=", "no"), ("# ca=/a", "no")] {
        shop.write("site.conf", settings);
        shop.run(&format!(
            "{OVERLAY} --post-install-url http://bastion.test/p"
        ));
        let found = shop.sh("grep -h ^ENFORCED= out/{,get-}post-install | xargs");
        assert_eq!(found, format!("ENFORCED={expected} ENFORCED={expected}"));
    }
}

#[test]
fn the_files_are_private_if_they_hold_a_secret_or_a_private_file() {
    let (open, private) = ("755 644 755", "700 600 700");
    for (settings, mode, query, expected) in [
        ("report=http://collector.test/", 644, "", open),
        ("report=http://collector.test/", 640, "", private),
        ("report=http://collector.test/", 644, "?CANARY", private),
        ("report=http://me:CANARY@collector.test/", 644, "", private),
        ("proxy=http://me:CANARY@proxy.test/", 644, "", private),
        ("report-token=CANARY", 644, "", private),
        ("# report-token=CANARY", 644, "", private),
    ] {
        let shop = Workshop::new();
        shop.write("site.conf", settings);
        let modes = shop.sh(&format!(
            "chmod {mode} site.conf; {OVERLAY} --post-install-url 'http://bastion.test/p{query}'
            stat -c %a out/* | xargs"
        ));
        assert_eq!(modes, expected, "{settings}");
    }
}

#[test]
fn the_wrapper_holds_each_value_as_text() {
    let shop = Workshop::new();
    let (ca, token) = (Authority::new("root-ca"), "a'$(b)'@SINK_PROXY@'\\");
    shop.write("ca.pem", ca.pem());
    shop.write(
        "site.conf",
        format!("{SETTINGS}report=syslog://logs.test\nreport-token={token}\n"),
    );
    shop.run(&format!(
        r#"{OVERLAY} --report-ca ca.pem --post-install-url "http://bastion.test/it's?a&b""#
    ));
    let values = shop.sh(r#"source <(sed '/^SINK_PROXY=/q' out/get-post-install)
        echo "$SHA256  out/post-install" | sha256sum --check --quiet
        printf '%s|' "$URL" "$SINKS" "$SINK_TOKEN" "$SINK_CA" "$SINK_PROXY""#);
    let sinks = "http://collector.test:9622/v1/reports\nsyslog://logs.test";
    let expected = format!(
        "http://bastion.test/it's?a&b|{sinks}|{token}|{}||",
        ca.pem()
    );
    assert_eq!(values, expected);
    assert!(
        shop.run(OVERLAY)
            .stderr
            .contains("get-post-install is left")
    );
    shop.run(r"! grep -E '@[A-Z0-9_]+@' <(grep -v ^SINK_TOKEN= out/get-post-install)");
}
