//! What PID 1 does for the hardware.

use std::io::Write;
use std::os::unix::net::UnixStream;

use kit::json;

use crate::image::{Arch, shell};
use crate::rig::Rig;
use crate::verdict::Verdict;

on_each_architecture!(a_nic_that_comes_late_gets_its_driver);

fn a_nic_that_comes_late_gets_its_driver(arch: Arch) {
    let mut rig = Rig::new(arch);
    let monitor = rig.sandbox.path("monitor");
    rig.offer_pointer().options(&["--network", "none"]);
    rig.qemu(&format!(
        "-netdev user,id=late -monitor unix:{monitor},server,nowait"
    ));
    let nic = if arch == Arch::S390x {
        "virtio-net-ccw"
    } else {
        rig.qemu("-device pcie-root-port,id=bay,chassis=1");
        "virtio-net-pci,bus=bay,romfile="
    };
    let guest = rig.boot();
    let report = guest.wait_for_code("NET_NO_DEVICE");
    report.expect("NET_NO_DEVICE", "waiting", json!({}));

    let mut monitor = UnixStream::connect(monitor).unwrap();
    writeln!(monitor, "device_add {nic},netdev=late").unwrap();
    guest.expect_success();
}

/// The modules of the plain image, after `edit` has run in their directory. `pack NAME SUFFIX
/// COMMAND...` compresses one and mends the index, which Debian's depmod cannot do for gzip.
fn edited_modules(rig: &Rig, arch: Arch, edit: &str) -> String {
    const PRELUDE: &str = r#"
        mkdir "$2"
        cpio --extract --quiet --directory "$2" < <(gzip -dc "$1/standalone.img")
        cd "$2"/lib/modules/*
        pwd
        pack() {
            "${@:3}" "$(find . -name "$1.ko")"
            sed -i "s,/$1\.ko,&.$2,g" modules.dep
        }
    "#;
    let arguments: [&dyn AsRef<_>; 2] = [&arch.plain_image(), &rig.sandbox.path("unpacked")];
    shell(&format!("{PRELUDE}{edit}"), &arguments).trim().into()
}

on_each_architecture!(compressed_modules_are_loaded_in_dependency_order);

fn compressed_modules_are_loaded_in_dependency_order(arch: Arch) {
    let mut rig = Rig::new(arch);
    let edit = "pack virtio_net xz xz; pack net_failover zst zstd -q --rm; pack failover gz gzip";
    let modules = edited_modules(&rig, arch, edit);
    rig.build_with(&["--modules", &modules]).offer_pointer();
    rig.boot().expect_success();
}

#[test]
fn a_damaged_module_is_named_and_so_is_the_nic_it_leaves_unbound() {
    let mut rig = Rig::new(Arch::Aarch64);
    let edit = "pack virtio_net xz xz; truncate -s 9000 kernel/drivers/net/virtio_net.ko.xz";
    let modules = edited_modules(&rig, Arch::Aarch64, edit);
    let guest = rig
        .build_with(&["--modules", &modules])
        .offer_pointer()
        .boot();
    let report = guest.wait_for_code("NET_NO_DEVICE");
    report.expect(
        "NET_NO_DEVICE",
        "waiting",
        json!({ "unbound": ["virtio0"] }),
    );
    guest.wait_for_text("cannot load the module virtio_net: its compressed data is damaged");
}

#[test]
fn a_qeth_device_that_is_not_attached_is_reported() {
    let mut rig = Rig::new(Arch::S390x);
    let argument = "rd.znet=qeth,0.0.bdf0,0.0.bdf1,0.0.bdf2,layer2=1";
    rig.offer_pointer().options(&["--network", "none"]);
    let report = rig.append(argument).boot().wait_for_code("NET_ARGS_UNMET");
    report.expect("NET_ARGS_UNMET", "waiting", json!({ "argument": argument }));
}

#[test]
fn a_machine_without_entropy_says_so_and_gathers_some() {
    let mut rig = Rig::new(Arch::Aarch64);
    // Time that counts instructions keeps a busy host from adding timer interrupts, and so entropy.
    rig.qemu("-machine dtb-randomness=off -icount shift=0");
    let guest = rig.offer_pointer().boot();
    let report = guest.wait_for_code("HOST_NO_ENTROPY");
    report.expect("HOST_NO_ENTROPY", "waiting", json!({}));
    guest.expect_success();
}
