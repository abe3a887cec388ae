//! `--cluster`, on what `oc` printed for made-up objects in a real API server.

use std::fs::File;
use std::time::{Duration, SystemTime};

use kit::{Value, json, wait_until};

use crate::harness::*;

const RECORDED: &str = include_str!("data/cluster.json");
const UUID_OF_GCP_A: &str = "9f1c0a52-6d3e-4b7a-8c21-0e5d4f3a2b19";

/// A negative number is a time to come.
pub fn minutes_ago(minutes: i64) -> Value {
    let (now, span) = (
        SystemTime::now(),
        Duration::from_mins(minutes.unsigned_abs()),
    );
    let at = if minutes < 0 { now + span } else { now - span };
    humantime::format_rfc3339_seconds(at).to_string().into()
}

/// The recorded objects, all made that long ago.
pub struct Cluster(Vec<Value>);

impl Cluster {
    pub fn aged(minutes: i64) -> Self {
        let list: Value = RECORDED.parse().unwrap();
        let mut items = list["items"].as_array().unwrap().clone();
        for item in &mut items {
            item["metadata"]["creationTimestamp"] = minutes_ago(minutes);
            if let Some(time) = item.pointer_mut("/status/conditions/0/lastTransitionTime") {
                *time = minutes_ago(minutes);
            }
        }
        Self(items)
    }

    pub fn item(&mut self, name: &str) -> &mut Value {
        let mut items = self.0.iter_mut();
        items.find(|item| item["metadata"]["name"] == name).unwrap()
    }

    pub fn save(&self, site: &Site) {
        site.write(
            "cluster",
            json!({"kind": "List", "items": self.0}).to_string(),
        );
    }
}

