//! One collector for several clusters, whose Machines come and go.

use kit::{Value, json, wait_until};

use crate::harness::*;
use crate::objects::*;

/// A fault of the fetch, from a machine of this cluster.
fn tell(site: &Site, machine: Value, cluster: &str, code: &str) -> Value {
    let id = format!(
        "{}-{}",
        machine["id"].as_str().unwrap(),
        machine["uuid"].as_str().unwrap_or("")
    );
    let url = format!("https://api-int.{cluster}:22623/config/worker");
    let news = changed(
        fault("stuck", code, "worker"),
        json!({"machine": machine, "url": url}),
    );
    site.send(&report(&id, 1, news));
    site.machine(&format!("boot-of-{id}"))
}

#[test]
fn names_and_addresses_match_only_within_a_cluster() {
    for knows_its_name in [true, false] {
        let site = Site::new();
        for (side, nodes) in [("east", 0..2), ("west", 1..2)] {
            let nodes = nodes.map(|n| {
                node(
                    &format!("worker-{n}.{side}.test"),
                    &format!("10.0.0.{n}"),
                    5,
                )
            });
            let name = knows_its_name.then(|| infrastructure(&format!("{side}.test")));
            save(&site, side, &nodes.chain(name).collect::<Vec<_>>());
        }
        site.write("expect", "worker-0.west.test");
        let _collector = site.serve(&["--cluster=east", "--cluster=west", "--expect=expect"]);
        let listed = site.machine("worker-0.west.test");
        assert_eq!(
            [&listed["state"], &listed["cluster_name"]],
            ["silent", "west.test"]
        );

        let on = |n| json!({"id": format!("m{n}"), "addresses": [format!("10.0.0.{n}")]});
        assert_eq!(
            tell(&site, on(0), "west.test", "CERT_EXPIRED")["cluster"],
            Value::Null
        );
        assert_eq!(
            tell(&site, on(1), "west.test", "CERT_EXPIRED")["cluster"]["node"],
            "worker-1.west.test"
        );
        tell(
            &site,
            json!({"id": "e", "hostname": "worker-0"}),
            "east.test",
            "TCP_REFUSED",
        );
        assert_eq!(
            site.ids("cluster=west.test"),
            ["m0", "m1", "worker-0.west.test"]
        );
        assert_eq!(site.ids("cluster=east.test"), ["e", "worker-1.east.test"]);

        assert_in_order(
            &site.status(&[]).stdout,
            &["CLUSTER/POOL", "west.test/worker"],
        );
        assert_in_order(
            &site.status(&["--cluster=east.test"]).stdout,
            &["2 machines: 1 stuck, 1 ok"],
        );
        assert!(site.get("/").body.contains("href=\"./?cluster=east.test\""));
        let metrics = [
            r#"ignfetch_problem_machines{state="stuck",code="CERT_EXPIRED",pool="worker",cluster="west.test"} 2"#,
            r#"ignfetch_missing_machines{cluster="west.test"} 1"#,
            r#"ignfetch_cluster_age_seconds{cluster="east.test"}"#,
        ];
        assert_in_order(&site.get("/metrics").body, &metrics);
    }
}

#[test]
fn a_machine_whose_machine_is_deleted_is_retired_for_good_and_its_successor_starts_afresh() {
    let site = Site::new();
    let stays = machine("stays", "10.0.1.9", "infra", 9);
    save(
        &site,
        "cluster",
        &[machine("first", "10.0.1.7", "worker", 200), stays.clone()],
    );
    let mut collector = site.serve(&["--cluster=cluster"]);
    let on = |uuid| json!({"id": "52:54:00:00:00:01", "uuid": uuid, "addresses": ["10.0.1.7"]});
    assert_eq!(
        tell(&site, on("one"), "demo.test", "CERT_EXPIRED")["cluster"]["machine"],
        "first"
    );
    collector.signal(kit::Signal::TERM);
    collector.finish().success();

    // The change comes while the collector is away.
    let left_behind = csr("csr-old", &host("10.0.1.7"), 180);
    save(
        &site,
        "cluster",
        &[
            machine("second", "10.0.1.7", "worker", 1),
            stays,
            left_behind,
        ],
    );
    let mut collector = site.serve(&["--cluster=cluster"]);
    let retired = site.machine("52:54:00:00:00:01");
    assert_eq!(
        [&retired["state"], &retired["reports"][0]["report"]["code"]],
        ["retired", "CERT_EXPIRED"]
    );
    assert_eq!(site.machine("second")["state"], "running");
    assert!(
        !site
            .get("/metrics")
            .body
            .contains("\nignfetch_problem_machines")
    );
    assert!(
        site.get("/")
            .body
            .contains("Nothing is stuck: 2 of 2 machines")
    );

    let successor = tell(&site, on("two"), "demo.test", "TCP_REFUSED");
    assert_eq!(
        [&successor["cluster"]["machine"], &successor["flags"]],
        [&json!("second"), &json!([])]
    );
    collector.signal(kit::Signal::TERM);
    collector.finish().success();
    let _collector = site.serve(&[]);
    assert_eq!(site.ids("state=retired").len(), 1);
}

