//! The stages `join` and `ready` with a real kubelet, in a guest, and a real API server.

use kit::control_plane::{ControlPlane, kubeconfig};
use kit::guest::{Guest, HOST, coreos_system, prepared};
use kit::pki::Authority;
use kit::{Report, Sandbox, Value, encode, json};

use crate::guest::{self, SINK_URL};
use crate::shell;

const NODE: &str = "worker-0.demo.test";
const ARGUMENTS: &str = "quiet mitigations=off systemd.show_status=0 root=LABEL=root rw \
    systemd.default_timeout_start_sec=900 ignition.firstboot ignition.platform.id=qemu \
    ignfetch.heartbeat=5 ignfetch.stuck-after=60";

/// The kubelet gets no pods here, and so needs few of a node's parts.
const KUBELET_CONFIG: &str = "
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
rotateCertificates: true
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
";
/// With this the runtime calls its network ready. No pod ever uses it.
const NETWORK: &str = r#"{"cniVersion":"1.0.0","name":"pods","plugins":[{"type":"loopback"}]}"#;
/// The units take their steps when ignfetch has seen the fault before.
const AWAIT: &str = r#"until journalctl -t ignfetch | grep -q "$1"; do sleep 3; done"#;
const MOVE_TO_BRIDGE: &str = r#"
sh /etc/await JOIN_BLOCKED
for module in llc stp bridge; do insmod /mnt/$module.ko; done
nic=$(ip route show default | cut -d ' ' -f 5)
systemctl stop NetworkManager
ip address flush dev "$nic"
ip link add br-ex type bridge
ip link set "$nic" up master br-ex
ip link set br-ex up
ip address add 10.0.2.16/24 dev br-ex
ip route add default via 10.0.2.2
"#;

/// A worker's units under their names and in their order. Its kubelet starts with a bad config.
fn node_config(authority: &Authority) -> String {
    let bootstrap = kubeconfig(HOST, authority, "CANARY-token");
    let broken = format!("{KUBELET_CONFIG}maxPods: -1\n");
    let files = [
        ("/etc/hostname", NODE),
        ("/etc/kubernetes/kubeconfig", &bootstrap),
        ("/etc/kubernetes/kubelet.conf", &broken),
        ("/etc/await", AWAIT),
        ("/etc/network.conflist", NETWORK),
        ("/etc/cni/net.d/.keep", ""),
        ("/etc/move-to-bridge", MOVE_TO_BRIDGE),
    ];
    let units = [
        (
            "mnt.mount",
            "[Mount]\nWhat=/dev/disk/by-id/virtio-disk1\nWhere=/mnt\nOptions=ro",
        ),
        (
            "ovs-configuration.service",
            "[Unit]\nAfter=mnt.mount NetworkManager.service
            [Service]\nType=oneshot\nExecStart=sh -e /etc/move-to-bridge",
        ),
        (
            "kubelet-dependencies.target",
            "[Unit]\nRequires=ovs-configuration.service\nAfter=ovs-configuration.service",
        ),
        (
            "crio.service",
            "[Unit]\nAfter=kubelet-dependencies.target
            [Service]\nType=notify\nExecStart=/mnt/containerd",
        ),
        (
            "kubelet.service",
            "[Unit]\nRequires=crio.service\nAfter=crio.service kubelet-dependencies.target
            [Service]\nType=notify\nRestart=always\nRestartSec=10
            ExecStart=/mnt/kubelet --v=2 --config=/etc/kubernetes/kubelet.conf \
            --bootstrap-kubeconfig=/etc/kubernetes/kubeconfig --kubeconfig=/var/lib/kubelet/kubeconfig",
        ),
        (
            "mend.service",
            "[Service]\nExecStart=sh -c 'sh /etc/await JOIN_KUBELET_RESTARTS; \
            sed -i /maxPods/d /etc/kubernetes/kubelet.conf; \
            sh /etc/await NODE_NOT_READY; cp /etc/network.conflist /etc/cni/net.d/; \
            while systemctl -q is-active ignfetch-firstboot; do sleep 3; done; systemctl --force poweroff'",
        ),
        (
            "show.service",
            "[Service]\nStandardOutput=file:/dev/console
            ExecStart=journalctl -f -n all -o cat -u kubelet -u ovs-configuration",
        ),
    ];
    let file =
        |(path, text)| json!({ "path": path, "contents": { "source": encode::data_url(text) } });
    let unit = |(name, text)| {
        let contents = format!("{text}\n[Install]\nWantedBy=multi-user.target\n");
        json!({ "name": name, "enabled": true, "contents": contents })
    };
    let config = json!({
        "ignition": { "version": "3.3.0" },
        "storage": { "files": files.map(file) },
        "systemd": { "units": units.map(unit) },
    });
    config.to_string()
}