/// Each row as `ID STATE: SUMMARY`, by id.
fn states(site: &Site) -> Vec<String> {
    let rows = site.get("/v1/machines").json();
    let word = |row: &Value, field| row[field].as_str().unwrap().to_owned();
    let line = |row| {
        format!(
            "{} {}: {}",
            word(row, "id"),
            word(row, "state"),
            word(row, "summary")
        )
    };
    let mut lines: Vec<_> = rows.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn tell(site: &Site, machine: Value, news: Value) -> Value {
    let id = machine["id"].as_str().unwrap();
    site.send(&changed(report(id, 1, news), json!({"machine": machine})));
    site.machine(id)
}

#[test]
fn machines_that_never_reported_show_and_become_problems_in_time() {
    let site = Site::new();
    Cluster::aged(2).save(&site);
    let _collector = site.serve(&["--cluster=cluster"]);
    assert_eq!(
        states(&site),
        [
            "aws-a running: Not yet a Ready node",
            "aws-failed failed: Its Machine has failed",
            "gcp-a ok: Joined",
            "metal-a running: Not yet a Ready node",
            "upi-1.demo.test running: Not yet a Ready node",
            "upi-2.demo.test waiting: A CSR matches no known machine",
            "upi-3.demo.test waiting: A CSR matches no known machine",
            "vsphere-a waiting: A CSR waits for approval",
        ]
    );
    let metal = site.machine("sn7");
    assert_eq!(
        [
            &metal["pool"],
            &metal["cluster"]["host"],
            &metal["cluster"]["phase"]
        ],
        ["storage", "host-7", "Provisioning"]
    );
    let rollout = site.get("/rollout").body;
    for step in [
        "Joining</a></h2><span class=\"size\"><b>5</b>",
        "Joined</h2><span class=\"size\"><b>1</b>",
    ] {
        assert!(rollout.contains(step), "{rollout}");
    }
    assert_fails(
        &site.status(&["--wait=1", "--since=1m"]),
        3,
        "aws-failed is failed",
    );
    let page = site.get("/").body;
    assert!(page.contains("the image does not exist"), "{page}");
    assert!(
        page.contains("<code>oc adm certificate approve csr-7kq2m</code>")
            && page.contains("<code>oc describe csr csr-b9x4t</code>"),
        "{page}"
    );
    assert!(
        !site
            .get("/machine?id=upi-3.demo.test")
            .body
            .contains(" csr csr")
    );

    Cluster::aged(25 * 60).save(&site);
    wait_until("the file is read again", || {
        site.machine("aws-a")["state"] == "stuck"
    });
    assert_eq!(
        states(&site),
        [
            "aws-a stuck: Has a Machine, but no node and no report",
            "aws-failed failed: Its Machine has failed",
            "metal-a stuck: Has a Machine, but no node and no report",
            "upi-1.demo.test stuck: Its node has not become Ready",
            "upi-2.demo.test stuck: A CSR matches no known machine",
            "upi-3.demo.test stuck: A CSR matches no known machine",
            "vsphere-a stuck: A CSR waits for approval",
        ]
    );
    assert_eq!(site.machine("gcp-a")["progress"], "joined");
    let table = site
        .run(&["decode", "--cluster=cluster", "/dev/null"])
        .success()
        .stdout;
    assert!(
        table.contains("1d 1h  never reported, Provisioned\n")
            && table.ends_with("1 failed, 6 stuck\n"),
        "{table}"
    );
}

#[test]
fn reports_find_their_machine_by_hardware_and_by_a_name_that_nothing_contradicts() {
    let site = Site::new();
    let mut cluster = Cluster::aged(2);
    cluster.item("aws-failed")["metadata"]["creationTimestamp"] = minutes_ago(-60);
    cluster.save(&site);
    site.write("expect", "52:54:00:00:00:63 upi-1");
    let _collector = site.serve(&["--cluster=cluster", "--expect=expect"]);
    assert_eq!(site.ids("").len(), 8, "the listed machine is the node");
    let cases = [
        (json!({"instance": "i-0123456789abcdef0"}), Some("aws-a")),
        (json!({"id": "i-0123456789abcdef0"}), Some("aws-a")),
        (json!({"addresses": ["10.0.1.7"]}), Some("aws-a")),
        (json!({"hostname": "ip-10-0-1-7"}), Some("aws-a")),
        (json!({"id": "aws-a"}), Some("aws-a")),
        (
            json!({"uuid": "4211AA01-B2C3-D4E5-F607-18293A4B5C6D"}),
            Some("vsphere-a"),
        ),
        (
            json!({"uuid": "01aa1142-c3b2-e5d4-f607-18293a4b5c6d"}),
            Some("vsphere-a"),
        ),
        (json!({"macs": ["3c:ec:ef:00:00:08"]}), Some("metal-a")),
        (json!({"serial": "SN7"}), Some("metal-a")),
        (json!({"uuid": UUID_OF_GCP_A}), Some("gcp-a")),
        (json!({"id": "52:54:00:00:00:63"}), Some("upi-1.demo.test")),
        (json!({"hostname": "upi-2"}), Some("csr-b9x4t")),
        (
            json!({"addresses": ["10.0.1.7"], "instance": "i-0fffffffffffffff0"}),
            None,
        ),
        (json!({"addresses": ["10.0.3.7"], "uuid": "another"}), None),
        (json!({"addresses": ["10.0.3.7"], "hostname": "twin"}), None),
        (
            json!({"addresses": ["10.0.4.7"], "macs": ["3c:ec:ef:00:00:09"]}),
            None,
        ),
        // It fell quiet before that Machine was made.
        (json!({"hostname": "aws-failed"}), None),
    ];
    for (n, (names, expected)) in cases.into_iter().enumerate() {
        let row = tell(
            &site,
            changed(json!({"id": format!("m{n}")}), names.clone()),
            json!({}),
        );
        let found = ["machine", "node", "csr"].map(|kind| row["cluster"][kind].as_str());
        assert_eq!(found.into_iter().flatten().next(), expected, "{names}");
    }
    let rows = site.get("/v1/machines").json();
    let unheard = rows
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["last_heard"].is_null());
    assert_eq!(
        Vec::from_iter(unheard.map(|row| &row["id"])),
        ["aws-failed", "upi-3.demo.test"]
    );
}

