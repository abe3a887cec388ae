//! `initramfs/build` itself.

use std::fs;
use std::path::Path;
use std::process::Command;

use kit::pki::Authority;
use kit::repository;
use tempfile::{TempDir, tempdir};

use crate::image::{Arch, run, script, shell};

const SIZE_LIMIT: u64 = 1536 * 1024;

fn write(directory: &TempDir, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = directory.path().join(name);
    fs::write(&path, content).unwrap();
    path.to_str().unwrap().into()
}

/// Mode, owner and name of each member, as cpio(1) reads them.
fn listing(image: &Path) -> Vec<String> {
    let list = r#"cpio --list --verbose --quiet --numeric-uid-gid < <(gzip -dcf "$1") | awk '{ print $1, $3 ":" $4, $9 }'"#;
    shell(list, &[&image]).lines().map(String::from).collect()
}

#[track_caller]
fn assert_refused(builder: &mut Command, status: i32, words: &str) {
    let output = run(builder);
    assert_eq!(output.code(), Some(status), "{output}");
    assert!(output.stderr.contains(words), "{output}");
}

on_each_architecture!(another_checkout_gives_the_same_bytes);

fn another_checkout_gives_the_same_bytes(arch: Arch) {
    let expected = arch.plain_image();
    let checkout = tempdir().unwrap();
    let copy =
        r#"umask 077; cp -r initramfs scripts "$1"; find "$1" -exec touch -hd 2001-01-01 {} +"#;
    shell(copy, &[&checkout.path()]);
    let out = checkout.path().join("out dir");
    let mut builder = arch.builder_in(checkout.path(), &out);
    run(builder.env("TZ", "Asia/Tokyo").env("LC_ALL", "C.UTF-8")).success();
    shell(
        r#"diff -r --exclude=ignition.img "$1" "$2""#,
        &[&expected, &out],
    );
}

/// A second compile from scratch would double the run's build time. Paths are what would differ.
#[test]
fn no_binary_holds_a_path_of_the_machine_that_built_it() {
    for arch in [Arch::X86_64, Arch::Aarch64, Arch::S390x] {
        let binary = String::from_utf8_lossy(&fs::read(arch.binary()).unwrap()).into_owned();
        let checkout = repository().display().to_string() + "/";
        for path in [&checkout, "/.cargo/", "/.rustup/", "/.cache/"] {
            assert!(!binary.contains(path), "{path} is in {}", arch.name());
        }
    }
}

#[test]
fn the_build_fails_one_byte_past_the_size_limit_and_keeps_the_last_result() {
    // Any program will do that is static and can be cut to size.
    let (directory, mut program) = (tempdir().unwrap(), fs::read(Arch::S390x.binary()).unwrap());
    let out = directory.path().join("out");
    let mut build_of_size = |size: u64| {
        program.resize(size as usize, 0);
        let binary = write(&directory, "ignfetch", &program);
        let mut builder = script("initramfs/build");
        builder.args(["s390x", "--no-standalone", "--binary", &binary]);
        builder.arg("--out").arg(&out);
        builder
    };
    run(&mut build_of_size(SIZE_LIMIT)).success();
    assert_refused(&mut build_of_size(SIZE_LIMIT + 1), 1, "over the limit");
    assert_eq!(out.join("ignfetch").metadata().unwrap().len(), SIZE_LIMIT);
}

#[test]
fn the_standalone_image_has_the_overlays_program_and_settings_but_not_its_generator() {
    let directory = tempdir().unwrap();
    let settings = write(&directory, "settings", "report-token=secret");
    let ca = write(&directory, "ca", Authority::new("root-ca").pem());
    let mut builder = Arch::X86_64.builder(&directory);
    builder.args(["--no-nic-drivers", "--settings", &settings, "--ca", &ca]);
    run(builder.args(["--post-install-url", "http://bastion.test/post-install"])).success();

    for (image, has_generator) in [("overlay.img", true), ("standalone.img", false)] {
        let members = listing(&directory.path().join(image));
        for member in [
            "-rwxr-xr-x 0:0 usr/bin/ignfetch",
            "-rw------- 0:0 etc/ignfetch.conf",
            "-rw-r--r-- 0:0 etc/ignfetch/ca.pem",
        ] {
            assert!(members.iter().any(|m| m == member), "{members:#?}");
        }
        let found = members.iter().any(|m| m.ends_with("/ignfetch-generator"));
        assert_eq!(found, has_generator, "{members:#?}");
    }
    let wrapper = fs::read_to_string(directory.path().join("get-post-install")).unwrap();
    assert!(wrapper.contains("'http://bastion.test/post-install'"));
}