fn boot(sandbox: &Sandbox, tools: &str, config: &str) -> Guest {
    let system = coreos_system("x86_64");
    let script = r#"cat "$1/initrd.img" "$2" >"$4/initrd.img"
        cp --sparse=always "$1/disk.img" "$3/node.img" "$4""#;
    let overlay = prepared("x86_64", "overlay.img");
    shell(script, &[&system, &overlay, tools, &sandbox.path("")]);
    let arguments = [
        ["x86_64", "--memory=1024"],
        ["--kernel", &format!("{system}/vmlinuz")],
        ["--initrd", &sandbox.path("initrd.img")],
        ["--disk", &sandbox.path("disk.img")],
        ["--disk", &sandbox.path("node.img")],
        ["--pointer", &sandbox.write("config.ign", config)],
        ["--append", ARGUMENTS],
        ["--append", &format!("ignfetch.report={SINK_URL}")],
    ];
    Guest::boot_in_suite("install", arguments.as_flattened())
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_real_kubelet_is_followed_through_each_fault_until_its_node_is_ready() {
    let tools = shell("qemu/coreos/build-node", &[]).stdout;
    let sandbox = Sandbox::new();
    let (sink, authority) = (guest::sink(&sandbox), Authority::new("cluster"));
    let mut cluster = ControlPlane::new(&sandbox, &authority);
    let mut guest = boot(&sandbox, tools.trim_end(), &node_config(&authority));
    let seen = |code: &str, key: &str, words: &str| {
        let has_words = |value: &Value| !value.is_null() && value.to_string().contains(words);
        let wanted = |it: &Report| it.code() == code && has_words(&it["evidence"][key]);
        guest::wait_for_report(&guest, &sink, wanted)
    };

    seen("JOIN_BLOCKED", "unit", "ovs-configuration.service");
    let restarts = seen("JOIN_KUBELET_RESTARTS", "error", "maxPods");
    assert_eq!(restarts["machine"]["addresses"][0], "10.0.2.16");
    let no_api = seen("JOIN_KUBELET_ERROR", "error", "connection refused");
    assert!(no_api["hint"].to_string().contains("balancer"), "{no_api}");

    cluster.start();
    let pending = seen("JOIN_CSR_PENDING", "node", NODE);
    assert!(pending["hint"].to_string().contains("oc get csr"));
    let mut listed = String::new();
    kit::wait_until("the request is listed", || {
        listed = cluster.oc("get csr").success().stdout;
        listed.contains("Pending")
    });
    let name = listed.split_whitespace().find(|it| it.starts_with("csr-"));
    let name = name.unwrap();
    (cluster.oc(&format!("adm certificate approve {name}"))).success();
    assert_eq!(
        seen("JOIN_CSR_PENDING", "approved", "true")["evidence"]["csr"],
        name
    );

    cluster.start_signer();
    seen("NODE_NOT_READY", "error", "NetworkPluginNotReady");
    let is_last = |it: &Report| it["more"] == false;
    let done = guest::wait_for_report(&guest, &sink, is_last);
    done.expect("", "ok", json!({ "node": NODE }));
    assert_eq!(done["stage"], "ready");
    kit::wait_until("the API agrees", || {
        cluster.oc("get nodes").success().stdout.contains(" Ready ")
    });
    // It powers off once the program has ended.
    guest.finish();
    let ids = |it: &Report| it["machine"]["id"] == done["machine"]["id"];
    assert!(sink.reports().iter().all(ids));
}
