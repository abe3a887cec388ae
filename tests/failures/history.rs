//! The fetcher's share of problems that have stranded OpenShift machines.

use kit::encode::{data_url, gzip};
use kit::{API_NAME, Behaviour, Mcs, Release, Report, Sandbox, Value, json, mcs_reply, pointer};

fn hint(report: &Report) -> &str {
    report["hint"].as_str().unwrap()
}

fn reply_with(name: &str, change: impl FnOnce(&mut Value)) -> String {
    let mut reply = serde_json::from_slice(&mcs_reply(name)).unwrap();
    change(&mut reply);
    reply.to_string()
}

fn list<'a>(reply: &'a mut Value, path: &str) -> &'a mut Vec<Value> {
    reply.pointer_mut(path).unwrap().as_array_mut().unwrap()
}

#[test]
fn the_bootstrap_mcs_is_removed_before_a_control_plane_machine_has_fetched() {
    let sandbox = Sandbox::new();
    let bootstrap = sandbox.cluster();
    let _balancer_without_backends = sandbox.haproxy("127.0.0.2:22623", &[]);
    sandbox.install("/etc/hosts", format!("127.0.0.2 {API_NAME}\n"));
    bootstrap.server.play(Behaviour::Absent);
    let running = sandbox
        .fetch_pointer(bootstrap.pointer("master"))
        .args(&["--stuck-after", "5s"])
        .start();

    let evidence = json!({"peer": "127.0.0.2:22623"});
    running.wait_for_code("TLS_CLOSED_EARLY").expect(
        "TLS_CLOSED_EARLY",
        "waiting",
        evidence.clone(),
    );
    let stuck = running.wait_for_report(|report| report.state() == "stuck");
    stuck.expect("TLS_CLOSED_EARLY", "stuck", evidence);
    assert!(hint(&stuck).contains("bootstrap MCS"), "{stuck}");

    let revived = sandbox.cluster_at("127.0.0.3:22623", bootstrap.mcs.clone());
    sandbox.install("/etc/hosts", format!("127.0.0.3 {API_NAME}\n"));
    assert_eq!(running.finish().success().last().state(), "ok");
    assert_eq!(
        revived.server.requests()[0]
            .header("User-Agent")
            .unwrap()
            .split_once(' ')
            .unwrap()
            .1,
        "(last=TLS_CLOSED_EARLY)"
    );
}

#[test]
fn a_new_mcs_meets_an_old_boot_image_and_the_right_spec_is_negotiated() {
    for (release, image, expected, requests) in [
        (22, "3.2.0", "3.2.0", 1),
        (22, "2.2.0", "2.2.0", 1),
        (20, "3.6.0", "3.5.0", 2),
    ] {
        let sandbox = Sandbox::new();
        let mcs = Mcs::new(Release(release));
        mcs.add_rendering("worker", mcs_reply("small-2.2.0.ign"));
        mcs.add_rendering("worker", mcs_reply("small-3.5.0.ign"));
        let cluster = sandbox.cluster_at("127.0.0.1:22623", mcs);
        let pointer = pointer(
            image,
            "https://127.0.0.1:22623/config/worker",
            cluster.authority,
        );
        let run = sandbox
            .fetch_pointer(pointer)
            .args(&["--spec", image])
            .run()
            .success();
        assert_eq!(
            (&run.last()["evidence"]["spec"], &run.last()["attempt"]),
            (&json!(expected), &json!(1))
        );
        assert_eq!(cluster.server.requests().len(), requests);
    }
}

#[test]
fn a_new_mcs_meets_an_old_boot_image_and_replies_too_new_or_skewed() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    cluster.mcs.set_pool(
        "worker",
        reply_with("small-2.2.0.ign", |reply| {
            reply["ignition"]["version"] = json!("2.5.0-experimental")
        }),
    );
    let pointer = pointer("2.2.0", &cluster.url("worker"), cluster.authority);
    let running = sandbox
        .fetch_pointer(pointer)
        .args(&["--spec", "2.2.0"])
        .start();
    let evidence = json!({"found": "2.5.0-experimental", "accepted": "2.0.0 to 2.2.0"});
    running
        .wait_for_code("SPEC_UNSUPPORTED")
        .expect("SPEC_UNSUPPORTED", "stuck", evidence);

    cluster.mcs.set_pool("worker", mcs_reply("small-2.2.0.ign"));
    let run = running.finish().success();
    run.report("SPEC_INNER_SKEW").expect(
        "SPEC_INNER_SKEW",
        "stuck",
        json!({"spec": "2.2.0", "inner_spec": "3.5.0"}),
    );
}

#[test]
fn a_config_for_old_boot_images_starts_two_first_boot_mechanisms() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let fetch_with_host_unit = |enabled: bool| {
        let reply = reply_with("small-3.3.0.ign", |reply| {
            let pullspec = json!({"path": "/etc/pivot/image-pullspec", "contents": {"source": "data:,CANARY-image"}});
            list(reply, "/storage/files").push(pullspec);
            list(reply, "/systemd/units")
                .push(json!({"name": "machine-config-daemon-host.service", "enabled": enabled}));
        });
        cluster.mcs.set_pool("worker", reply);
        sandbox
            .fetch_pointer(cluster.pointer("worker"))
            .run()
            .success()
    };
    let both = json!({"firstboot": ["encapsulated", "pivot"]});
    fetch_with_host_unit(true)
        .report("FIRSTBOOT_CONFLICT")
        .expect("FIRSTBOOT_CONFLICT", "running", both);
    assert_eq!(fetch_with_host_unit(false).codes(), [""; 0]);
}

