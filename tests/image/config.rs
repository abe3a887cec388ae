//! `ignfetch-image config`. The suite `install` boots its results.

use kit::pki::Authority;
use kit::{Value, encode, json};

use crate::workshop::{Workshop, program};

const CONFIG: &str = "ignfetch-image config --settings site.conf";

fn pointer(version: &str) -> Value {
    let list = if version.starts_with('2') {
        "append"
    } else {
        "merge"
    };
    let ca = json!([{ "source": encode::data_url(Authority::new("root-ca").pem()) }]);
    let children = json!({ list: [{ "source": "https://api-int.demo.test:22623/config/worker" }] });
    json!({"ignition": {"version": version, "config": children, "security": {"tls": {"certificateAuthorities": ca}}}})
}

fn with_files(paths: &[&str]) -> Value {
    let file = |path| json!({"path": path, "contents": {"source": "data:,CANARY-file"}});
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": paths.iter().map(file).collect::<Value>()}})
}

impl Workshop {
    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// The decoded content of one of the files in the config `name`.
    fn content(&self, name: &str, path: &str) -> String {
        format!(
            "jq -r '.storage.files[] | select(.path == \"{path}\").contents.source' {name} | cut -d, -f2 | base64 -d"
        )
    }
}

#[test]
fn a_pointer_keeps_its_meaning_stays_small_and_is_the_same_after_a_second_run() {
    for version in ["2.0.0", "2.2.0", "3.0.0", "3.3.0"] {
        let (shop, given) = (Workshop::new(), pointer(version));
        shop.write("ca.pem", Authority::new("sinks").pem());
        shop.write(
            "worker.ign",
            format!("\u{feff}{given:#}").replace('\n', "\r\n"),
        );
        shop.run(&format!("{CONFIG} worker.ign --report-ca ca.pem --out once; {CONFIG} once --report-ca ca.pem --out twice; cmp once twice"));
        let out = shop.json("once");
        assert_eq!(out["ignition"], given["ignition"]);
        assert_eq!(
            out["storage"]["files"][0]["filesystem"].is_string(),
            version.starts_with('2')
        );
        assert!(shop.read("once").len() < 12 << 10);
        assert_eq!(shop.sh("stat -c %a once"), "600");
        if version.starts_with('3') {
            assert_eq!(shop.run("ignition-validate once 2>&1").stdout, "");
        }
        let shown = shop.sh("ignfetch-image show once");
        assert!(
            shown.contains("holds the loader of ignfetch 0.")
                && shown.contains("report-token=[hidden]"),
            "{shown}"
        );
    }
}

#[test]
fn only_the_settings_for_reports_go_in_and_each_value_stays_text() {
    let shop = Workshop::new();
    shop.write("site.conf", "report=http://[2001:db8::2]:9622\nreport-token=a'$(touch${IFS}run)\nproxy=http://u:CANARY@p.test\n");
    shop.write("in", with_files(&["/etc/mine"]).to_string());
    shop.run(&format!("{CONFIG} in --out in"));
    assert_eq!(shop.json("in")["storage"]["files"][0]["path"], "/etc/mine");
    assert!(
        !shop
            .sh(&shop.content("in", "/etc/ignfetch-loader/settings"))
            .contains("CANARY")
    );
    let script = shop.content("in", "/usr/local/bin/ignfetch-loader");
    let values = shop.sh(&format!(
        "source <({script} | sed '/^GIVEN=/,$d'); echo \"$PROGRAMS $TOKEN ${{#SHA256[@]}}\""
    ));
    assert_eq!(
        values,
        "http://[2001:db8::2]:9622/v1/reports/programs a'$(touch${IFS}run) 3"
    );
}

#[test]
fn the_program_is_inline_for_a_bootstrap_machine_and_not_for_a_single_node() {
    let (shop, bootkube) = (Workshop::new(), "/usr/local/bin/bootkube.sh");
    shop.write("bootstrap.ign", with_files(&[bootkube]).to_string());
    shop.write(
        "single.ign",
        with_files(&[bootkube, "/usr/local/bin/install-to-disk.sh"]).to_string(),
    );
    shop.run(&format!("for it in bootstrap single; do {CONFIG} $it.ign --arch s390x --out $it; ignition-validate $it; done"));
    shop.run(&format!(
        "{} | gunzip >inline",
        shop.content("bootstrap", "/usr/local/lib/ignfetch-s390x.gz")
    ));
    assert_eq!(shop.read("inline"), program("s390x"));
    assert!(
        !shop
            .json("single")
            .to_string()
            .contains("ignfetch-s390x.gz")
    );
}

