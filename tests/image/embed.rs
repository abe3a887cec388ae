//! `ignfetch-image embed`, on each format.

use kit::Signal;

use crate::workshop::Workshop;

const EMBED: &str = "ignfetch-image embed --settings site.conf";
const EXPECT: &str = "ignfetch-image overlay --settings site.conf --out expected --quiet --arch";

/// `pack` makes `input` of disk.raw, and `unpack` makes result.raw of `out`.
#[track_caller]
fn round_trip(pack: &str, input: &str, out: &str, unpack: &str) -> Workshop {
    let shop = Workshop::new();
    shop.run(&format!(
        "make_disk disk.raw; {EXPECT} x86_64; {pack}
        sha256sum '{input}' >input.sha256
        {EMBED} '{input}' --out '{out}'
        sha256sum --check input.sha256
        {unpack}; check_result disk.raw result.raw"
    ));
    shop
}

#[test]
fn raw_under_names_that_tools_would_take_for_syntax() {
    let (input, out) = ("nbd:a \"b\"?offset=1,c", "json:{d}?e.raw");
    round_trip(
        &format!("cp disk.raw '{input}'"),
        input,
        out,
        &format!("cp '{out}' result.raw"),
    );
}

#[test]
fn raw_with_4k_sectors_and_xz() {
    let pack = "rm disk.raw; SECTOR=4096 make_disk disk.raw; xz -0 <disk.raw >in.raw.xz";
    round_trip(pack, "in.raw.xz", "out", "xz -d <out >result.raw");
}

