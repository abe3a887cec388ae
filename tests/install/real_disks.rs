//! What only a guest's kernel can show: a disk with two paths, and the real zipl.

use kit::guest::{Guest, HOST, coreos_system, prepared};
use kit::{Sandbox, json};

use crate::guest::{self, SINK_URL};
use crate::shell;

/// Runs shell text as a live boot would, with `/post-install` at hand and `disk` as `/dev/vda`.
fn run_steps(
    sandbox: &Sandbox,
    arch: &str,
    steps: &str,
    settings: &str,
    devices: &[&str],
) -> String {
    let system = coreos_system(arch);
    guest::build(sandbox, arch, settings, &prepared(arch, "overlay.img"));
    sandbox.write("tree/steps/steps", steps);
    let lay_out = r#"
        source scripts/lib/cpio.sh
        cp tests/install/run-steps "$2/tree"
        cd "$2"
        cp dist/post-install tree/steps
        cp --sparse=always "$1/disk.img" disk
        { cat "$1/initrd.img"; write_cpio tree | gzip; } >initrd"#;
    shell(lay_out, &[&system, &sandbox.path("")]);
    let machine = [
        [arch, "--memory=512"],
        ["--kernel", &format!("{system}/vmlinuz")],
        ["--initrd", &sandbox.path("initrd")],
        ["--disk", &sandbox.path("disk")],
        ["--append=quiet rdinit=/run-steps", "--"],
    ];
    let arguments = [machine.as_flattened(), devices].concat();
    let console = Guest::boot_in_suite("install", &arguments).finish();
    assert!(console.contains("All steps have passed."), "{console}");
    console
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_disk_with_two_paths_counts_once_with_or_without_a_multipath_map() {
    let steps = r#"
        debugfs -w -R 'rm ignition.firstboot' /dev/vda2
        /usr/lib/systemd/systemd-udevd --daemon
        modprobe --all virtio_scsi sd_mod dm-multipath dm-service-time
        until [[ -e /dev/sda2 && -e /dev/sdb2 ]]; do sleep 1; done
        udevadm settle
        ./post-install
        ./post-install --undo /dev/sdb
        multipath -i /dev/sda
        udevadm settle
        lsblk --raw --output TYPE /dev/sdb | grep -x mpath
        ./post-install
        ./post-install --undo /dev/dm-0"#;
    let sandbox = Sandbox::new();
    let lun = sandbox.path("lun");
    let copy = r#"cp --sparse=always "$1/disk.img" "$2""#;
    shell(copy, &[&coreos_system("x86_64"), &lun]);
    let path = |id| {
        format!(
            " -drive if=none,id={id},format=raw,file={lun},file.locking=off \
             -device scsi-hd,drive={id},serial=lun,wwn=0x5000c50015ea71ac"
        )
    };
    let devices = format!("-device virtio-scsi-pci{}{}", path("a"), path("b"));
    let devices: Vec<_> = devices.split_whitespace().collect();
    let console = run_steps(&sandbox, "x86_64", steps, "", &devices);
    let count = |words| console.matches(words).count();
    assert_eq!(
        (count("added to"), count("removed from")),
        (2, 2),
        "{console}"
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn on_s390x_the_disk_boots_with_ignfetch_after_the_real_zipl_has_run() {
    // Up to the hook, this is what coreos-installer does once it has written the image.
    let steps = r#"
        mount /dev/vda2 /mnt
        install -D /worker.ign /mnt/ignition/config.ign
        zipl --target /mnt --image /mnt/ostree/*/vmlinuz --ramdisk /mnt/ostree/*/initramfs.img \
            --parameters "$(sed -n 's/^options //p' /mnt/loader/entries/*.conf) ignition.firstboot"
        echo 'set ignition_network_kcmdline="ip=dhcp ignfetch.heartbeat=17"' >/mnt/ignition.firstboot
        umount /mnt
        ./post-install"#;
    let sandbox = Sandbox::new();
    let (sink, cluster) = (guest::sink(&sandbox), sandbox.cluster());
    let url = cluster.server.url_at(HOST, "/config/worker");
    sandbox.write(
        "tree/steps/worker.ign",
        kit::pointer("3.2.0", &url, cluster.authority),
    );
    let console = run_steps(
        &sandbox,
        "s390x",
        steps,
        &format!("report={SINK_URL}\n"),
        &[],
    );
    assert_eq!(
        console.matches("Preparing boot device").count(),
        2,
        "{console}"
    );

    let firmware = "--firmware=/usr/share/qemu/s390-ccw.img";
    let machine = [
        "s390x",
        "--memory=512",
        firmware,
        "--disk",
        &sandbox.path("disk"),
    ];
    let guest = Guest::boot("install/zipl-disk", &machine);
    let fetched = guest::wait_for_report(&guest, &sink, |it| it.event() == "done");
    fetched.expect("", "ok", json!({}));
    assert_eq!(
        (&fetched["stage"], &fetched["heartbeat_s"]),
        (&json!("fetch"), &json!(17))
    );
    guest.wait_for_text("files done: ok");
}