#[test]
fn a_secret_gets_a_new_name_and_keeps_its_other_keys() {
    let shop = Workshop::new();
    let metadata = json!({"name": "worker-user-data-managed", "namespace": "openshift-machine-api", "uid": "1", "resourceVersion": "2"});
    let data = json!({"userData": encode::base64(pointer("3.2.0").to_string()), "disableTemplating": "dHJ1ZQo="});
    shop.write("in", json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": metadata, "data": data}).to_string());
    shop.run(&format!("{CONFIG} in --out once; {CONFIG} once --out twice; cmp once twice; ignfetch-image show once"));
    let out = shop.json("once");
    assert_eq!(
        out["metadata"],
        json!({"name": "worker-user-data-managed-ignfetch", "namespace": "openshift-machine-api"})
    );
    assert_eq!(out["data"]["disableTemplating"], "dHJ1ZQo=");
    shop.run("jq -r .data.userData once | base64 -d >inner; ignition-validate inner; ignfetch-image show inner");
}

#[test]
fn a_machine_config_holds_only_data_and_a_node_pools_is_in_a_config_map() {
    let shop = Workshop::new();
    shop.run(&format!(
        "{CONFIG} --machine-config master --out mc; {CONFIG} --node-pool clusters --out cm"
    ));
    let (config, map) = (shop.json("mc"), shop.json("cm"));
    assert_eq!(
        config["metadata"]["labels"]["machineconfiguration.openshift.io/role"],
        "master"
    );
    assert_eq!(map["metadata"]["namespace"], "clusters");
    let inner: Value = map["data"]["config"].as_str().unwrap().parse().unwrap();
    assert_eq!(inner["spec"], config["spec"]);
    shop.run("jq .spec.config mc >inner; ignition-validate inner; ignfetch-image show mc; ignfetch-image show cm");
    assert_eq!(
        shop.sh("jq -r '.storage.files[].contents.source[:5]' inner | sort -u"),
        "data:"
    );
    assert!(shop.read("mc").len() < 32 << 10);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let good = pointer("3.2.0").to_string();
    for (config, settings, words) in [
        ("variant: fcos\nCANARY: 1", "", "it is not JSON"),
        (r#"{"storage": {}}"#, "", "lacks ignition.version"),
        (r#"{"kind": "List", "items": []}"#, "", "nor one Secret"),
        (
            r#"{"kind": "Secret", "metadata": {"name": "a"}}"#,
            "",
            "no userData",
        ),
        (
            r#"{"ignition": {"version": "3.2.0"}, "storage": {}, "storage": {}}"#,
            "",
            "same key twice",
        ),
        (
            r#"{"ignition": {"version": "3.2.0"}, "Storage": {"files": 1}}"#,
            "",
            "storage.files is not a list",
        ),
        (
            r#"{"ignition": {"version": "3.2.0", "config": {"replace": {"source": "s3://CANARY"}}}}"#,
            "",
            "replaced by another",
        ),
        (&good, "heartbeat=1m", "no 'report'"),
        (&good, "report=syslog://logs.test", "--program-url"),
        (
            &good,
            "report=http://c.test\nfirstboot=off",
            "firstboot=off",
        ),
        (
            &good,
            &format!("report=http://c.test\nhash=sha256-{:064}", 0),
            "would not enforce",
        ),
        (
            &good,
            &format!(
                "report=http://c.test\nreport-ca={}",
                encode::data_url(Authority::new("a").pem().repeat(12))
            ),
            "under 12 KiB",
        ),
    ] {
        let shop = Workshop::new();
        shop.write("in", config);
        if !settings.is_empty() {
            shop.write("site.conf", settings);
        }
        shop.refuses(&format!("{CONFIG} in --out out"), words);
    }
    Workshop::new().refuses(
        &format!("{CONFIG} --machine-config worker --out site.conf"),
        "site.conf",
    );
}

#[test]
fn the_manuals_recipes_work_as_they_are_printed() {
    let shop = Workshop::new();
    shop.write("write.token", "CANARY-1\n");
    shop.write("openshift/other.yaml", "");
    shop.write("bootstrap.ign", with_files(&["/opt/a"]).to_string());
    for role in ["master", "worker"] {
        shop.write(&format!("{role}.ign"), pointer("3.2.0").to_string());
    }
    for (page, heading, result) in [
        ("installing.md", "With a stock image", "worker.ign"),
        ("configs.md", "The installer", "master.ign"),
        (
            "configs.md",
            "The agent-based installer",
            "openshift/99-worker-ignfetch.yaml",
        ),
        (
            "configs.md",
            "The assisted installer and ZTP",
            "overrides.ign",
        ),
        ("configs.md", "A hosted cluster", "ignfetch.json"),
    ] {
        shop.run(&kit::manual::commands(page, heading));
        let shown = shop.sh(&format!("ignfetch-image show {result}"));
        assert!(
            shown.contains("report=http://bastion.example.com:9622/"),
            "{shown}"
        );
    }
}