#[test]
fn qcow2_keeps_its_version_cluster_size_and_compression() {
    for (options, expected) in [
        ("", r#"65536 "1.1" false"#),
        ("-c -o compat=0.10,cluster_size=32k", r#"32768 "0.10" true"#),
    ] {
        let pack = format!("qemu-img convert -O qcow2 {options} disk.raw in.qcow2; gzip in.qcow2");
        let unpack = "gzip -d out.qcow2.gz; qemu-img convert -f qcow2 out.qcow2 result.raw";
        let shop = round_trip(&pack, "in.qcow2.gz", "out.qcow2.gz", unpack);
        let facts = shop.sh(
            r#"{ qemu-img info --output=json out.qcow2 | jq '."cluster-size", ."format-specific".data.compat'
            qemu-img check --output=json out.qcow2 | jq '."compressed-clusters" > 0'; } | paste -sd ' '"#,
        );
        assert_eq!(facts, expected);
    }
}

#[test]
fn a_fixed_vhd_keeps_its_size_and_footer_and_its_name_drops_the_compression() {
    let pack =
        "qemu-img convert -O vpc -o subformat=fixed,force_size disk.raw in.vhd; gzip -k in.vhd";
    let unpack = "qemu-img convert -f vpc out.vhd result.raw";
    let shop = round_trip(pack, "in.vhd.gz", "out.vhd", unpack);
    let (before, after) = (shop.read("in.vhd"), shop.read("out.vhd"));
    assert_eq!(before[12 << 20..], after[12 << 20..]);
}

#[test]
fn a_vmdk_stays_stream_optimised_for_the_same_hardware() {
    let unpack = "qemu-img convert -f vmdk out.vmdk result.raw";
    let shop = round_trip("make_ova unused", "disk.vmdk", "out.vmdk", unpack);
    let facts = |name| shop.sh(&format!("grep -aE '^(createType|ddb[.][av])' {name}"));
    assert!(facts("out.vmdk").contains("streamOptimized"));
    assert_eq!(facts("out.vmdk"), facts("disk.vmdk"));
}

#[test]
fn an_ova_keeps_its_order_and_gets_the_new_size_and_digests() {
    let unpack =
        "mkdir new; tar -xf out.ova -C new; qemu-img convert -f vmdk new/disk.vmdk result.raw";
    let shop = round_trip("make_ova in.ova site.conf", "in.ova", "out.ova", unpack);
    assert_eq!(shop.sh("tar -tf out.ova"), shop.sh("tar -tf in.ova"));
    assert_eq!(&shop.read("out.ova")[257..265], b"ustar\x0000");
    let size = |name| format!("\"{}\"", shop.read(name).len());
    let expected = shop
        .sh("cat coreos.ovf")
        .replace(&size("disk.vmdk"), &size("new/disk.vmdk"));
    assert_eq!(shop.sh("cat new/coreos.ovf"), expected);
    let checked = shop.sh("cd new; sed 's/(/ (/; s/=/ =/' coreos.mf | cksum --check");
    assert_eq!(checked, "coreos.ovf: OK\ndisk.vmdk: OK");
}

#[test]
fn gcps_tar_stays_sparse_and_in_gnus_format() {
    let pack = "tar --format=oldgnu -Sczf in.tar.gz disk.raw";
    let unpack = "gzip -d out.tar.gz; tar -xOf out.tar disk.raw >result.raw";
    let shop = round_trip(pack, "in.tar.gz", "out.tar.gz", unpack);
    assert_eq!(shop.sh("tar -tf out.tar"), "disk.raw");
    let tar = shop.read("out.tar");
    assert_eq!(&tar[257..265], b"ustar  \0");
    assert!(tar.len() < 3 << 20, "{}", tar.len());
}

#[test]
fn the_kernel_tells_the_architecture() {
    let shop = Workshop::new();
    shop.run(&format!(
        "lay_out aarch64; make_disk disk.raw; {EXPECT} aarch64
        {EMBED} disk.raw --out result.raw; check_result disk.raw result.raw"
    ));
    let wrong = format!("{EMBED} disk.raw --out out --arch x86_64");
    shop.refuses(&wrong, "is for aarch64, not for x86_64");
}

#[test]
fn a_second_run_leaves_nothing_of_the_first_overlay() {
    let shop = Workshop::new();
    shop.run(&format!(
        "make_disk disk.raw; head -c 200000 /dev/urandom | cat programs/x86_64/ignfetch - >larger
        {EMBED} disk.raw --binary larger --out first.raw
        echo firstboot >site.conf; {EXPECT} x86_64
        {EMBED} first.raw --out result.raw; check_result disk.raw result.raw
        (($(grep -ac 'ignfetch was appended' result.raw) == 1))
        (($(gzip <result.raw | wc -c) < $(gzip <disk.raw | wc -c) + 20000))"
    ));
}

#[test]
fn each_entry_gets_the_overlay_in_its_last_initrd_and_a_hard_link_keeps_the_original() {
    let shop = Workshop::new();
    let shown = shop.sh(&format!(
        r#"lay_out; cp stock.img boot/first.img; ln boot/first.img boot/-last.img
        printf 'linux ostree/rhcos-1/vmlinuz\r\ninitrd /first.img /-last.img $tuned\r\n' >'boot/loader/entries/a b.conf'
        make_disk disk.raw; {EMBED} disk.raw --out result.raw
        in_boot result.raw 'cat /first.img' | cmp - stock.img
        ignfetch-image show result.raw | grep -o '^/.*: holds ignfetch'"#
    ));
    assert_eq!(
        shown,
        "/-last.img: holds ignfetch\n/ostree/rhcos-1/initramfs.img: holds ignfetch"
    );
}

#[test]
fn post_install_and_embed_undo_and_replace_each_others_work() {
    let shop = Workshop::new();
    shop.run(&format!(
        r#"make_disk disk.raw; {EXPECT} x86_64; {EMBED} disk.raw --out embedded.raw
        mkdir mounted; in_boot embedded.raw 'rdump / mounted'
        expected/post-install --undo mounted
        cmp stock.img mounted$INITRD; [[ $(stat -c %a mounted$INITRD) == 644 ]]

        ignfetch-image overlay --arch x86_64 --out other; other/post-install boot
        make_disk installed.raw; {EMBED} installed.raw --out result.raw
        check_result installed.raw result.raw"#
    ));
}

/// The first release appended the overlay uncompressed.
#[test]
fn the_first_releases_addition_is_shown_and_replaced() {
    let shop = Workshop::new();
    let shown = shop.sh(&format!(
        r#"lay_out; {EXPECT} x86_64; source "$REPO/scripts/lib/cpio.sh"; source "$REPO/initramfs/post-install/cpio.sh"
        install -D programs/x86_64/ignfetch old/usr/bin/ignfetch; mkdir old/etc
        echo heartbeat=7s >old/etc/ignfetch.conf
        record="ignfetch was appended to an initrd of $(stat -c %s stock.img) bytes with mode 644"
        {{ printf '\0\0\0'; write_cpio old; cpio_text .ignfetch-post-install 644 "$record"; cpio_trailer; }} >>boot$INITRD; chmod 600 boot$INITRD
        make_disk disk.raw; {EMBED} disk.raw --out result.raw; check_result disk.raw result.raw >&2
        ignfetch-image show disk.raw"#
    ));
    assert!(
        shown.ends_with("7.8.9 for x86_64\n  heartbeat=7s"),
        "{shown}"
    );
}

#[test]
fn a_16_gib_image_stays_sparse_in_under_256_mib_of_memory() {
    let shop = Workshop::new();
    let output = shop.run(&format!(
        "SIZE=16G make_disk in.raw; qemu-img convert -O qcow2 in.raw in.qcow2
        for format in raw qcow2; do
            command time -f %M -o memory {EMBED} in.$format --out out.$format
            (($(<memory) < 256 * 1024 && $(du -k out.$format | cut -f 1) < 8192))
            qemu-img info out.$format | grep 'virtual size: 16 GiB'
        done"
    ));
    assert!(
        output.stderr.contains("converting from qcow2 to raw"),
        "{output}"
    );
}

#[test]
fn the_result_is_private_if_it_holds_a_secret_or_a_private_file() {
    let shop = Workshop::new();
    let modes = shop.sh(&format!(
        "make_disk disk.raw; {EMBED} disk.raw --out token
        sed -i /token/d site.conf; {EMBED} disk.raw --out open
        chmod 600 site.conf; {EMBED} disk.raw --out private
        stat -c %a token open private | xargs"
    ));
    assert_eq!(modes, "600 644 600");
}

#[test]
fn a_kill_leaves_the_earlier_result_no_other_file_and_no_tool_running() {
    let shop = Workshop::new();
    shop.write(
        "bin/xz",
        "#!/bin/sh\necho $$ >started.new; mv started.new started; exec sleep 600\n",
    );
    shop.write("results/out.xz", "earlier");
    shop.run("make_disk disk.raw; chmod +x bin/xz");
    let mut embed = shop.start(&format!(
        "PATH=$PWD/bin:$PATH exec {EMBED} disk.raw --out results/out.xz"
    ));
    kit::wait_until("the last step has begun", || shop.path("started").exists());
    embed.signal(Signal::KILL);
    let stat = format!("/proc/{}/stat", shop.sh("cat started"));
    kit::wait_until("the tool has ended", || {
        std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "))
    });
    embed.finish();
    assert_eq!(
        shop.sh("ls -A results; cat results/out.xz"),
        "out.xz\nearlier"
    );
}

#[test]
fn a_name_of_another_format_and_settings_with_no_sink_get_a_warning() {
    let shop = Workshop::new();
    shop.run("make_disk disk.raw");
    let plain = shop.run(&format!("{EMBED} disk.raw --out out.raw")).stderr;
    assert!(!plain.contains("warning"), "{plain}");
    let odd = shop
        .run("ignfetch-image embed disk.raw --out out.vmdk.gz")
        .stderr;
    assert!(
        odd.contains("the copy is raw") && odd.contains("no 'report'"),
        "{odd}"
    );
}
