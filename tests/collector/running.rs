//! What an operator does to a collector over the years, and the page's finer points.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use kit::pki::Authority;
use kit::{Process, Signal, Value, json, wait_until};

use crate::harness::*;
use crate::http::request;
use crate::objects::{assert_in_order, csr, host, joined, machine, save};

const MINUTE: u64 = 60_000;

#[test]
fn tokens_and_certificates_are_read_again_and_a_hangup_ends_nothing() {
    let site = Site::new();
    site.write("tokens", "# Boot images of 2025\nold\n\nnew\n");
    let collector = site.serve(&["--write-token-file=tokens"]);
    let body = report("m", 1, json!({})).to_string();
    let posts = || {
        ["old", "new", "newer"].map(|token| {
            let header = format!("Authorization: Bearer {token}\r\n");
            request(&site.address, "POST /v1/reports", &header, body.as_bytes())
                .unwrap()
                .status
        })
    };
    assert_eq!(posts(), [202, 202, 401]);
    collector.signal(Signal::HUP);
    site.write("tokens", "new\nnewer\n");
    wait_until("the file is read again", || posts() == [401, 202, 202]);
    site.write("tokens", "");
    wait_until("the page tells", || {
        site.get("/").body.contains("must hold one token")
    });
    assert_eq!(posts(), [401, 202, 202]);

    let site = Site::new();
    let renew = || {
        let authority = Authority::new("site");
        let identity = authority.server(&[site.address.split(':').next().unwrap()]);
        site.write("chain", &identity.chain_pem);
        site.write("key", &identity.key_pem);
        site.write("ca", authority.pem());
    };
    renew();
    let _collector = site.serve(&["--tls-cert=chain", "--tls-key=key"]);
    renew();
    let url = format!("https://{}", site.address);
    wait_until("it has the new certificate", || {
        site.run(&["status", &url, "--ca=ca"]).code() == Some(0)
    });
}

#[test]
fn a_backup_of_a_running_collector_is_whole_and_overwrites_nothing() {
    let site = Site::new();
    let mut collector = site.serve(&[]);
    site.send(&report("m", 1, json!({})));
    site.run(&["backup", "copy.db"]).success();
    assert_eq!(
        fs::metadata(site.path("copy.db")).unwrap().mode() & 0o777,
        0o600
    );
    let mut bash = Command::new("bash");
    bash.args([
        "-c",
        "\"$0\" backup - >streamed.db",
        env!("CARGO_BIN_EXE_ignfetch-collector"),
    ]);
    Process::start(bash.current_dir(site.path("")))
        .finish()
        .success();
    assert_fails(&site.run(&["backup", DB]), 1, "exists already");
    assert_fails(
        &site.run(&["backup", "--db=absent", "other.db"]),
        1,
        "No such file",
    );
    collector.kill();
    for copy in ["copy.db", "streamed.db"] {
        let _collector = site.serve(&["--db", copy]);
        assert_eq!(site.ids(""), ["m"]);
    }
}

fn named(site: &Site, id: &str, names: Value, news: Value) {
    let machine = changed(json!({"id": id}), names);
    site.send(&report(id, 1, changed(news, json!({"machine": machine}))));
}

#[test]
fn search_takes_names_as_people_paste_them() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    let names = json!({"hostname": "infra-1", "addresses": ["10.0.0.42", "fd00::2a"], "macs": ["52:54:00:1a:00:01"]});
    named(&site, "m", names, fault("stuck", "TCP_REFUSED", "worker"));
    named(
        &site,
        "other",
        json!({"hostname": "infra-2.west.test"}),
        json!({}),
    );
    for text in [
        "infra-1.demo.test",
        "infra-1.",
        "INFRA-1.demo.test.",
        "10.0.0.42/24",
        "FD00:0:0:0:0:0:0:002A",
        "%5Bfd00::2a%5D",
        "fd00::2a/64",
        "01-52-54-00-1a-00-01",
        "api-int.demo.test:22623",
    ] {
        assert_eq!(site.ids(&format!("q={text}")), ["m"], "{text}");
    }
    assert_eq!(site.ids("q=infra-2.east.test"), [""; 0]);
}

