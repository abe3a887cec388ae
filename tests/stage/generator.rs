//! The drop-ins are made from whatever units the image has.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use kit::{Process, Sandbox, ignition};

pub const GENERATOR: &str =
    "initramfs/overlay/usr/lib/systemd/system-generators/ignfetch-generator";

/// An image whose `/usr/bin/ignfetch` is `program`.
pub fn image(program: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.overlay("/usr/bin");
    sandbox.install("/usr/bin/ignfetch", "");
    fs::remove_file("/usr/bin/ignfetch").unwrap();
    symlink(program, "/usr/bin/ignfetch").unwrap();
    sandbox
}

/// The command lines that the generator puts in place of those of a disks unit.
fn drop_in_for(sandbox: &Sandbox, unit: &str) -> Option<Vec<String>> {
    sandbox.install("/run/systemd/system/ignition-disks.service", unit);
    let directory = tempfile::tempdir().unwrap();
    Process::start(Command::new(kit::repository().join(GENERATOR)).arg(directory.path()))
        .finish()
        .success();
    assert!(
        !directory.path().join("ignition-files.service.d").exists(),
        "absent units get no drop-in"
    );
    let drop_in = fs::read_to_string(
        directory
            .path()
            .join("ignition-disks.service.d/00-ignfetch.conf"),
    )
    .ok()?;
    let commands = drop_in
        .strip_prefix("[Service]\nSyslogIdentifier=ignition\nExecStart=\n")
        .unwrap();
    Some(
        commands
            .lines()
            .map(|line| line.strip_prefix("ExecStart=").unwrap().into())
            .collect(),
    )
}

fn debians_unit() -> String {
    fs::read_to_string(Path::new(ignition::BINARY).with_file_name("ignition-disks.service"))
        .unwrap()
}

#[test]
fn the_units_own_command_line_is_kept() {
    let sandbox = image(&kit::binary("ignfetch"));
    for (unit, commands) in [
        (
            debians_unit().as_str(),
            &[
                "/usr/bin/ignfetch stage -- /usr/bin/ignition --root=/sysroot --platform=${PLATFORM_ID} --stage=disks",
            ][..],
        ),
        (
            "ExecStart=/usr/bin/ignition --stage=disks ${IGNITION_ARGS}",
            &["/usr/bin/ignfetch stage -- /usr/bin/ignition --stage=disks ${IGNITION_ARGS}"],
        ),
        (
            "ExecStart = -/bin/ignition --oem=${OEM_ID}\\\n# why\n--stage=disks\n",
            &["-/usr/bin/ignfetch stage -- /bin/ignition --oem=${OEM_ID} --stage=disks"],
        ),
        (
            "ExecStart=/bin/first %n\n#ExecStart=/bin/no\nExecStart=ignition -stage disks\nExecStop=/usr/bin/ignition -stage umount\n",
            &[
                "/bin/first %n",
                "/usr/bin/ignfetch stage -- ignition -stage disks",
            ],
        ),
    ] {
        assert_eq!(drop_in_for(&sandbox, unit).unwrap(), commands);
    }
}

#[test]
fn a_unit_that_runs_something_else_is_left_alone() {
    let sandbox = image(&kit::binary("ignfetch"));
    assert_eq!(
        drop_in_for(
            &sandbox,
            "ExecStart=/usr/bin/ignition-wrapper --stage=disks\n"
        ),
        None
    );
    assert_eq!(
        drop_in_for(
            &sandbox,
            "ExecStart=/usr/bin/ignfetch stage -- /usr/bin/ignition --stage=disks\n"
        ),
        None
    );
}

#[test]
fn a_kernel_argument_switches_it_off() {
    let sandbox = image(&kit::binary("ignfetch"));
    sandbox.set_cmdline("quiet rd.ignfetch=0");
    assert_eq!(drop_in_for(&sandbox, &debians_unit()), None);
}

#[test]
fn a_binary_that_cannot_run_is_not_put_in_the_way() {
    assert_eq!(
        drop_in_for(&image(Path::new("/dev/null")), &debians_unit()),
        None
    );
}
