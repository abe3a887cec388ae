//! `decode` on log bundles, must-gathers and the MCS's log.

use std::fs;
use std::path::Path;
use std::process::Command;

use kit::{Process, Value, json};

use crate::harness::*;
use crate::objects::*;

/// Of a real boot whose pull is refused. `tests/install/bundle.rs` makes it.
const BUNDLE: &[u8] = include_bytes!("data/log-bundle-1.tar.gz");

fn sh(site: &Site, script: &str) {
    let mut bash = Command::new("bash");
    Process::start(bash.args(["-ec", script]).current_dir(site.path("")))
        .finish()
        .success();
}

fn put(site: &Site, path: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(Path::new(&site.path(path)).parent().unwrap()).unwrap();
    site.write(path, content);
}

fn decode(site: &Site, inputs: &str) -> String {
    let arguments: Vec<_> = ["decode"].into_iter().chain(inputs.split(' ')).collect();
    let output = site.run(&arguments).success();
    assert!(!output.to_string().contains("CANARY"), "{output}");
    output.stdout
}

#[test]
fn a_bundle_gives_its_root_cause_first_from_whichever_files_it_has() {
    let site = Site::new();
    site.write("bundle.tar.gz", BUNDLE);
    sh(
        &site,
        "tar -xzf bundle.tar.gz; mkdir case; cp bundle.tar.gz case/log-bundle-1.tgz; tar -cf case.tar case",
    );
    let table = decode(&site, "bundle.tar.gz");
    let story = [
        "Root cause, on 1 machine: BOOTSTRAP_NO_IMAGE",
        "not authorized",
        "2 machines: Waiting for",
        " 3 machines: ",
    ];
    assert_in_order(&table, &story);
    assert!(!table.contains("balancer"), "{table}");
    assert_eq!(decode(&site, "case.tar"), table);

    put(
        &site,
        "log-bundle-1/rendered-assets/openshift/auth/kubeconfig",
        "token: CANARY",
    );
    put(&site, "log-bundle-1/resources/nodes.json", "");
    put(
        &site,
        "log-bundle-1/resources/csr.json",
        r#"{"apiVersion": "v1", "items": "CANARY"}"#,
    );
    site.write("outside.log", "Kernel panic - not syncing: CANARY\n");
    sh(
        &site,
        "ln -s \"$PWD/outside.log\" log-bundle-1/serial/linked-serial.log; ln -s .. log-bundle-1/loop; tar -czf links.tgz log-bundle-1",
    );
    assert_eq!(
        [decode(&site, "log-bundle-1"), decode(&site, "links.tgz")],
        [table.clone(), table]
    );

    for lost in ["journals/journal.log.gz", "services"] {
        sh(&site, &format!("rm -r log-bundle-1/bootstrap/{lost}"));
        assert_in_order(&decode(&site, "log-bundle-1"), &story);
    }
    sh(
        &site,
        "sed -i 's/node-image-pull.sh/renamed/' log-bundle-1/bootstrap/journals/node-image-pull.log",
    );
    assert_in_order(&decode(&site, "log-bundle-1"), &story);
}

#[test]
fn what_is_not_understood_or_past_a_limit_is_refused_with_the_cause() {
    let site = Site::new();
    site.write("bundle.tar.gz", BUNDLE);
    put(&site, "photos/notes/a.txt", "hello");
    sh(
        &site,
        r#"tar -czf photos.tgz photos; head -c 3000 bundle.tar.gz >cut.tgz
        cp bundle.tar.gz log-bundle-0.tgz; for n in 1 2 3 4; do tar -czf log-bundle-$n.tgz log-bundle-$((n - 1)).tgz; done
        truncate -s 300G huge; tar -c huge 2>/dev/null | head -c 4096 >huge.tar
        deep=$(printf 'a/%.0s' {1..70}); mkdir -p "deep/$deep"; touch "deep/$deep/x""#,
    );
    let mut long_name = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    long_name
        .append_data(&mut header, "x".repeat(2 << 20), &b""[..])
        .unwrap();
    site.write("long-name.tar", long_name.into_inner().unwrap());
    site.write(
        "secret.yaml",
        "apiVersion: v1\nkind: Secret\ndata: {a: CANARY}\n",
    );
    site.write("bad.yaml", "apiVersion: v1\nmetadata: CANARY\n");
    site.write("kubeconfig", "users: [CANARY\n");
    for (input, why) in [
        (
            "photos",
            "nothing in photos was understood; expected a console log",
        ),
        ("photos.tgz", "nothing in photos.tgz was understood"),
        ("photos/notes/a.txt", "was understood"),
        ("cut.tgz", "cut short or damaged"),
        ("log-bundle-4.tgz", "archives nested over 4 deep"),
        ("huge.tar", "over 256 GiB"),
        ("deep", "nested over 64 deep"),
        ("long-name.tar", "over 1 MiB"),
        ("secret.yaml", "it holds no Machine"),
        (
            "bad.yaml",
            "line 2 is not as a cluster's JSON or YAML has it",
        ),
        ("--kubeconfig=kubeconfig", "it is not a kubeconfig"),
    ] {
        let output = site.run(&["decode", input]);
        assert_fails(&output, 1, why);
        assert!(!output.to_string().contains("CANARY"), "{output}");
    }
}