#[test]
fn a_machine_set_that_keeps_replacing_its_machines_is_one_finding_with_their_last_cause() {
    let site = Site::new();
    let round = |n: i64| {
        [1, 2].map(|m| {
            machine(
                &format!("r{n}-{m}"),
                &format!("10.0.{n}.{m}"),
                "worker",
                9 - n,
            )
        })
    };
    save(&site, "cluster", &round(0));
    let _collector = site.serve(&["--cluster=cluster"]);
    let replace = |objects: &[Value]| {
        save(&site, "cluster", objects);
        let path = format!(
            "/v1/machines/{}",
            objects[0]["metadata"]["name"].as_str().unwrap()
        );
        wait_until("the file is read again", || site.get(&path).status == 200);
    };
    replace(&round(1));
    assert_eq!(
        site.ids("state=stuck"),
        [""; 0],
        "once may be a person's doing"
    );
    tell(&site, json!({"id": "r1-1"}), "demo.test", "CERT_EXPIRED");
    replace(&round(2));
    let finding = [
        "2 machines: MachineSet workers keeps replacing",
        "has replaced 4 Machines",
        "on r1-1: CERT_EXPIRED",
    ];
    assert_in_order(&site.status(&[]).stdout, &finding);
    assert_in_order(
        &site.get("/").body,
        &["1 problem on 2 of 2 machines", "CERT_EXPIRED", "Renew"],
    );

    replace(&[&joined("r3-1", "10.0.3.1", 1)[..], &round(3)[1..]].concat());
    assert_eq!(site.ids("state=stuck"), [""; 0]);
}

#[test]
fn a_machine_without_a_host_gets_the_error_of_the_only_free_one_and_yaml_is_read() {
    let site = Site::new();
    let metadata = |name| {
        format!(
            "metadata: {{name: {name}, namespace: metal, creationTimestamp: {}}}",
            crate::cluster::minutes_ago(2)
        )
    };
    let host = |name, status| {
        format!(
            "---\nkind: BareMetalHost\n{}\nstatus: {status}\n",
            metadata(name)
        )
    };
    let broken = format!(
        "apiVersion: cluster.x-k8s.io/v1beta2\nkind: Machine\n{}\nstatus:\n  phase: Provisioning\n{}",
        metadata("waits"),
        host(
            "host-8",
            "{errorType: inspection error, errorMessage: 'timeout at https://admin:CANARY@bmc/'}"
        )
    );
    let table = |objects: String| {
        site.run(&[
            "decode",
            "/dev/null",
            "--cluster",
            &site.write("cluster", objects),
        ])
        .success()
        .stdout
    };
    let shown = table(broken.clone());
    assert_in_order(
        &shown,
        &[
            "stuck",
            "waits for a host",
            "host-8: inspection error: timeout at https://",
        ],
    );
    assert!(!shown.contains("CANARY"), "{shown}");
    assert_in_order(
        &table(broken + &host("host-9", "{}")),
        &["1 machine: 1 running"],
    );
}

#[test]
fn every_known_request_can_be_approved_and_unknown_ones_stand_apart() {
    let site = Site::new();
    let mut objects = vec![csr("csr-stranger", "who", 1)];
    for n in 0..60 {
        let address = format!("10.0.1.{n}");
        objects.extend([
            machine(&format!("m{n}"), &address, "worker", 9),
            csr(&format!("csr-{n}"), &host(&address), 1),
        ]);
    }
    save(&site, "cluster", &objects);
    let _collector = site.serve(&["--cluster=cluster"]);
    for text in [site.status(&[]).stdout, site.get("/").body] {
        let approved = text.split("oc adm certificate approve csr-").skip(1);
        let approved: String = approved
            .map(|rest| format!(" csr-{}", rest.split(['\n', '<']).next().unwrap()))
            .collect();
        assert_eq!(approved.split_whitespace().count(), 60, "{text}");
        assert!(
            !approved.contains("stranger") && text.contains("oc describe csr csr-stranger"),
            "{text}"
        );
    }
}
