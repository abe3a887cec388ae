use kit::encode::base64;
use kit::pki::{Authority, DAY, HOUR, Template};
use kit::{Behaviour, Run, Sandbox, json, pointer};

/// The layer and verdict of each row.
fn rows(run: &Run) -> Vec<String> {
    let rows = run
        .stdout
        .lines()
        .filter(|line| line.starts_with(char::is_lowercase));
    let verdict = |row: &str| row[17..].split(':').next().unwrap().to_owned();
    rows.map(|row| format!("{} {}", row[..7].trim_end(), verdict(row)))
        .collect()
}

fn unwrapped(run: &Run) -> String {
    run.stdout.replace("\n    ", " ")
}

#[test]
fn every_layer_is_shown_and_nothing_is_written_or_sent() {
    let sandbox = Sandbox::new();
    let (cluster, sink) = (sandbox.cluster(), sandbox.sink());
    let pointer = sandbox.write("pointer.ign", cluster.pointer("worker"));
    let run = sandbox
        .ignfetch(&[
            "check",
            &pointer,
            "--out",
            &sandbox.out_path(),
            "--report",
            &sink.url(),
        ])
        .run()
        .success();

    assert_eq!(
        rows(&run),
        [
            "config ok",
            "link ok",
            "address ok",
            "dns ok",
            "tcp ok",
            "tls ok",
            "http ok",
            "http ok",
            "config ok"
        ]
    );
    for fact in [
        " ms ",
        "route: dev lo",
        "peer: 127.0.0.1:22623",
        "issuer: CN=root-ca OU=openshift",
        "not_after: 20",
        "rendered: rendered-master-",
    ] {
        assert!(
            unwrapped(&run).contains(fact),
            "no {fact} in\n{}",
            run.stdout
        );
    }
    assert!(run.stdout.lines().all(|line| line.len() <= 80));
    assert_eq!(
        (
            sandbox.out(),
            sink.reports(),
            cluster
                .server
                .requests()
                .iter()
                .filter(|request| request.method == "GET")
                .count()
        ),
        (None, vec![], 1)
    );
}

#[test]
fn it_stops_at_the_broken_layer_after_one_attempt() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let check = |pointer: String| {
        sandbox
            .ignfetch(&["check", &sandbox.write("pointer.ign", pointer)])
            .run()
    };

    let run = check(pointer(
        "3.2.0",
        &cluster.url("worker"),
        &Authority::new("other"),
    ))
    .fails_with("CERT_UNKNOWN_CA", json!({"gave_up": null}));
    assert_eq!(rows(&run)[4..], ["tcp ok", "tls FAILED"]);
    let run = check(cluster.pointer("infra")).fails_with("HTTP_5XX", json!({"status": 500}));
    assert_eq!(rows(&run)[5..], ["tls ok", "http FAILED"]);
    assert_eq!(cluster.server.connections(), 2);

    cluster.server.play(Behaviour::Absent);
    let run = check(cluster.pointer("worker")).fails_with("TCP_REFUSED", json!({}));
    assert!(
        unwrapped(&run)
            .contains("OpenShift blocks ports 22623 and 22624 from its own nodes and pods")
    );
}

#[test]
fn a_machine_without_a_nic_fails_at_the_link() {
    let sandbox = Sandbox::new();
    let run = sandbox
        .ignfetch(&["check", "https://192.0.2.5:22623/config/worker"])
        .run()
        .fails_with("NET_NO_DEVICE", json!({}));
    assert_eq!(rows(&run), ["link FAILED"]);
}