#[test]
fn never_asked_is_said_only_where_the_log_would_have_shown_it() {
    let site = Site::new();
    let mut masters = [1, 2].map(|n| node(&format!("master-{n}"), &format!("10.0.0.{n}"), 9999));
    masters
        .iter_mut()
        .for_each(|it| it["metadata"]["labels"] = json!({"node-role.kubernetes.io/master": ""}));
    save(
        &site,
        "cluster",
        &[&masters[..], &[machine("new", "10.0.1.7", "worker", 40)]].concat(),
    );
    let old = || McsLog::launched(600);
    site.write("other.log", old().0);
    let never = "Has never asked the MCS";
    for (log, other, expected) in [
        (old(), "other.log", never),
        // The machine that had its address before.
        (old().serves("worker", "10.0.1.7", 300), "other.log", never),
        (old(), "/dev/null", "that is the log of 1 of 2 servers"),
        (McsLog::launched(10), "other.log", "the log begins only at"),
        (
            old().serves("worker", "10.0.9.9", 30),
            "other.log",
            "requests came from 10.0.9.9, which may be a balancer",
        ),
        (
            old().serves("worker", "10.0.0.1", 30),
            "other.log",
            "requests came from 10.0.0.1",
        ),
        (
            old().refuses("worker", "10.0.9.9", 1, "etcd is down"),
            "other.log",
            "refuses pool worker: etcd is down",
        ),
        (
            old().serves("worker", "10.0.1.7", 35),
            "other.log",
            "Was served its config",
        ),
    ] {
        site.write("mcs.log", log.0);
        let table = decode(&site, &format!("--cluster cluster mcs.log {other}"));
        assert_in_order(&table, &[expected]);
        assert!(
            expected == never || !table.contains("never asked"),
            "{table}"
        );
    }
}

#[test]
fn the_servers_log_speaks_alone_and_explains_a_bare_500() {
    let site = Site::new();
    let log = McsLog::launched(60)
        .serves("worker", "10.0.1.1", 20)
        .refuses("gpu", "10.0.1.2", 9, UNKNOWN_POOL);
    site.write("mcs.log", log.refuses("gpu", "10.0.1.2", 0, UNKNOWN_POOL).0);
    let alone = [
        "10.0.1.2 10.0.1.2 gpu stuck",
        "10.0.1.1 10.0.1.1 worker unconfirmed",
        "\"gpu\" not found",
        "Create that MachineConfigPool",
    ];
    assert_in_order(&decode(&site, "mcs.log"), &alone);

    let attempt = |n| {
        format!(
            "[ {n}.000000] ignition[7]: GET https://api-int.demo.test:22623/config/gpu: attempt #{n}\n[ {n}.100000] ignition[7]: GET result: Internal Server Error\n"
        )
    };
    site.write("gpu-1.log", (1..9).map(attempt).collect::<String>());
    let table = decode(&site, "gpu-1.log mcs.log");
    assert_in_order(
        &table,
        &[
            "HTTP_5XX",
            "1 machine: The MCS refuses pool gpu",
            "Machines: gpu-1",
            "mcs_error:",
            " 1 machine: 1 ",
        ],
    );
}

