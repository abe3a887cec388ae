//! What post-install makes of a disk when nothing goes wrong.

use std::fs;
use std::os::unix::fs::MetadataExt;

use kit::Sandbox;

use crate::boot_directory::*;
use crate::shell;

#[test]
fn the_entry_boots_one_initrd_that_ends_in_the_overlay() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "x86_64");
    let entry = boot.read(ENTRY);
    boot.add().success();
    assert!(boot.has_settings(INITRD, SETTINGS));
    assert_eq!(boot.read(ENTRY), entry);
    assert_eq!(fs::metadata(boot.at(INITRD)).unwrap().mode() & 0o777, 0o600);
    assert!(boot.zipl_runs().is_empty());
}

#[test]
fn a_second_run_changes_nothing_and_undo_gives_everything_back() {
    for arch in ["x86_64", "s390x"] {
        let sandbox = Sandbox::new();
        let boot = BootDirectory::new(&sandbox, arch);
        let stock = boot.snapshot();
        boot.add().success();
        let once = (boot.snapshot(), boot.zipl_runs());
        assert!(boot.add().success().stderr.contains("already has"));
        assert_eq!((boot.snapshot(), boot.zipl_runs()), once);
        for _ in 0..2 {
            boot.undo().success();
            assert_eq!(boot.snapshot(), stock);
            assert!(arch != "s390x" || boot.recorded_initrd() == INITRD);
        }
    }
}

#[test]
fn a_newer_script_takes_the_place_of_an_older_one() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "x86_64");
    let stock = boot.snapshot();
    boot.build("x86_64", "heartbeat=1\n");
    boot.add().success();
    let first = boot.read(INITRD);
    boot.build("x86_64", "heartbeat=2\n");
    boot.add().success();
    assert!(boot.has_settings(INITRD, "heartbeat=2\n"));
    boot.build("x86_64", "heartbeat=1\n");
    boot.add().success();
    assert!(boot.read(INITRD) == first);
    boot.undo().success();
    assert_eq!(boot.snapshot(), stock);
}

#[test]
fn each_entry_gets_it_in_its_last_initrd_however_that_is_written() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "aarch64");
    let entries = [
        ("two-lines", "initrd /early\ninitrd\t/two-lines.img\n"),
        ("grub", "initrd /early /grub.img $tuned_initrd\n"),
        ("prefixed", "# initrd /early\ninitrd /boot/prefixed.img\n"),
        ("dos", "title DOS\r\n  initrd dos.img\r"),
    ];
    for (name, lines) in entries {
        boot.write(&format!("loader/entries/{name}.conf"), lines);
        boot.write(&format!("{name}.img"), stock_initrd());
    }
    boot.write("early", "microcode");
    boot.write("loader/entries/rollback.conf", boot.read(ENTRY));
    boot.write("loader/entries/shell.conf", "efi /shell.efi\n");
    assert_eq!(boot.add().success().stderr.matches("added to").count(), 5);
    for (name, _) in entries {
        assert!(
            boot.has_settings(&format!("{name}.img"), SETTINGS),
            "{name}"
        );
    }
    assert_eq!(boot.read("early"), b"microcode");
}

#[test]
fn our_kernel_arguments_go_along_except_those_about_the_installers_config() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "x86_64");
    let ours =
        r#"ignfetch.firstboot ignfetch.no-proxy="a, b" ignfetch.report=syslog://127.0.0.1:9"#;
    sandbox.set_cmdline(&format!(
        "ip=dhcp ignfetch.hash=sha256-00 {ours} ignfetch.ca=/x note=\"a ignfetch.json\""
    ));
    boot.add().success();
    let on_a_build_host = boot.added_to(INITRD);
    assert!(!on_a_build_host.contains_key("etc/ignfetch.cmdline"));

    sandbox.install("/run/ostree-live", "");
    sandbox.install("/run/ignfetch/machine-id", "52:54:00:00:00:07\n");
    boot.add().success();
    assert!(boot.added_to(INITRD)["etc/ignfetch.id"].starts_with(b"52:54:00:00:00:07\n"));
    let carried = &boot.added_to(INITRD)["etc/ignfetch.cmdline"];
    assert_eq!(String::from_utf8_lossy(carried), format!("{ours}\n"));
}

