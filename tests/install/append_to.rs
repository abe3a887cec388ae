//! `initramfs/build --append-to`

use std::fs;

use kit::guest::{Guest, prepared};
use kit::{Sandbox, json};

use crate::guest::{self, SINK_URL};
use crate::{cpio, shell};

#[test]
fn the_overlay_is_aligned_whatever_the_length_of_the_initrd() {
    let sandbox = Sandbox::new();
    for length in 1..=4 {
        let initrd = sandbox.write("initrd", vec![1; length]);
        guest::build(&sandbox, "x86_64", "firstboot\n", &initrd);
        let combined = fs::read(sandbox.path("dist/combined.img")).unwrap();
        assert!(combined.starts_with(&vec![1; length]));
        let added = cpio::files_from(&combined, length);
        assert_eq!(added["etc/ignfetch.conf"], b"firstboot\n");
    }
}

#[test]
fn on_s390x_one_initrd_brings_the_settings_and_a_split_argument_is_joined() {
    let sandbox = Sandbox::new();
    let (sink, web) = (guest::sink(&sandbox), sandbox.http());
    let path = format!("/{}.ign", "long".repeat(15));
    let config = r#"{"ignition":{"version":"3.3.0"}}"#;
    web.file(&path, config);

    // The base image has no settings, and gets a length that needs padding.
    let base = sandbox.path("base.img");
    let standalone = prepared("s390x", "standalone.img");
    shell(
        r#"cp "$1" "$2"; truncate --size +1 "$2""#,
        &[&standalone, &base],
    );
    guest::build(&sandbox, "s390x", &format!("report={SINK_URL}\n"), &base);

    let argument = format!("ignition.config.url={}", web.url_at("10.0.2.2", &path));
    let (first_record, second_record) = argument.split_at(80);
    let machine = [
        ["s390x", "--memory=256"],
        ["--kernel", &prepared("s390x", "vmlinuz")],
        ["--initrd", &sandbox.path("dist/combined.img")],
        ["--append", &format!("\n{first_record}\n{second_record}")],
    ];
    let guest = Guest::boot("install/append-to-s390x", machine.as_flattened());
    let done = guest::wait_for_report(&guest, &sink, |report| report.event() == "done");
    done.expect("", "ok", json!({ "bytes": config.len() }));
    assert_eq!(done["machine"]["arch"], "s390x");
}