#[test]
fn an_unexplained_machine_gets_its_command_and_the_file_then_joins_its_row() {
    let site = Site::new();
    let mut machines = ["aws", "gce", "azure", "odd"].map(|name| {
        machine(
            name,
            &format!("10.0.1.{}", name.len() * 7 + name.as_bytes()[0] as usize),
            "worker",
            40,
        )
    });
    machines[1]["spec"]["providerID"] = "gce://shop/europe-west1-b/gce".into();
    machines[2]["spec"]["providerID"] = "azure:///subscriptions/1-2/resourceGroups/demo-rg/providers/Microsoft.Compute/virtualMachines/azure".into();
    machines[3]["spec"]["providerID"] = "gce://shop/$(reboot)/odd".into();
    save(&site, "cluster", &machines);
    let table = decode(&site, "cluster");
    for command in [
        "aws ec2 get-console-output --latest --region us-east-1 --instance-id i-0",
        "gcloud compute instances get-serial-port-output gce --project shop --zone europe-west1-b >gce.log\n",
        "az vm boot-diagnostics get-boot-log --subscription 1-2 --resource-group demo-rg --name azure >azure.log\n",
    ] {
        assert!(
            table.contains(command) && !table.contains("reboot"),
            "{table}"
        );
    }

    site.write("gce.log", "[ 1.000000] systemd[1]: Hostname set to <other>.\n[ 2.000000] Kernel panic - not syncing: Out of memory\n");
    site.write(
        "journal",
        "Mar 03 10:00:00 other systemd[1]: Starting kubelet.service...\n",
    );
    assert_in_order(
        &decode(&site, "cluster gce.log"),
        &[
            "gce gce worker failed",
            "Out of memory",
            " 4 machines: 1 failed",
        ],
    );
    sh(
        &site,
        "mkdir j; mv journal j/gce.log; mv gce.log serial; printf '{\"contents\": %s, \"selfLink\": \"z/gce/serialPortOutput\"}' \"$(jq -Rs . serial)\" >serial.json",
    );
    assert_in_order(
        &decode(&site, "cluster j/gce.log serial.json"),
        &["Out of memory", " 4 machines: 1 failed"],
    );
}

#[test]
fn a_trait_is_named_only_when_the_numbers_bear_it_out() {
    let site = Site::new();
    let table = |stuck: usize, healthy: usize, zone_of_last: &str| {
        let mut objects = Vec::new();
        for n in 0..stuck + healthy {
            let (name, address) = (format!("m{n}"), format!("10.0.1.{}", n + 1));
            let mut own = match n < stuck {
                true => vec![machine(&name, &address, "worker", 40)],
                false => joined(&name, &address, 9999).into(),
            };
            let zone = if n < stuck {
                "c"
            } else if n + 1 == stuck + healthy {
                zone_of_last
            } else {
                "a"
            };
            own[0]["metadata"]["labels"]["machine.openshift.io/zone"] = zone.into();
            objects.extend(own);
        }
        save(&site, "cluster", &objects);
        words(&decode(&site, "cluster"))
    };
    let shown = table(3, 3, "b");
    assert_eq!(shown.matches("unlike").count(), 1, "{shown}");
    assert_in_order(&shown, &["All 3 are in zone c, unlike 3 healthy machines."]);
    for shown in [table(2, 2, "b"), table(1, 30, "b"), table(3, 9, "c")] {
        assert!(!shown.contains("unlike"), "{shown}");
    }
}

#[test]
fn a_drift_names_the_files_and_units_that_differ_and_never_their_contents() {
    let site = Site::new();
    let config = |name: &str, proxy: &str, units: Value| {
        let files = json!([{"path": "/etc/mco/proxy.env", "contents": {"source": proxy}}, {"path": "/etc/same", "mode": 420}]);
        json!({"metadata": {"name": name}, "spec": {"config": {"storage": {"files": files}, "systemd": {"units": units}}}})
    };
    let mut master = node("master-0", "10.0.0.1", 30);
    master["metadata"]["annotations"] = json!({
        "machineconfiguration.openshift.io/state": "Degraded",
        "machineconfiguration.openshift.io/reason": "machineconfig \"rendered-master-aaa\" not found\n-CANARY\n+CANARY",
    });
    put(
        &site,
        "mg/image/cluster-scoped-resources/core/nodes/master-0.yaml",
        master.to_string(),
    );
    let served = config(
        "rendered-master-aaa",
        "data:,CANARY-1",
        json!([{"name": "extra.service", "contents": "CANARY"}]),
    );
    put(
        &site,
        "mg/image/machine_config_ondisk/master-0/mcs-machine-config-content.json",
        served.to_string(),
    );
    let in_cluster = "---\napiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata:
  name: rendered-master-bbb\n  creationTimestamp: \"2026-01-01T00:00:00Z\"\nspec:\n  fips: false\n  config:\n    storage:\n      files:
      - {path: /etc/same, mode: 420, user: {}}\n      - {path: /etc/mco/proxy.env, contents: {source: 'data:,CANARY-2'}}\n";
    put(
        &site,
        "mg/image/cluster-scoped-resources/machineconfiguration.openshift.io/machineconfigs/rendered-master-bbb.yaml",
        in_cluster,
    );
    let differences =
        "rendered-master-aaa and rendered-master-bbb differ in /etc/mco/proxy.env, extra.service.";
    assert_in_order(&decode(&site, "mg"), &["config-drift", differences]);
}
