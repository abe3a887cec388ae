//! Whatever happens to post-install, the disk still boots.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use kit::{Process, Sandbox};

use crate::boot_directory::*;
use crate::shell;

/// Each initrd that a boot loader would load is the stock one, or that and a whole addition.
#[track_caller]
fn assert_bootable(boot: &BootDirectory, arch: &str) {
    let mut loaded = vec![INITRD.to_owned()];
    if arch == "s390x" {
        loaded.push(boot.recorded_initrd());
    }
    for name in loaded {
        assert!(boot.read(&name) == stock_initrd() || boot.has_settings(&name, SETTINGS));
    }
}

/// Says whether the run was killed, as it is after that many changes to the disk.
fn run_until_killed(boot: &BootDirectory, options: &[&str], changes: u32) -> bool {
    let mut command = boot.command();
    let power_cut = kit::repository().join("tests/install/mocks/power-cut.sh");
    command
        .env("BASH_ENV", power_cut)
        .env("WATCHED", &boot.path);
    command.env("CHANGES_LEFT", changes.to_string());
    let output = Process::start(command.args(options).arg(&boot.path)).finish();
    assert!(matches!(output.code(), None | Some(0)), "{output}");
    output.code().is_none()
}

#[test]
fn killed_after_any_change_it_leaves_a_bootable_disk_that_the_next_run_puts_right() {
    for (arch, least_kills) in [("x86_64", 4), ("s390x", 7)] {
        let sandbox = Sandbox::new();
        let boot = BootDirectory::on_ext4(&sandbox, arch);
        let stock = boot.snapshot();
        boot.add().success();
        let added = boot.snapshot();
        boot.undo().success();
        let finish = |options: &[&str], expected: &str| {
            assert_bootable(&boot, arch);
            boot.run(&[options, &[&boot.path]].concat()).success();
            assert_eq!(boot.snapshot(), expected);
            assert!(arch != "s390x" || boot.recorded_initrd() == INITRD);
        };
        let mut changes = 1;
        while run_until_killed(&boot, &[], changes) {
            finish(&[], &added);
            run_until_killed(&boot, &["--undo"], changes);
            let mode = fs::metadata(boot.at(INITRD)).unwrap().mode() & 0o777;
            let is_stock = boot.read(INITRD) == stock_initrd();
            assert!(is_stock || mode == 0o600, "others can read the settings");
            if is_stock {
                // The record of the former mode has gone with the settings.
                fs::set_permissions(boot.at(INITRD), Permissions::from_mode(0o644)).unwrap();
            }
            finish(&["--undo"], &stock);
            changes += 1;
        }
        assert!(changes > least_kills, "{arch}: only {changes} states");
    }
}

#[test]
fn however_little_room_there_is_the_initrd_is_whole() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::on_ext4(&sandbox, "s390x");
    let leave_free = |kib: &str| {
        let script = r#"
            rm -f "$1/filler"; sync -f "$1"
            fallocate --length $(($(df -k --output=avail "$1" | tail -n 1) - $2))K "$1/filler""#;
        shell(script, &[&boot.path, kib]);
    };
    // The stock initrd takes 586 blocks of 1 KiB, so the last fails within the overlay.
    for kib in ["0", "300", "586"] {
        leave_free(kib);
        let before = boot.snapshot();
        assert_refused(&boot.add(), 1, "are free), so it is unchanged");
        assert_eq!(boot.snapshot(), before);
        assert_eq!(boot.recorded_initrd(), INITRD);
    }
    leave_free("600");
    boot.add().success();
    assert!(boot.has_settings(&boot.recorded_initrd(), SETTINGS));

    boot.build("x86_64", SETTINGS);
    leave_free("0");
    boot.undo().success();
    assert!(boot.read(INITRD) == stock_initrd());
}

