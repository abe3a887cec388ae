//! `ignfetch-image show`

use crate::workshop::Workshop;

const OVERLAY: &str = "ignfetch-image overlay --arch s390x --settings site.conf --out out";
const SHOWN: &str = "holds ignfetch 7.8.9 for s390x
  report=http://collector.test:9622/v1/reports
  report-token=[hidden]";
/// `archive DIRECTORY` prints it as cpio(1) does.
const ARCHIVE: &str = r#"archive() { (cd "$1"; find . | cpio -o -H newc --quiet); }"#;

#[test]
fn it_reads_all_that_overlay_writes() {
    let shop = Workshop::new();
    shop.run(&format!(
        "lay_out; {OVERLAY} --append-to stock.img; gzip -d <out/overlay.img >out/plain"
    ));
    for name in ["overlay.img", "post-install", "combined.img", "plain"] {
        let shown = shop.sh(&format!("ignfetch-image show out/{name}"));
        assert_eq!(shown, format!("out/{name}: {SHOWN}"));
    }
}

#[test]
fn it_finds_the_dracut_modules_files_behind_microcode_in_each_compression() {
    let shop = Workshop::new();
    shop.run("lay_out; install -D programs/s390x/ignfetch tree/usr/bin/ignfetch; install -D site.conf tree/etc/ignfetch.conf");
    for compress in ["gzip", "xz --check=crc32", "zstd -19"] {
        let shown = shop.sh(&format!(
            "{ARCHIVE}; {{ archive stock; archive tree | {compress}; archive stock | gzip; }} >initrd
            ignfetch-image show initrd"
        ));
        assert_eq!(shown, format!("initrd: {SHOWN}"), "{compress}");
    }
}

#[test]
fn it_reads_the_version_of_a_real_program() {
    let shop = Workshop::new();
    let shown = shop.sh(r#"strip -o real "$(command -v ignfetch)"
        # Without its segments it passes for a static one.
        dd if=/dev/zero of=real bs=1 seek=56 count=2 conv=notrunc
        ignfetch-image overlay --binary real --out out
        ignfetch-image show out/overlay.img"#);
    let version = shop.sh("ignfetch --version");
    assert!(shown.contains(&format!("holds {version} for")), "{shown}");
    assert!(shown.ends_with("(no settings)"), "{shown}");
}

#[test]
fn it_tells_absence_from_what_it_cannot_read() {
    let shop = Workshop::new();
    shop.run(&format!(
        "make_disk disk.raw; make_ova in.ova; {OVERLAY}; head -c 20000 /dev/urandom >unknown
        cat stock.img unknown >partly; cat unknown out/overlay.img >after
        head -c -12 out/overlay.img | cat stock.img - >cut"
    ));
    let absent = shop.start("ignfetch-image show in.ova").finish();
    let expected = "in.ova: vmdk in an OVA\n/ostree/rhcos-1/initramfs.img: holds no ignfetch\n";
    assert_eq!((absent.code(), &*absent.stdout), (Some(3), expected));
    shop.refuses(
        "ignfetch-image show partly",
        "cannot tell whether it holds ignfetch",
    );
    shop.refuses(
        "ignfetch-image show cut",
        "cannot tell whether it holds ignfetch",
    );
    shop.refuses(
        "ignfetch-image show site.conf",
        "no disk image, initrd or overlay",
    );
    let shown = shop.sh("ignfetch-image show after");
    assert!(
        shown.contains(SHOWN) && shown.contains("warning: the part at byte"),
        "{shown}"
    );
}

#[test]
fn it_hides_secrets_wherever_they_stand() {
    let shop = Workshop::new();
    shop.write(
        "tree/etc/ignfetch.conf",
        "# CANARY\nreport=https://u:CANARY@sink.test/r?k=CANARY\nproxy=u:CANARY@proxy.test:3128\n\
         report-proxy=http://u:CANARY@proxy.test\nREPORT_TOKEN CANARY # CANARY\nca=data:,CANARY\n\
         exec=/bin/join --key CANARY\nheartbeat=CANARY\nCANARY\nfirstboot\nconsole=\x1b[2J\n",
    );
    shop.write(
        "tree/etc/ignfetch.cmdline",
        "ignfetch.report-token=CANARY ignfetch.deadline=5m\n",
    );
    let shown = shop.sh(&format!(
        "{ARCHIVE}; install -D programs/x86_64/ignfetch tree/usr/bin/ignfetch; archive tree >initrd
        ignfetch-image show initrd"
    ));
    let expected = "initrd: holds ignfetch 7.8.9 for x86_64
  report=https://sink.test/r
  proxy=[hidden] (bad: a proxy must be an http:// or https:// URL)
  report-proxy=http://proxy.test
  report-token=[hidden]
  ca=data:[hidden]
  exec=/bin/join [hidden]
  heartbeat=[hidden] (bad: it must be seconds, or a number with ms, s, m, h or d)
  [hidden] (bad: there is no such setting)
  firstboot=on
  console=\u{fffd}[2J
  ignfetch.report-token=[hidden]
  ignfetch.deadline=5m";
    assert_eq!(shown, expected);
}
