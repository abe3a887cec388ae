//! An edited image, from power-on.

use kit::guest::{Guest, HOST, coreos_system, prepared};
use kit::{Sandbox, Value};

use crate::workshop::Workshop;

#[test]
#[ignore = "tests/run long runs it"]
fn an_edited_qcow2_boots_through_grub_to_a_report_at_the_collector() {
    let (sandbox, shop) = (Sandbox::new(), Workshop::new());
    let (cluster, web) = (sandbox.cluster(), sandbox.http());
    let config = cluster.server.url_at(HOST, "/config/worker");
    web.file(
        "/worker.ign",
        kit::pointer("3.2.0", &config, cluster.authority),
    );
    let collector =
        shop.start("echo CANARY-1 >token; exec ignfetch-collector serve --write-token-file token");
    collector.wait_for_text("listening on");

    let arguments = format!(
        "ip=dhcp ignition.config.url={}",
        web.url_at(HOST, "/worker.ign")
    );
    shop.write(
        "stamp",
        format!("set ignition_network_kcmdline=\"{arguments}\"\n"),
    );
    // On a slow host a heartbeat could precede the NIC's driver, and the id would be no MAC.
    shop.write(
        "site.conf",
        format!("report=http://{HOST}:9622/v1/reports\nreport-token=CANARY-1\nheartbeat=20m\n"),
    );
    shop.run(&format!(
        r#"cp --sparse=always '{}/disk.img' disk.raw
        printf '%s\n' 'rm ignition.firstboot' 'write stamp ignition.firstboot' |
            debugfs -w -f - "disk.raw?offset=$((8 << 20))"
        qemu-img convert -O qcow2 disk.raw stock.qcow2
        ignfetch-image embed stock.qcow2 --settings site.conf --binary '{}' --out edited.qcow2"#,
        coreos_system("x86_64"),
        prepared("x86_64", "ignfetch"),
    ));

    let drive = format!(
        "if=virtio,format=qcow2,cache=unsafe,file={}",
        shop.path("edited.qcow2").display()
    );
    let machine = [
        "x86_64",
        "--memory=768",
        "--firmware=/usr/share/ovmf/OVMF.fd",
        "--",
        "-drive",
        &drive,
    ];
    let _guest = Guest::boot_in_suite("image", &machine);
    let fleet = shop.sh("ignfetch-collector status --wait 1 --through files --timeout 9m --json");
    let machine = &serde_json::from_str::<Value>(&fleet).unwrap()[0];
    assert_eq!(
        [&machine["id"], &machine["pool"]],
        ["52:54:00:12:34:56", "worker"]
    );
}