#[test]
fn the_way_through_a_proxy_is_shown() {
    let sandbox = Sandbox::new();
    sandbox.add_address("192.0.2.5");
    let (_proxy, server) = (
        sandbox.tinyproxy("127.0.0.1:3128", ""),
        sandbox.server("192.0.2.5:80", None),
    );
    let url = server.file("/worker.ign", crate::PLAIN);
    let run = sandbox
        .ignfetch(&[
            "check",
            &url,
            "--proxy",
            "http://CANARY-user@127.0.0.1:3128",
        ])
        .run()
        .success();
    assert!(
        rows(&run).contains(&"proxy ok".to_owned())
            && run.stdout.contains("proxy: http://127.0.0.1:3128"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_pointer_is_taken_as_the_cluster_hands_it_out() {
    let sandbox = Sandbox::new();
    let cluster = sandbox.cluster();
    let pointer = cluster.pointer("worker");
    let encoded = base64(&pointer);
    let secret = |field: &str, key: &str, value: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "worker-user-data"},
            field: {"disableTemplating": "dHJ1ZQo=", key: value}});
        format!("{secret:#}\n")
    };
    let usual = secret("data", "userData", &encoded);
    let lines = encoded.as_bytes().chunks(76).collect::<Vec<_>>();
    let utf16 = format!("\u{feff}{usual}");
    for saved in [
        usual.clone().into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        secret("data", "value", &encoded).into(),
        secret("stringData", "userData", &pointer).into(),
        base64(&usual).into(),
        encoded.clone().into(),
        lines.join(&b"\r\n"[..]),
        format!("\"{encoded}\"\n").into(),
    ] {
        let run = sandbox.ignfetch(&["check", "-"]).stdin(saved).run();
        let run = run.success();
        assert_eq!(run.last()["pool"], "worker");
        assert!(run.stdout.contains("unwrapped: yes") && run.codes().is_empty());
    }

    let yaml = format!("apiVersion: v1\ndata:\n  userData: {encoded}\nkind: Secret\n");
    for (saved, code, advice) in [
        (&encoded[..401], "BODY_BASE64", "cut or damaged"),
        (&yaml, "BODY_YAML", "-o json"),
        (&secret("data", "userData", ""), "BODY_EMPTY", ""),
        (
            &secret("data", "tls.key", "Q0FOQVJZLWtleQ=="),
            "SPEC_MISSING",
            "",
        ),
    ] {
        let run = sandbox.ignfetch(&["check", "-"]).stdin(saved).run();
        let run = run.fails_with(code, json!({}));
        assert!(run.last()["hint"].as_str().unwrap().contains(advice));
    }
    // A machine would not unwrap it, so nor does any other command.
    (sandbox.fetch_pointer(&encoded).run()).fails_with("BODY_BASE64", json!({}));
}

#[test]
fn what_cannot_install_fails_and_other_warnings_do_not() {
    let sandbox = Sandbox::new();
    let expired = Template::authority("kubelet-signer")
        .valid(-2 * DAY, -HOUR)
        .self_signed();
    let holding = |path: &str, mut section: kit::Value| {
        section["version"] = json!("3.0.0");
        let file = json!({"path": path, "contents": {"source": expired.data_url()}});
        json!({"ignition": section, "storage": {"files": [file]}}).to_string()
    };
    let with = |section| holding("/etc/a", section);
    let list = json!([{"source": "http://127.0.0.1/a"}]);
    let bootstrap = holding("/opt/openshift/tls/kubelet-signer.crt", json!({}));
    let misspelt = crate::config(json!({"config": {"replace": {"sorce": "http://127.0.0.1/a"}}}));
    for (config, code, status) in [
        (bootstrap.clone(), "CONFIG_CERTS_EXPIRED", 1),
        (String::new(), "CONFIG_EMPTY", 1),
        (
            with(json!({"config": {"append": list}})),
            "SPEC_FIELD_IGNORED",
            1,
        ),
        (
            with(json!({"config": {"mrege": list}})),
            "SPEC_FIELD_UNKNOWN",
            1,
        ),
        (with(json!({"merge": list})), "SPEC_FIELD_UNKNOWN", 1),
        (misspelt, "SPEC_FIELD_UNKNOWN", 1),
        (
            with(json!({"proxy": {"noProxy": ["a"]}})),
            "SPEC_FIELD_IGNORED",
            0,
        ),
        (
            with(json!({"config": {"comment": "source"}})),
            "SPEC_FIELD_UNKNOWN",
            0,
        ),
        (
            with(json!({"security": {"tls": {"cas": list}}})),
            "SPEC_FIELD_UNKNOWN",
            0,
        ),
        (format!("\u{feff}{}", with(json!({}))), "BODY_REPAIRED", 0),
    ] {
        for command in ["check", "verify"] {
            let run = sandbox
                .ignfetch(&[command, "-"])
                .stdin(&*config)
                .run()
                .exits(status);
            assert_eq!(run.codes(), [code], "{command} {config}");
        }
    }
    let server = sandbox.http();
    let pointer = crate::pointing_at(&server.file("/bootstrap.ign", bootstrap));
    let run = sandbox.ignfetch(&["check", "-"]).stdin(pointer).run();
    let run = run.fails_with("CONFIG_CERTS_EXPIRED", json!({"not_after": "20*Z"}));
    assert_eq!(rows(&run).last().unwrap(), "config FAILED");
}