#[test]
fn when_zipl_fails_the_recorded_initrd_is_kept_until_it_succeeds() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::on_ext4(&sandbox, "s390x");
    let stock = boot.snapshot();
    let fails = sandbox.write("bin/zipl.fails", "");
    for run in [boot.add(), boot.add(), boot.undo()] {
        assert_refused(&run, 1, "zipl failed");
        assert!(boot.read(&boot.recorded_initrd()) == stock_initrd());
    }
    fs::remove_file(fails).unwrap();
    boot.undo().success();
    assert_eq!(
        (boot.snapshot(), boot.recorded_initrd()),
        (stock, INITRD.to_owned())
    );
}

#[test]
fn a_disk_that_it_cannot_serve_is_left_alone_and_the_cause_is_named() {
    let x86_kernel = [&[0; 0x202][..], b"HdrS"].concat();
    let second = "loader/entries/second.conf";
    let faults: [(&str, &[u8], &str); 7] = [
        (
            second,
            b"initrd /gone.img\n",
            "/gone.img, which does not exist",
        ),
        (second, b"initrd /../../etc/hosts\n", "leads out of"),
        (ENTRY, b"efi /shell.efi\n", "no entry in"),
        (KERNEL, &x86_kernel, "is for s390x, but"),
        (INITRD, b"", "is empty"),
        (INITRD, b"data\0\0\0\0#BOOTCONFIG\n", "ends in a bootconfig"),
        ("ignition.firstboot", b"set other=1\n", "cannot make out"),
    ];
    for (name, content, words) in faults {
        let sandbox = Sandbox::new();
        let boot = BootDirectory::new(&sandbox, "s390x");
        boot.write(name, content);
        let before = boot.snapshot();
        assert_refused(&boot.add(), 1, words);
        assert_eq!(boot.snapshot(), before);
    }
}

#[test]
fn what_the_system_lacks_is_found_before_anything_changes() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::on_ext4(&sandbox, "s390x");
    let before = boot.snapshot();
    fs::remove_file(sandbox.path("bin/zipl")).unwrap();
    assert_refused(&boot.add(), 1, "zipl is missing");
    let secure_execution = "mount -t tmpfs none /sys/firmware
        mkdir /sys/firmware/uv; echo 1 >/sys/firmware/uv/prot_virt_guest";
    shell(secure_execution, &[]);
    assert_refused(&boot.add(), 1, "Secure Execution");
    shell(r#"mount -o remount,ro "$1""#, &[&boot.path]);
    assert_refused(&boot.add(), 1, "remount,rw");
    assert_eq!(boot.snapshot(), before);
}

#[test]
fn wrong_arguments_are_explained() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::empty(&sandbox, "x86_64");
    assert!(boot.run(&["--help"]).success().stdout.starts_with("Usage"));
    assert_refused(&boot.run(&[]), 2, "no BOOTDIR or DISK");
    assert_refused(&boot.run(&[""]), 2, "is empty");
    assert_refused(&boot.run(&["--undo"]), 2, "needs BOOTDIR");
    assert_refused(&boot.run(&["--force"]), 2, "unknown option '--force'");
    assert_refused(&boot.run(&[&boot.path, "--undo"]), 2, "unexpected");
    assert_refused(&boot.run(&["/run/nowhere"]), 1, "does not exist");
    assert_refused(&boot.run(&[&boot.script]), 1, "not a block device");
    assert_refused(&boot.add(), 1, "has no loader/entries");
}

#[test]
fn a_script_that_was_cut_or_damaged_changes_nothing() {
    let sandbox = Sandbox::new();
    let boot = BootDirectory::new(&sandbox, "x86_64");
    let (script, before) = (fs::read_to_string(&boot.script).unwrap(), boot.snapshot());
    for lost in [3, 40, 200] {
        fs::write(&boot.script, &script[..script.len() - lost]).unwrap();
        assert_ne!(boot.add().code(), Some(0));
    }
    // The overlay's first bytes, in base64.
    fs::write(&boot.script, script.replace("\nH4sI", "\nH4sJ")).unwrap();
    assert_refused(&boot.add(), 1, "damaged");
    assert_eq!(boot.snapshot(), before);
}
