//! Finding, telling apart and removing machines, by any of their names.

use kit::{Value, json};

use crate::harness::*;
use crate::http::request;

fn boot(boot_id: &str, machine: Value, news: Value) -> Value {
    report(
        "",
        1,
        changed(news, json!({"boot_id": boot_id, "machine": machine})),
    )
}

#[test]
fn search_takes_any_spelling_and_any_listed_name_and_puts_exact_matches_first() {
    let site = Site::new();
    let _collector = site.serve(&["--expect", &site.write("expect", "w-1 rack7-u12\noff SN-9")]);
    let mac = "52:54:00:1a:00:4d";
    site.send(&boot(
        "a",
        json!({"id": mac, "hostname": "w-1.demo.test"}),
        done("files"),
    ));
    site.send(&boot(
        "b",
        json!({"id": "ten", "hostname": "w-10"}),
        fault("stuck", "TCP_REFUSED", "worker"),
    ));
    for sought in [
        "52-54-00-1A-00-4D",
        "5254001a004d",
        "5254.001a.004d",
        "1A-00-4D",
        "RACK7",
    ] {
        assert_eq!(site.ids(&format!("q={sought}")), [mac], "{sought}");
    }
    assert_eq!(site.ids("q=sn-9"), ["off"]);
    assert_eq!(site.ids("q=w-1"), [mac, "ten"]);
    assert!(site.get("/?q=w-1").body.contains("Exact match"));
    let narrowed = site.get("/?state=stuck&q=rack7").body;
    assert!(narrowed.contains(r#"type="hidden" name="state" value="stuck""#));
    assert!(narrowed.contains("Show 1 machine outside them"));
}

#[test]
fn a_machines_page_has_its_failed_units_log_in_order_and_as_text() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    for (seq, mut evidence) in [
        (2, json!({"line_03": "third"})),
        (1, json!({"line_01": "<b>first", "line_02": "second"})),
    ] {
        evidence["unit"] = json!("a.service");
        let news = json!({"event": "warning", "state": "running", "stage": "initramfs", "code": "UNIT_LOG", "evidence": evidence});
        site.send(&report("m1", seq, news));
    }
    let page = site.get("/machine?id=m1").body;
    assert!(page.contains("The last lines of a.service"), "{page}");
    assert!(
        page.contains("&lt;b&gt;first\nsecond\nthird\n</pre>"),
        "{page}"
    );
}

#[test]
fn waiting_counts_a_machine_once_though_its_id_changes() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let [low, high] = ["52:54:00:00:00:01", "52:54:00:00:00:02"];
    site.send(&boot(
        "a",
        json!({"id": high, "macs": [high]}),
        done("files"),
    ));
    site.send(&boot(
        "b",
        json!({"id": low, "macs": [low, high]}),
        done("files"),
    ));
    assert_fails(
        &site.status(&["--wait=2", "--timeout=1s"]),
        4,
        "the time ran out",
    );
    assert_eq!(site.machine(high)["reports"].as_array().unwrap().len(), 2);
}

#[test]
fn a_machine_is_deleted_by_any_name_and_its_namesake_stays() {
    let site = Site::new();
    site.write("token", "secret");
    site.write("expect", "# rack\nw-1");
    let options = ["--admin-token-file=token", "--expect=expect"];
    let mut collector = site.serve(&options);
    for (boot_id, machine) in [
        ("a", json!({"id": "a", "hostname": "w-1.demo.test"})),
        ("b", json!({"id": "52:54:00:00:00:0b"})),
        ("c", json!({"id": "twin", "serial": "S1"})),
        ("d", json!({"id": "twin", "serial": "S2"})),
    ] {
        site.send(&boot(boot_id, machine, done("files")));
    }
    site.delete("twin")
        .refuses(409, "2 machines go by this name");
    assert!(
        site.get("/machine?id=twin")
            .body
            .contains("2 machines go by twin")
    );
    for name in ["w-1", "52-54-00-00-00-0B", "s1"] {
        assert_eq!(site.delete(name).status, 204, "{name}");
    }
    assert_eq!(
        site.machine("w-1")["summary"],
        "Removed, but still on the list of expected machines"
    );
    site.delete("w-1")
        .refuses(404, "delete line 2 of the --expect file");

    collector.kill();
    let _collector = site.serve(&options);
    assert_eq!(site.ids(""), ["w-1", "twin"]);
    assert_eq!(site.machine("twin")["serial"], "S2");
}

#[test]
fn the_form_takes_only_a_token_that_was_typed_into_it() {
    let site = Site::new();
    site.write("token", "secret");
    let _collector = site.serve(&["--admin-token-file=token"]);
    site.send(&report("m", 1, json!({})));
    for (headers, form, status, text) in [
        (
            "Authorization: Basic YTpzZWNyZXQ=\r\n",
            "id=m",
            403,
            "not the admin token",
        ),
        (
            "Sec-Fetch-Site: cross-site\r\n",
            "id=m&token=secret",
            403,
            "from another site",
        ),
        ("", "id=m&token=secret", 200, "Removed 1 machine"),
    ] {
        assert_eq!(site.ids(""), ["m"]);
        let answer = request(&site.address, "POST /remove", headers, form.as_bytes()).unwrap();
        assert!(
            answer.status == status && answer.body.contains(text),
            "{answer:?}"
        );
    }
    assert!(site.ids("").is_empty());
}

#[test]
fn a_switch_port_outlasts_the_reports_that_told_of_it_and_can_be_searched() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let link = "eno1 on SW-17 port Gi1/0/12 vlan 100";
    site.send(&report("m", 2, done("files")));
    site.send(&report(
        "m",
        1,
        json!({"machine": {"id": "m", "switches": [link]}}),
    ));
    site.send(&report(
        "other",
        1,
        json!({"machine": {"id": "other", "switches": 7}}),
    ));
    assert_eq!(site.machine("m")["switches"], json!([link]));
    assert!(site.get("/machine?id=m").body.contains(link));
    for sought in ["sw-17", "gi1/0/12", "sw-17+port+Gi1/0/12"] {
        assert_eq!(site.ids(&format!("q={sought}")), ["m"]);
    }
}
