//! What `ignfetch-image embed` refuses. Each refusal leaves every file as it was.

use crate::workshop::Workshop;

const EMBED: &str = "ignfetch-image embed --settings site.conf";

/// Each case is shell text that makes the file `in`, and the words of the refusal.
#[track_caller]
fn refuses_each(cases: &[(&str, &str)]) {
    for (make, words) in cases {
        let shop = Workshop::new();
        shop.write("out", "an earlier result");
        shop.run(make);
        shop.refuses(&format!("{EMBED} in --out out"), words);
    }
}

#[test]
fn a_disk_without_a_usable_boot_partition() {
    refuses_each(&[
        (
            "echo '<html>Not Found' >in",
            "no GPT and so no boot partition",
        ),
        ("touch in", "no GPT"),
        (
            "LABEL=other make_disk in",
            r#"labelled "boot"; the partition of that name has the label "other""#,
        ),
        (
            "make_disk in; dd if=/dev/zero of=in bs=1M seek=2 count=1 conv=notrunc",
            "debugfs says:",
        ),
        (
            "make_disk in; mke2fs -qF -t ext2 -L boot -E offset=$((10 << 20)) in 512k",
            "2 file systems are labelled",
        ),
        ("make_disk in; truncate -s 11M in", "it is cut short"),
        (
            "make_disk in; debugfs -w -R \"sif $INITRD links_count 5\" in?offset=$BOOT_AT",
            "repaired first: e2fsck says",
        ),
        (
            "lay_out; rm -r boot/loader*; make_disk in",
            "no entry in /loader/entries",
        ),
        (
            "lay_out; rm boot$INITRD; make_disk in",
            "initramfs.img, which does not exist",
        ),
        (
            "lay_out; ln -sf /stock.img boot$INITRD; make_disk in",
            "is not a regular file",
        ),
        (
            "lay_out; echo '#BOOTCONFIG' >>boot$INITRD; make_disk in",
            "ends in a bootconfig",
        ),
    ]);
}

#[test]
fn a_disk_that_would_not_boot_the_new_initrd() {
    refuses_each(&[
        ("lay_out s390x; make_disk in", "zipl cannot run on an image"),
        (
            "lay_out ppc64le; make_disk in",
            "not recognised as one for x86_64 or aarch64",
        ),
        ("ROOT_NAME=se make_disk in", "sealed for Secure Execution"),
        (
            "lay_out; echo 'uki /EFI/Linux/a.efi' >boot/loader/entries/b.conf; make_disk in",
            "the image is sealed",
        ),
    ]);
}

#[test]
fn settings_that_would_fail_every_boot_on_the_platform() {
    let shop = Workshop::new();
    shop.run(&format!(
        "for platform in qemu aws; do
            lay_out; echo options ignition.platform.id=$platform >>boot/loader/entries/ostree-1.conf
            make_disk $platform
        done
        {EMBED} aws --out out; printf 'hash=sha256-%064d' 0 >>site.conf; {EMBED} qemu --out out"
    ));
    shop.refuses(
        &format!("{EMBED} aws --out out"),
        "on aws, Ignition itself fetches",
    );
    shop.write("site.conf", "delegate=never");
    shop.refuses(&format!("{EMBED} aws --out out"), "with delegate=never");
}

#[test]
fn room_is_needed_for_the_overlay_but_not_for_a_second_initrd() {
    let shop = Workshop::new();
    shop.run(&format!(
        r#"make_disk in; free=$(in_boot in 'stats -h' | sed -n 's/^Free blocks: *//p')
        head -c $(((free - 10) * 4096)) /dev/urandom >boot/filler; rm in; make_disk in
        head -c 50000 /dev/urandom | cat programs/x86_64/ignfetch - >larger
        {EMBED} in --out out"#
    ));
    shop.refuses(
        &format!("{EMBED} in --out out --binary larger"),
        "no room on the boot partition",
    );
}

#[test]
fn a_download_that_is_cut_short_or_damaged() {
    let flip = "printf XXXX | dd of=in bs=1 seek=$(($(stat -c %s in) - 8)) conv=notrunc";
    refuses_each(&[
        (
            "make_disk d; gzip <d >in; truncate -s -9000 in",
            "cannot unpack it",
        ),
        (
            "make_disk d; xz -0 <d >in; truncate -s -9000 in",
            "Unexpected end of input",
        ),
        (
            &format!("make_disk disk.raw; tar -Sczf in disk.raw; {flip}"),
            "checksum",
        ),
        (
            "make_disk disk.raw; make_ova in; truncate -s -99000 in",
            "disk.vmdk: the archive is cut short",
        ),
        (
            "make_disk disk.raw; make_ova o; echo >>coreos.ovf; tar -cf in coreos.* disk.vmdk",
            "its manifest does not have SHA256(coreos.ovf)",
        ),
        (
            "make_disk disk.raw; make_ova o; tar -b1 -cf - coreos.ovf disk.vmdk | head -c -1024 >in",
            "the archive is cut short",
        ),
    ]);
}