#[test]
fn two_servers_render_one_pool_differently_because_of_leftover_no_proxy_entries() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let [clean, stale] = ["small-3.3.0.ign", "small-3.3.0-stale-noproxy.ign"].map(|name| {
        cluster.mcs.set_pool("master", mcs_reply(name));
        sandbox
            .fetch_pointer(cluster.pointer("master"))
            .run()
            .success()
            .last()
            .clone()
    });
    clean.expect("", "ok", json!({"rendered": "rendered-master-1d5b420c1fd24881d516a0128a388a63", "no_proxy_digest": "dd303590c2863c1d", "inner_spec": "3.5.0", "firstboot": ["encapsulated"]}));
    stale.expect("", "ok", json!({"rendered": "rendered-master-23691e5e2ca88e7b05b4fb294c0f441b", "no_proxy_digest": "9f99f81784ac3b5e"}));
}

#[test]
fn a_machine_with_a_second_role_gets_500_until_its_custom_pool_exists() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let running = sandbox.fetch_pointer(cluster.pointer("worker-ran")).start();
    let report = running.wait_for_code("HTTP_5XX");
    report.expect("HTTP_5XX", "waiting", json!({"status": 500}));
    assert_eq!(report["pool"], "worker-ran");
    assert!(
        hint(&report).contains("cannot serve yet") && hint(&report).contains("mistyped"),
        "{report}"
    );
    cluster
        .mcs
        .set_pool("worker-ran", mcs_reply("small-3.3.0.ign"));
    running.finish().success();
}

/// The success evidence of a reply with these files.
fn evidence_of(files: Value) -> Value {
    let sandbox = Sandbox::new();
    let reply = json!({"ignition": {"version": "3.3.0"}, "storage": {"files": files}});
    sandbox
        .fetch_pointer(reply.to_string())
        .run()
        .success()
        .last()["evidence"]
        .clone()
}

#[test]
fn evidence_is_found_in_gzip_and_the_digest_ignores_order_and_repeats() {
    let packed = |path: &str, content: &str| json!({"path": path, "contents": {"compression": "gzip", "source": data_url(gzip(content))}});
    let machine_config = r#"{"spec":{"config":{"ignition":{"version":"3.2.0"}}},"metadata":{"name":"rendered-infra-0a"}}"#;
    let evidence = evidence_of(json!([
        packed(
            "/etc/ignition-machine-config-encapsulated.json",
            machine_config
        ),
        packed(
            "/etc/mco/proxy.env",
            "# NO_PROXY=no\nHTTP_PROXY=http://CANARY-proxy\nNO_PROXY=b, a,b\n"
        ),
    ]));
    assert_eq!(
        (&evidence["rendered"], &evidence["inner_spec"]),
        (&json!("rendered-infra-0a"), &json!("3.2.0"))
    );
    assert_eq!(
        evidence["no_proxy_digest"],
        kit::encode::sha256("a\nb\n")["sha256-".len()..][..16]
    );
}

#[test]
fn files_that_cannot_be_read_cost_only_their_evidence() {
    let evidence = evidence_of(json!([
        {"path": "/etc/machine-config-daemon/node-annotations.json", "contents": {"source": data_url(r#"{"machineconfiguration.openshift.io/currentConfig":"CANARY-name"}"#)}},
        {"path": "/etc/ignition-machine-config-encapsulated.json", "contents": {"source": "https://CANARY-host/"}},
        {"path": "/etc/mco/proxy.env", "contents": {"compression": "gzip", "source": data_url(gzip(vec![b'#'; 20 << 20]))}},
        5,
    ]));
    assert_eq!(
        [
            &evidence["rendered"],
            &evidence["inner_spec"],
            &evidence["no_proxy_digest"]
        ],
        [&Value::Null; 3]
    );
}

#[test]
fn the_manuals_recipe_gives_the_reported_no_proxy_digest() {
    let reply: Value = serde_json::from_slice(&mcs_reply("small-3.3.0-stale-noproxy.ign")).unwrap();
    let files = reply["storage"]["files"].as_array().unwrap();
    let proxy_env = files
        .iter()
        .find(|file| file["path"] == "/etc/mco/proxy.env")
        .unwrap();
    let mut text = Vec::new();
    let collect = &mut |bytes: &[u8]| {
        text.extend(bytes);
        Ok(())
    };
    ignfetch::codec::data_url::decode(proxy_env["contents"]["source"].as_str().unwrap(), collect)
        .unwrap();
    let recipe =
        r"sed -n 's/^NO_PROXY=//p' | tr , '\n' | LC_ALL=C sort -u | sha256sum | cut -c1-16";
    let printed =
        kit::Process::start_with_input(std::process::Command::new("sh").args(["-c", recipe]), text)
            .finish();
    assert_eq!(
        evidence_of(json!([proxy_env]))["no_proxy_digest"],
        printed.stdout.trim()
    );
}