#[test]
fn removing_takes_the_tables_machines_passes_over_those_that_are_gone_and_outlives_a_restart() {
    let site = Site::new();
    site.write("token", "secret");
    site.write("expect", "w-10");
    let options = ["--admin-token-file=token", "--expect=expect"];
    let mut collector = site.serve(&options);
    for id in ["w-1", "w-10", "w-11"] {
        site.send(&report(id, 1, fault("stuck", "CERT_EXPIRED", "worker")));
    }
    let page = site.get("/?q=w-1").body;
    let link = page
        .split("href=\"remove")
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    let form = site
        .get(&format!("/remove{}", link.replace("&amp;", "&")))
        .body;
    assert!(
        form.contains("value=\"w-10\"") && !form.contains("value=\"w-1\""),
        "{form}"
    );

    assert_eq!(site.delete("w-11").status, 204);
    for _click in 0..2 {
        let answer = request(
            &site.address,
            "POST /remove",
            "",
            b"id=w-11&id=w-10&token=secret",
        )
        .unwrap();
        assert!(
            answer.status == 200 && answer.body.contains("Removed 2 machines"),
            "{answer:?}"
        );
    }
    let story = site.machine("w-10")["summary"].take();
    assert!(story.as_str().unwrap().starts_with("Removed"));
    collector.kill();
    let _collector = site.serve(&options);
    assert_eq!(
        (site.machine("w-10")["summary"].take(), site.ids("")),
        (story, vec!["w-1".into(), "w-10".into()])
    );
}

#[test]
fn the_rollout_counts_the_time_of_machines_that_are_still_in_a_step() {
    let site = Site::new();
    let [mut first, node] = joined("joined", "10.0.1.1", 2);
    first["metadata"]["creationTimestamp"] = crate::cluster::minutes_ago(12);
    save(
        &site,
        "cluster",
        &[
            first,
            node,
            machine("asks", "10.0.1.2", "worker", 20),
            csr("csr-1", &host("10.0.1.2"), 1),
        ],
    );
    let _collector = site.serve(&["--cluster=cluster"]);
    let fetch = |id: &str, length: u64, news: Value| {
        site.send(&report(
            id,
            2,
            changed(news, json!({"uptime_ms": 1000 + length})),
        ));
        site.send(&report(id, 1, json!({})));
    };
    let served = changed(done("fetch"), json!({"more": true}));
    fetch("quick", 2000, served.clone());
    fetch("slow", 10_000, served);
    let rollout = || {
        site.get("/rollout")
            .body
            .replace("<b>", "")
            .replace("</b>", "")
    };
    assert_in_order(
        &rollout(),
        &[
            "slowest step is Joining",
            "Fetching the config",
            "a median of 6s, and up to 10s",
            "Joining",
            "1 in it now",
            "a median of 15m",
        ],
    );
    assert!(!rollout().contains("Applying") && !rollout().contains("First boot"));

    (0..3).for_each(|n| {
        fetch(
            &format!("stuck-{n}"),
            40 * MINUTE,
            fault("stuck", "TCP_REFUSED", "worker"),
        )
    });
    assert_in_order(
        &rollout(),
        &[
            "slowest step is Fetching the config, with a median of 40m",
            "./?reached=fetch",
            "./?step=fetch\">3 in it now",
        ],
    );
    assert_eq!(site.ids("step=fetch"), ["stuck-0", "stuck-1", "stuck-2"]);
}

#[test]
fn a_browser_gets_pages_for_refusals_and_something_to_copy_from_an_empty_fleet() {
    let site = Site::new();
    site.write("token", "secret");
    site.write("write", "other");
    let _collector = site.serve(&["--read-token-file=token", "--write-token-file=write"]);
    let browse = |path: &str, more: &str| {
        request(
            &site.address,
            &format!("GET {path}"),
            &format!("Accept: text/html,*/*\r\n{more}"),
            b"",
        )
        .unwrap()
    };
    for (path, status, words) in [
        ("/", 401, "needs the read token"),
        ("/a/typo", 404, "href=\"./../\""),
    ] {
        let answer = browse(path, "");
        assert!(
            answer.status == status
                && answer.head.contains("text/html")
                && answer.body.contains(words),
            "{answer:?}"
        );
        assert!(site.get(path).json()["error"].is_string());
    }
    assert!(browse("/", "").head.contains("www-authenticate"));
    let settings = format!("report={}/v1/reports\nreport-token=TOKEN", site.url);
    assert!(
        browse("/", "Authorization: Bearer secret\r\n")
            .body
            .contains(&settings)
    );
}
