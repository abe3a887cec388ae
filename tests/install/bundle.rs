//! A log bundle of real boots, gathered with the real journalctl.

use kit::{Behaviour, json};

use crate::ostree::{self, Machine};
use crate::shell;
use crate::site::BOOT;

/// The files that the installer's gathering takes from a bootstrap machine, in its layout.
const GATHER: &str = r#"
until [ "$(journalctl -u node-image-pull | grep -c 'not authorized')" -ge 4 ]; do sleep 5; done
mkdir -p /var/tmp/bootstrap && cd /var/tmp/bootstrap && mkdir journals network
cp -r /var/log/openshift services
for unit in bootkube kubelet node-image-pull release-image; do
    journalctl --boot --no-pager --output=short --unit=$unit >journals/$unit.log
done
journalctl -o with-unit --no-pager | gzip >journals/journal.log.gz
# The policy lets ip write to no such file.
ip addr | cat >network/ip-addr.txt
uname -n >network/hostname.txt
mount -o remount,rw /boot
tar -cf /boot/gathered.tar -C /var/tmp bootstrap
sync
systemctl --force poweroff
"#;

/// As CoreOS's initramfs has it.
const JOURNAL_ON_CONSOLE: &str = "loglevel=7 printk.devkmsg=on systemd.journald.forward_to_kmsg=1 systemd.journald.max_level_kmsg=info";

#[test]
#[ignore = "tests/run long runs it"]
fn the_bootstrap_machines_refused_pull_is_the_root_cause_of_masters_that_wait() {
    let machine = Machine::stock("bundle");
    let Machine { site, .. } = &machine;
    let mut config = ostree::config("bootstrap");
    let script =
        json!({"path": "/etc/gather", "contents": {"source": kit::encode::data_url(GATHER)}});
    config["storage"]["files"]
        .as_array_mut()
        .unwrap()
        .push(script);
    let unit = "[Service]\nExecStart=sh -e /etc/gather\n[Install]\nWantedBy=basic.target\n";
    let unit = json!({"name": "gather.service", "enabled": true, "contents": unit});
    config["systemd"]["units"]
        .as_array_mut()
        .unwrap()
        .push(unit);
    machine.give_config(&config.to_string());
    let console = machine.boot("bootstrap", "stand-in.pull-refused").finish();
    site.sandbox
        .write("demo-x7k2p-bootstrap-serial.log", console);
    site.debugfs(
        BOOT,
        &format!("dump gathered.tar {}", site.sandbox.path("gathered.tar")),
    );

    // As behind a balancer that has no server.
    site.cluster.server.play(Behaviour::Absent);
    for master in 0..2 {
        shell(
            r#"cp --sparse=always "$1/disk.img" "$2""#,
            &[&ostree::system(), &site.disk],
        );
        machine.give_config(&site.cluster.pointer("master"));
        let guest = machine.boot(&format!("master-{master}"), JOURNAL_ON_CONSOLE);
        guest.wait_for_text("attempt #12");
        site.sandbox.write(
            &format!("demo-x7k2p-master-{master}-serial.log"),
            guest.console(),
        );
    }

    let script = r#"cd "$1"; mkdir -p log-bundle-1/serial; mv ./*-serial.log log-bundle-1/serial
        tar -xf gathered.tar -C log-bundle-1; tar -czf log-bundle-1.tar.gz log-bundle-1
        cp log-bundle-1.tar.gz "$3"; "$2" decode log-bundle-1.tar.gz; "$2" decode log-bundle-1"#;
    let collector = kit::binary("ignfetch-collector").display().to_string();
    let kept = kit::repository()
        .join("target/artifacts/install")
        .display()
        .to_string();
    let both = shell(script, &[&site.sandbox.path(""), &collector, &kept]).stdout;
    let (table, again) = both.split_at(both.len() / 2);
    assert_eq!(table, again);
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = [
        "Root cause, on 1 machine: BOOTSTRAP_NO_IMAGE",
        "not authorized",
        "2 machines: Waiting for ",
        "Machines: demo-x7k2p-master-",
        " 3 machines: ",
    ];
    let places = expected.map(|it| {
        words
            .find(it)
            .unwrap_or_else(|| panic!("{it} is not in {table}"))
    });
    assert!(places.is_sorted() && !table.contains("balancer"), "{table}");
    // Their order depends on how fast each booted.
    let waiting = &words[places[3]..];
    for master in ["demo-x7k2p-master-0", "demo-x7k2p-master-1"] {
        assert!(waiting.contains(master), "{table}");
    }
}