#[test]
fn an_image_of_any_format_that_is_cut_short_by_any_length() {
    let shop = Workshop::new();
    shop.run("make_disk d");
    // A stream-optimised VMDK ends in padding, whose loss does no harm.
    for (name, options, least) in [
        ("in.raw", "raw", 1),
        ("in.vhd", "vpc -o subformat=fixed,force_size", 1),
        ("in.qcow2", "qcow2", 1),
        ("in.qcow2", "qcow2 -c -o compat=0.10", 1),
        ("in.qcow2", "qcow2 -o extended_l2=on", 1),
        ("in.vmdk", "vmdk", 1),
        ("in.vmdk", "vmdk -o subformat=streamOptimized", 66_000),
    ] {
        shop.run(&format!(
            "qemu-img convert -O {options} d {name}; {EMBED} {name} --out out; mv {name} whole"
        ));
        for lost in [1, 512, 30_000, 66_000, 300_000] {
            if lost >= least {
                shop.run(&format!("head -c -{lost} whole >{name}"));
                let embed = format!("{EMBED} {name} --out out # {options}, less {lost}");
                shop.refuses(&embed, "cut short");
            }
        }
    }
}

#[test]
fn a_feature_that_e2fsprogs_does_not_know_is_not_called_damage() {
    let with =
        |feature| format!("make_disk in; debugfs -w -R 'feature {feature}' in?offset=$BOOT_AT");
    refuses_each(&[
        (&with("FEATURE_C29"), "e2fsprogs is too old"),
        (&with("FEATURE_R29"), "e2fsprogs is too old"),
        (&with("FEATURE_I29"), "e2fsprogs is too old"),
    ]);
}

#[test]
fn another_kind_of_file() {
    refuses_each(&[
        ("make_disk d; zstd <d >in", "compressed with zstd"),
        ("make_disk d; qemu-img convert -O vpc d in", "a dynamic VHD"),
        ("printf '%32769sCD001' '' >in", "this is an ISO"),
        ("tar -cf in site.conf", "neither an OVA"),
        ("mkdir in", "not a regular file"),
    ]);
}

#[test]
fn an_image_that_reaches_for_other_files() {
    let ova = "make_disk disk.raw; make_ova in";
    refuses_each(&[
        (
            r#"make_disk d; qemu-img create -f qcow2 -F raw -b "$PWD/d" in"#,
            "depends on the file",
        ),
        (
            r#"qemu-img create -f qcow2 -o "data_file=$PWD/d" in 1M"#,
            "depends on the file",
        ),
        (
            "qemu-img create -f vmdk -o subformat=monolithicFlat in 1M",
            "data is in other files",
        ),
        (
            &format!("{ova}; mkdir a; tar -Prf in a/../site.conf"),
            "leads outside the archive",
        ),
        (
            &format!(r#"{ova}; tar -Prf in "$PWD/site.conf""#),
            "leads outside the archive",
        ),
        (&format!("ln -s site.conf link; {ova} link"), "is a link"),
        (
            &format!("HREF=../disk.vmdk; {ova}"),
            "leads outside the archive",
        ),
        (
            &format!("HREF=file:disk.vmdk; {ova}"),
            "which is outside the archive",
        ),
        (
            &format!("touch coreos.cert; {ova} coreos.cert"),
            "the OVA is signed",
        ),
    ]);
}

#[test]
fn an_out_that_is_an_input_or_no_file() {
    let shop = Workshop::new();
    shop.run("make_disk in; ln in hard; ln -s in soft; mkfifo pipe");
    shop.write("ca.pem", kit::pki::Authority::new("root-ca").pem());
    for out in [
        "in",
        "hard",
        "soft",
        "programs/../in",
        "site.conf",
        "ca.pem --ca ca.pem",
        "ca.pem --report-ca ca.pem",
        "programs/x86_64/ignfetch",
    ] {
        shop.refuses(&format!("{EMBED} in --out {out}"), "would be overwritten");
    }
    for out in ["programs", "new/", "pipe"] {
        shop.refuses(
            &format!("{EMBED} in --out {out}"),
            "must name a regular file",
        );
    }
    shop.refuses(
        &format!("{EMBED} in --out absent/out"),
        "cannot make a file in absent",
    );
}

#[test]
fn a_missing_tool_is_named_with_its_package() {
    let shop = Workshop::new();
    shop.run("make_disk d; qemu-img convert -O qcow2 d in");
    let embed = format!(r#"PATH=$(dirname "$(command -v ignfetch-image)"); {EMBED} in --out"#);
    shop.refuses(
        &format!("{embed} out"),
        "qemu-img is missing; install the package qemu-img",
    );
    shop.refuses(
        &format!("{embed} out.xz"),
        "xz is missing; install the package xz",
    );
}

#[test]
fn a_full_file_system() {
    let shop = Workshop::new();
    shop.run("SIZE=16M make_disk in; dd if=/dev/urandom of=in bs=1M seek=11 count=3 conv=notrunc; mkdir small");
    // The first is too small for the copy, and the others for the compressed copy beside it.
    for (size, out) in [("2m", "out"), ("6m", "out.gz"), ("6m", "out.xz")] {
        let script = format!(
            r#"mount -t tmpfs -o size={size} none small; ! {EMBED} in --out small/{out} && test -z "$(ls -A small)""#
        );
        let output = shop.run(&format!(
            "unshare --mount --map-root-user sh -ec '{script}'"
        ));
        assert!(output.stderr.contains("No space left"), "{output}");
    }
}
