//! A scale-up on a cloud that got no nodes, from the real Ignition to the page and the alert.

use std::fs;
use std::process::Command;

use kit::{Behaviour, Process, Sandbox, Value, ignition, json, wait_until};

use super::alerts::Monitoring;
use super::browser::Browser;
use super::sandboxed_site;
use crate::cluster::minutes_ago;

const NAMES: [&str; 3] = ["with-ignfetch", "with-a-log", "with-nothing"];
const INSTANCES: [&str; 3] = [
    "i-0aaaaaaaaaaaaaaa1",
    "i-0bbbbbbbbbbbbbbb2",
    "i-0ccccccccccccccc3",
];

fn provisioned((name, instance): (&str, &str)) -> Value {
    json!({
        "kind": "Machine",
        "metadata": {"name": name, "creationTimestamp": minutes_ago(45)},
        "spec": {
            "providerID": format!("aws:///us-east-1a/{instance}"),
            "providerSpec": {"value": {"userDataSecret": {"name": "worker-user-data"}}},
        },
        "status": {"phase": "Provisioned"},
    })
}

fn give_firmware(sandbox: &Sandbox, instance: &str) {
    let tag = sandbox.path("class/dmi/id");
    fs::create_dir_all(&tag).unwrap();
    fs::write(format!("{tag}/board_asset_tag"), instance).unwrap();
    let mut mount = Command::new("mount");
    mount.args(["--bind", &sandbox.path("class"), "/sys/class"]);
    Process::start(&mut mount).finish().success();
}

#[test]
fn three_machines_without_nodes_show_and_two_of_them_have_a_cause() {
    let (sandbox, site) = sandboxed_site();
    let machines = Value::from_iter(NAMES.into_iter().zip(INSTANCES).map(provisioned));
    site.write(
        "cluster",
        json!({"kind": "List", "items": machines}).to_string(),
    );
    let _collector = site.serve(&["--cluster=cluster"]);
    let browser = Browser::start(&sandbox);

    let cluster = sandbox.cluster();
    cluster.server.play(Behaviour::Absent);
    give_firmware(&sandbox, INSTANCES[0]);
    sandbox.overlay("/usr/lib");
    sandbox.install("/usr/lib/ignition/user.ign", cluster.pointer("worker"));
    sandbox.install("/etc/initrd-release", "");
    let settings = format!(
        "console=stderr\nnet=kernel\ndelegate=always\nreport={}",
        site.url
    );
    sandbox.install("/etc/ignfetch.conf", settings);
    let root = format!("--root={}", sandbox.path(""));
    let stage = [
        "stage",
        "--",
        ignition::BINARY,
        &root,
        "--platform=metal",
        "--stage=fetch",
        "--log-to-stdout",
    ];
    let _fetch = sandbox.ignfetch(&stage).start();

    let log = include_str!("../../data/ignition/TLS_CLOSED_EARLY.haproxy.log");
    site.write(
        "console.json",
        json!({"InstanceId": INSTANCES[1], "Output": log}).to_string(),
    );
    site.run(&["decode", "--send", &site.url, "console.json"])
        .success();

    wait_until("the first has told of its fault", || {
        site.machine(NAMES[0])["code"] == "TCP_REFUSED"
    });
    assert_eq!(site.machine(NAMES[0])["evidence"]["delegated"], true);
    browser.set_screen(1100, 900, "light");
    browser.open(&site.url);
    assert_eq!(browser.texts("h1"), ["3 problems on 3 of 3 machines"]);
    let cards = browser.texts(".card.stuck");
    for (name, cause) in
        NAMES
            .into_iter()
            .zip(["TCP_REFUSED", "TLS_CLOSED_EARLY", "no node and no report"])
    {
        let tells = |card: &String| {
            [name, cause, "phase: Provisioned", "age: 4"]
                .iter()
                .all(|part| card.contains(part))
        };
        assert!(cards.iter().any(tells), "{name}: {cards:#?}");
    }
    browser.screenshot("scale-up");
    browser.follow(NAMES[2]);
    browser.set_screen(390, 900, "light");
    assert_eq!(browser.texts("h1"), [NAMES[2]]);
    browser.screenshot("never-reported");

    let monitoring = Monitoring::start(&sandbox, &site);
    let alerts = || {
        monitoring
            .latest("alerts")
            .and_then(|alerts| alerts.as_array().cloned())
            .unwrap_or_default()
    };
    wait_until("there are three alerts", || alerts().len() == 3);
    for (name, code) in NAMES
        .into_iter()
        .zip([Some("TCP_REFUSED"), Some("TLS_CLOSED_EARLY"), None])
    {
        let alerts = alerts();
        let alert = alerts
            .iter()
            .find(|alert| alert["annotations"]["machines"] == name);
        let labels =
            ["severity", "pool", "code"].map(|label| alert.unwrap()["labels"][label].as_str());
        assert_eq!(labels, [Some("critical"), Some("worker"), code]);
    }
}