#[test]
fn zipl_gets_the_combined_initrd_and_the_first_boot_arguments() {
    let stamps = [
        (Some(""), " ignition.firstboot"),
        (
            Some("set ignition_network_kcmdline=\"rd.neednet=1 ip=dhcp\"\n"),
            " ignition.firstboot rd.neednet=1 ip=dhcp",
        ),
        (None, ""),
    ];
    for (stamp, arguments) in stamps {
        let sandbox = Sandbox::new();
        let boot = BootDirectory::new(&sandbox, "s390x");
        let older = format!("options older\nlinux /{KERNEL}\ninitrd /{INITRD}\n");
        boot.write("loader/entries/ostree-0.conf", older);
        match stamp {
            Some(text) => boot.write("ignition.firstboot", text),
            None => fs::remove_file(boot.at("ignition.firstboot")).unwrap(),
        }
        boot.add().success();
        let (target, image, ramdisk) = (&boot.path, boot.at(KERNEL), boot.at(INITRD));
        let expected = format!(
            "--noninteractive|--target|{target}|--image|{image}|--ramdisk|{ramdisk}|\
             --parameters|{OPTIONS}{arguments}"
        );
        assert_eq!(boot.zipl_runs(), [expected]);
        assert!(boot.has_settings(&boot.recorded_initrd(), SETTINGS));
    }
}

#[test]
fn ostree_keeps_it_for_the_same_kernel_and_leaves_nothing_once_that_is_gone() {
    const OSTREE: &str = r#"
        cd "$1"
        export OSTREE_SYSROOT_DEBUG=mutable-deployments,no-xattrs
        admin() { ostree admin "$1" --sysroot=. "${@:2}"; }
        deploy() { admin deploy --os=rhcos "$@" rhcos; }
        commit() {
            echo "$1" >tree/usr/lib/modules/1/vmlinuz
            ostree commit --repo=ostree/repo --branch=rhcos --tree=dir=tree
        }
    "#;
    let sandbox = Sandbox::new();
    let boot = BootDirectory::empty(&sandbox, "x86_64");
    let ostree = |steps: &str| shell(&format!("{OSTREE}{steps}"), &[&boot.path]).stdout;
    let default_initrd = || {
        let path = ostree("cat boot/loader/entries/* | sed -n 's|^initrd ||p' | tail -n 1");
        format!("boot{}", path.trim_end())
    };
    boot.write("tree/usr/lib/modules/1/initramfs.img", stock_initrd());
    boot.write("tree/usr/lib/os-release", "ID=rhcos\n");
    boot.write("tree/usr/etc/hostname", "");
    ostree("ostree admin init-fs .; admin os-init rhcos; commit old; deploy");

    boot.run(&[&boot.at("boot")]).success();
    ostree("ostree fsck --repo=ostree/repo; deploy --karg=nosmt");
    assert!(boot.has_settings(&default_initrd(), SETTINGS));

    ostree("commit new; deploy; admin undeploy 1");
    assert!(boot.added_to(&default_initrd()).is_empty());
    assert_eq!(ostree("find boot/ostree -type f").lines().count(), 2);
}

#[test]
fn what_the_first_release_appended_is_undone_or_replaced() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "x86_64");
    let stock = boot.snapshot();
    let released = [&stock_initrd()[..], include_bytes!("data/addition-1")].concat();
    for replaces in [false, true] {
        boot.write(INITRD, &released);
        assert!(boot.has_settings(INITRD, "heartbeat=1\n"));
        if replaces {
            boot.add().success();
            assert!(boot.has_settings(INITRD, SETTINGS));
            assert!(!boot.added_to(INITRD).contains_key("released"));
        }
        boot.undo().success();
        assert_eq!(boot.snapshot(), stock);
    }
}

#[test]
fn the_assembled_scripts_are_shellcheck_clean() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::empty(&sandbox, "x86_64");
    let wrapper = sandbox.path("out/get-post-install");
    shell(r#"shellcheck "$@""#, &[&boot.script, &wrapper]);
}