#[test]
fn a_machine_without_a_node_is_not_ok_and_only_a_later_node_ends_a_fault() {
    let site = Site::new();
    let mut cluster = Cluster::aged(40);
    cluster.item("metal-a")["metadata"]["creationTimestamp"] = minutes_ago(2);
    cluster.save(&site);
    let _collector = site.serve(&["--cluster=cluster"]);
    let refused = |state| fault(state, "TCP_REFUSED", "worker");
    let own_stage = changed(refused("failed"), json!({"stage": "raid"}));
    for (machine, news) in [
        (json!({"id": "aws-a"}), done("files")),
        (json!({"id": "metal-a"}), done("files")),
        // A request from before its boot would be an earlier install's.
        (
            json!({"id": "vsphere-a"}),
            changed(done("files"), json!({"uptime_ms": 3_600_000})),
        ),
        (json!({"id": "ip-10-0-1-7"}), refused("waiting")),
        (
            json!({"id": "fetch", "uuid": UUID_OF_GCP_A}),
            refused("stuck"),
        ),
        (json!({"id": "gcp-a"}), own_stage),
    ] {
        tell(&site, machine, news);
    }
    let bare = changed(done("fetch"), json!({"evidence": {"no_config": true}}));
    tell(
        &site,
        json!({"id": "bare", "addresses": ["10.0.1.7"]}),
        bare,
    );
    for round in 0..3 {
        let machine = json!({"id": "loop", "addresses": ["10.0.1.7"]});
        let live = json!({"boot_id": format!("round-{round}"), "live": true, "machine": machine});
        site.send(&report("loop", 1, live));
    }
    let shown = states(&site);
    for expected in [
        "aws-a stuck: Reported no fault, but has no node",
        "metal-a running: Not yet a Ready node",
        "vsphere-a stuck: A CSR waits for approval",
        "ip-10-0-1-7 stuck: The connection was refused",
        "bare failed: The machine was given no config, so it boots with none",
        "loop stuck: Rebooting without getting further",
        "fetch stuck: The connection was refused",
    ] {
        assert!(
            shown.contains(&expected.into()),
            "{expected} is not in {shown:#?}"
        );
    }

    for through in ["--through=files", "--through=join"] {
        assert_fails(&site.status(&["--wait=3", through]), 3, "is failed");
    }

    let node = cluster.item("gcp-a.c.demo.internal");
    node["status"]["conditions"][0]["lastTransitionTime"] = minutes_ago(-1);
    cluster.save(&site);
    wait_until("it has joined", || site.machine("fetch")["state"] == "ok");
    assert_eq!(site.machine("fetch")["code"], Value::Null);
    assert_eq!(site.machine("gcp-a")["state"], "failed");
}

#[test]
fn requests_that_a_kubelet_left_behind_do_not_show() {
    let site = Site::new();
    let mut cluster = Cluster::aged(90);
    let mut again = |of: &str, name: &str, minutes, status| {
        let mut request = cluster.item(of).clone();
        request["metadata"] = json!({"name": name, "creationTimestamp": minutes_ago(minutes)});
        request["status"] = status;
        cluster.0.push(request);
    };
    again("csr-7kq2m", "csr-newer", 1, json!({}));
    again(
        "csr-b9x4t",
        "csr-answered",
        1,
        json!({"conditions": [{"type": "Approved"}]}),
    );
    again("csr-done1", "csr-of-a-ready-node", 80, json!({}));
    cluster.save(&site);
    let _collector = site.serve(&["--cluster=cluster"]);
    let row = site.machine("vsphere-a");
    assert_eq!(
        [&row["state"], &row["cluster"]["csr"]],
        ["stuck", "csr-newer"]
    );
    assert_eq!(site.ids("q=csr-"), ["upi-3.demo.test", "vsphere-a"]);
}

#[test]
fn a_bad_or_old_file_is_named_and_the_last_good_one_stays() {
    let site = Site::new();
    for (text, why) in [
        ("", "it is empty"),
        (&RECORDED[..RECORDED.len() / 2], "it ends too soon, in line"),
        (
            "NAME STATUS\nworker-0 Ready",
            "line 1 is not as a cluster's JSON or YAML has it; give it the output of oc get",
        ),
        (r#"{"kind": "Secret"}"#, "it holds no Machine"),
        (r#"{"kind": "Node"}"#, "a Node lacks its name"),
    ] {
        site.write("cluster", text);
        assert_fails(
            &site.run(&["decode", "--cluster=cluster", "/dev/null"]),
            1,
            why,
        );
    }
    site.write("cluster", RECORDED);
    let file = File::options().append(true).open(site.path("cluster"));
    file.unwrap()
        .set_modified(SystemTime::now() - Duration::from_hours(1))
        .unwrap();
    let _collector = site.serve(&["--cluster=cluster"]);
    assert_fails(&site.status(&[]), 0, " is 1h 00m old");
    assert!(site.get("/metrics").body.contains("\"} 360"));
    site.write("cluster", "");
    wait_until("the page tells", || {
        site.get("/").body.contains("it is empty")
    });
    assert_eq!(site.machine("aws-failed")["state"], "failed");
}