#[test]
fn images_that_hold_a_secret_or_a_pointer_are_private_and_no_input_is_overwritten() {
    let directory = tempdir().unwrap();
    for (option, text, expected) in [
        ("--settings", "heartbeat=9", "755 644 755 644"),
        ("--settings", "report-token=secret", "755 600 700 600"),
        ("--pointer", "{}", "755 644 755 600"),
    ] {
        let input = write(&directory, "input", text);
        shell(r#"chmod 644 "$1""#, &[&input]);
        let mut builder = Arch::X86_64.builder(&directory);
        run(builder.args(["--no-nic-drivers", option, &input])).success();
        let modes =
            r#"cd "$1"; stat -c %a ignfetch overlay.img post-install standalone.img | xargs"#;
        assert_eq!(shell(modes, &[&directory.path()]).trim_end(), expected);
    }
    let settings = write(&directory, "overlay.img", "heartbeat=9");
    let mut builder = Arch::X86_64.builder(&directory);
    let refused = run(builder.args(["--no-standalone", "--settings", &settings]));
    assert!(refused.stderr.contains("would be overwritten"), "{refused}");
    assert_eq!(fs::read_to_string(settings).unwrap(), "heartbeat=9");
}

#[test]
fn a_module_given_as_a_file_is_indexed_and_brings_its_dependencies() {
    let directory = tempdir().unwrap();
    let compress = r#"xz <"$(find "$1"/lib/modules/ -name virtio_net.ko*)" >"$2/vendor.ko.xz""#;
    shell(
        compress,
        &[&Arch::X86_64.debian_kernel(), &directory.path()],
    );
    let mut builder = Arch::X86_64.builder(&directory);
    builder.args(["--no-nic-drivers", "--module"]);
    run(builder.arg(directory.path().join("vendor.ko.xz"))).success();

    let members = listing(&directory.path().join("standalone.img")).join("\n");
    assert!(members.contains("/updates/vendor.ko.xz"), "{members}");
    assert!(members.contains("/net_failover.ko"), "{members}");
    assert!(!members.contains("/ethernet/"), "{members}");
}

#[test]
fn depmods_index_and_the_modules_own_words_give_the_same_image() {
    let directory = tempdir().unwrap();
    let lay_out = r#"cd "$2"; cp -r "$1/lib" .; depmod --basedir . "$(ls lib/modules)"; echo "$PWD"/lib/modules/*"#;
    let indexed = shell(lay_out, &[&Arch::S390x.debian_kernel(), &directory.path()]);
    let tool = |modules: &str| {
        let mut tool = Command::new(kit::binary("ignfetch-image"));
        tool.args(["standalone", "--modules", modules, "--out"])
            .arg(directory.path());
        tool.env(
            "IGNFETCH_BOOT_PROGRAMS",
            repository().join("target/test-images"),
        );
        tool
    };
    let made = run(&mut tool(indexed.trim_end())).success();
    assert!(made.stderr.contains("for s390x, with "), "{made}");
    let members = listing(&directory.path().join("standalone.img"));
    assert_eq!(
        members,
        listing(&Arch::S390x.plain_image().join("standalone.img"))
    );
    assert!(
        members.iter().any(|it| it.ends_with("/qeth_l2.ko")),
        "{members:#?}"
    );
    assert_refused(
        tool(indexed.trim_end()).args(["--arch", "x86_64"]),
        1,
        "the modules are for s390x",
    );
    assert_refused(
        &mut tool(&format!("{}/..", indexed.trim_end())),
        1,
        "is not one kernel's modules",
    );
}

#[test]
fn bad_input_is_refused_by_name_and_writes_nothing() {
    let directory = tempdir().unwrap();
    let out = directory.path().join("out");
    let text = write(&directory, "text", "ca=/elsewhere.pem\n");
    let authority = Authority::new("root-ca");
    let ca = write(&directory, "ca", authority.pem());
    let keyed = authority.pem().to_owned() + &authority.identity().key_pem;
    let keyed = write(&directory, "keyed", keyed);
    let foreign = Arch::S390x.binary().display().to_string();
    let cases: [(&[&str], i32, &str); 11] = [
        (&["s390x"], 2, "name one architecture"),
        (&["--colour", "red"], 2, "unknown option '--colour'"),
        (&["--pointer"], 2, "--pointer needs a value"),
        (&["--pointer", "/absent"], 1, "/absent is not a readable"),
        (&["--ca", &text], 1, "holds no PEM certificate"),
        (&["--ca", &keyed], 1, "holds a private key"),
        (&["--ca", &ca, "--settings", &text], 1, "both --ca and"),
        (&["--module", "nonesuch"], 1, "has no module 'nonesuch'"),
        (&["--modules", "/usr"], 1, "name that kernel with --kernel"),
        (&["--binary", &foreign], 1, "is not a program for x86_64"),
        (&["--binary", &text], 1, "is not a program"),
    ];
    for (options, status, words) in cases {
        assert_refused(Arch::X86_64.builder(&out).args(options), status, words);
    }
    let mut unknown = script("initramfs/build");
    assert_refused(unknown.arg("ppc64le"), 2, "x86_64 aarch64 s390x");
    assert!(!out.exists());
}

#[test]
fn on_another_distribution_what_is_missing_is_named_and_apt_is_never_called() {
    let directory = tempdir().unwrap();
    let make_path = r#"cd "$1"; mkdir bin; ln -s /usr/bin/* bin; rm -f bin/{dpkg*,apt*,cpio}
        printf '#!/bin/sh\ntouch "$0.called"\n' | install /dev/stdin bin/apt-get"#;
    shell(make_path, &[&directory.path()]);
    let elsewhere = |mut command: Command| {
        command.env("PATH", directory.path().join("bin"));
        command.env("XDG_CACHE_HOME", directory.path());
        command
    };
    let builder = || elsewhere(Arch::X86_64.builder(directory.path().join("out")));
    run(builder().arg("--no-standalone")).success();
    assert_refused(
        &mut builder(),
        1,
        "--kernel and --modules, or --no-standalone",
    );
    let kernel = Arch::X86_64.plain_image().join("vmlinuz");
    run(builder().arg("--kernel").arg(kernel)).success();
    let mut from_source = elsewhere(script("initramfs/build"));
    assert_refused(from_source.arg("s390x"), 1, "musl and the cross compilers");
    assert!(!directory.path().join("bin/apt-get.called").exists());
}

#[test]
fn qemu_refuses_a_namespace_that_is_not_private() {
    let image = Arch::X86_64.plain_image();
    let sandbox = kit::Sandbox::new();
    sandbox.ip("route add default dev lo");
    let mut boot = script("qemu/boot");
    boot.args(["x86_64", "--isolated", "--kernel"]);
    boot.arg(image.join("vmlinuz")).arg("--initrd");
    assert_refused(boot.arg(image.join("standalone.img")), 1, "default route");
}
