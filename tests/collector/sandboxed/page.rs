//! The page in Chromium.

use kit::{Value, json, wait_until};

use super::browser::Browser;
use super::sandboxed_site;
use crate::harness::*;

const MINUTE: u64 = 60_000;

/// Sends one boot's reports, newest first, so that their uptimes date them in the past.
fn tell(site: &Site, name: &str, number: usize, events: &[(u64, Value)]) {
    let id = format!("52:54:00:1a:{:02x}:{:02x}", number / 256, number % 256);
    let address = format!("10.20.{}.{}", number / 200, number % 200 + 10);
    let machine = json!({"id": id, "hostname": name, "arch": "x86_64", "os": "rhcos 9.6", "ignition": "2.21.0", "addresses": [address]});
    for (seq, (uptime, event)) in events.iter().enumerate().rev() {
        site.send(&report(
            &id,
            seq as u64,
            changed(
                event.clone(),
                json!({"machine": machine, "uptime_ms": uptime}),
            ),
        ));
    }
}

fn lasting(fault: Value, minutes: u64, evidence: Value) -> Value {
    changed(
        fault,
        json!({"for_ms": minutes * MINUTE, "attempt": 1 + minutes * 12, "evidence": evidence}),
    )
}

/// An install on a bad day.
fn send_fleet(site: &Site) {
    let closed = |state, minutes| {
        lasting(
            fault(state, "TLS_CLOSED_EARLY", "worker"),
            minutes,
            json!({"peer": "10.20.0.5:22623"}),
        )
    };
    for n in 0..200 {
        tell(
            site,
            &format!("worker-{n:03}"),
            n,
            &[(24 * MINUTE, closed("stuck", 23))],
        );
    }
    let dns = lasting(
        fault("waiting", "DNS_NXDOMAIN", "storage"),
        0,
        json!({"name": "api-int.demo.test", "server": "10.20.0.2"}),
    );
    let served = |pool, rendered: &str| {
        let evidence = json!({"bytes": 570_112, "spec": "3.5.0", "rendered": rendered, "no_proxy_digest": &rendered[rendered.len() - 8..]});
        changed(done("fetch"), json!({"pool": pool, "evidence": evidence}))
    };
    let failed =
        json!({"event": "done", "state": "failed", "stage": "disks", "code": "STAGE_FAILED"});
    let failed = changed(
        failed,
        json!({"for_ms": 90_000, "evidence": {"error": "failed to wait on disks devs: /dev/sdb: timed out"}}),
    );
    let storage = served("storage", "rendered-storage-90be44d1");
    tell(
        site,
        "storage-2",
        300,
        &[
            (4000, json!({})),
            (6000, dns),
            (3 * MINUTE, storage),
            (3 * MINUTE, json!({"stage": "disks"})),
            (5 * MINUTE, failed),
        ],
    );
    for (n, rendered) in [
        "rendered-master-5f1c07aa",
        "rendered-master-5f1c07aa",
        "rendered-master-c83d9e02",
    ]
    .into_iter()
    .enumerate()
    {
        tell(
            site,
            &format!("master-{n}"),
            310 + n,
            &[
                (MINUTE, served("master", rendered)),
                (6 * MINUTE, done("files")),
            ],
        );
    }
    for n in 0..6 {
        tell(
            site,
            &format!("gpu-{n}"),
            320 + n,
            &[(MINUTE, changed(done("files"), json!({"live": true})))],
        );
        tell(
            site,
            &format!("infra-{n}"),
            330 + n,
            &[(
                MINUTE,
                changed(done("ready"), json!({"pool": "infra", "more": false})),
            )],
        );
    }
}

/// Every badge has a contrast of 4.5:1, by WCAG's formula.
fn assert_readable(browser: &Browser) {
    let least = browser.evaluate(
        "(() => {
            const pen = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
            const light = (color) => {
                pen.fillStyle = color; pen.fillRect(0, 0, 1, 1);
                const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => v / 255)
                    .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
                return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
            };
            return Math.min(...'failed stuck silent flagged waiting running ok unknown'.split(' ').map(tone => {
                const badge = document.body.appendChild(document.createElement('span'));
                badge.className = 'badge ' + tone;
                const style = getComputedStyle(badge), ratio = light(style.color) / light(style.backgroundColor);
                badge.remove();
                return Math.max(ratio, 1 / ratio);
            }));
        })()",
    );
    assert!(least.as_f64().unwrap() >= 4.5, "{least}");
}

#[test]
fn a_refresh_disturbs_nothing_and_an_admin_removes_machines() {
    let (sandbox, site) = sandboxed_site();
    site.write("token", "secret");
    let _collector = site.serve(&["--admin-token-file=token"]);
    let refused = |state, peer| {
        lasting(
            fault(state, "TCP_REFUSED", "worker"),
            8,
            json!({"peer": peer, "own_address": false}),
        )
    };
    for n in 0..3 {
        tell(
            &site,
            &format!("w-{n}"),
            n,
            &[(9 * MINUTE, refused("waiting", "10.0.0.5"))],
        );
    }
    let browser = Browser::start(&sandbox);
    browser.set_screen(390, 900, "light");
    browser.open(&format!("{}/?pool=worker", site.url));
    assert!(browser.texts("h1")[0].starts_with("3 of 3 machines failing and retrying, for up to "));
    let disturbable = "[getSelection().toString().trim(), document.activeElement.textContent, document.querySelector('.scroll').scrollLeft]";
    let before = browser.evaluate(&format!(
        "(document.querySelector('tbody tr:last-child a').focus(), getSelection().selectAllChildren(document.querySelector('.facts')),
          document.querySelector('.scroll').scrollLeft = 120, {disturbable})"
    ));
    let copied = "TCP_REFUSED at api-int.demo.test:22623 own_address: no; peer: 10.0.0.5";
    assert_eq!(before, json!([copied, "52:54:00:1a:00:02", 120]));

    tell(
        &site,
        "w-3",
        3,
        &[(9 * MINUTE, refused("stuck", "10.0.0.5"))],
    );
    wait_until("the page shows the fourth", || {
        browser.texts("h1") == ["1 problem on 4 of 4 machines"]
    });
    assert_eq!(browser.evaluate(disturbable), before);
    assert!(browser.texts(".size")[0].starts_with("4 machines (1 stuck, 3 waiting)"));

    tell(
        &site,
        "w-4",
        4,
        &[(9 * MINUTE, refused("waiting", "10.0.0.6"))],
    );
    wait_until("the page shows the fifth", || {
        browser.texts("tbody tr").len() == 5
    });
    assert_eq!(browser.evaluate(disturbable), before);
    browser.evaluate("getSelection().removeAllRanges()");
    wait_until("the card tells the evidence apart", || {
        browser.texts(".variants b") == ["w-3 and 3 more", "w-4"]
    });
    browser.screenshot("variants");

    browser.follow("Remove machines");
    browser.screenshot("remove");
    browser.leave_by("(f => (f.id[0].checked = false, f.token.value = 'secret', f.requestSubmit()))(document.querySelector('main form'))");
    assert_eq!(browser.texts("h1"), ["Removed 4 machines"]);
    assert_eq!(site.ids(""), ["52:54:00:1a:00:03"]);
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn a_heartbeat_leaves_selected_evidence_on_a_timeline_alone() {
    let (sandbox, site) = sandboxed_site();
    let _collector = site.serve(&[]);
    let beat = |seq: u64| {
        let news = json!({"event": "heartbeat", "attempt": seq, "evidence": {"peer": "10.0.0.5"}});
        site.send(&report(
            "m",
            seq,
            changed(fault("stuck", "TCP_REFUSED", "worker"), news),
        ));
    };
    beat(1);
    let browser = Browser::start(&sandbox);
    browser.open(&format!("{}/machine?id=m", site.url));
    browser
        .evaluate("getSelection().selectAllChildren(document.querySelector('.timeline .facts'))");
    let selected = || browser.evaluate("getSelection().toString()");
    let before = selected();
    assert!(
        before
            .as_str()
            .unwrap()
            .contains("attempt: 1; peer: 10.0.0.5"),
        "{before}"
    );
    beat(2);
    site.send(&report("m", 3, json!({"stage": "raid"})));
    wait_until("the timeline grows", || {
        browser.texts(".timeline li").len() == 2
    });
    assert_eq!(selected(), before);
    browser.evaluate("getSelection().removeAllRanges()");
    wait_until("it catches up", || {
        browser.texts(".timeline").concat().contains("attempt: 2")
    });
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn an_operator_goes_from_the_worst_problem_to_one_machines_timeline() {
    let (sandbox, site) = sandboxed_site();
    let _collector = site.serve(&[
        "--expect",
        &site.write("expect", "52:54:00:1a:09:01 storage-3 pool=storage"),
    ]);
    send_fleet(&site);
    let browser = Browser::start(&sandbox);
    browser.set_screen(1100, 1056, "light");
    browser.open(&site.url);
    assert_eq!(browser.texts("h1"), ["4 problems on 205 of 217 machines"]);
    assert_eq!(
        browser.texts(".card h2"),
        [
            "A provisioning stage failed",
            "The connection closed before TLS began",
            "Expected, but never reported",
            "The pool's rendered config is in doubt",
            "Installing",
            "Joined"
        ]
    );
    assert_eq!(
        browser.texts(".card.stuck .size"),
        ["200 machines · for 23m"]
    );
    browser.screenshot("fleet");
    assert_readable(&browser);
    browser.set_screen(390, 900, "dark");
    assert_readable(&browser);
    let least_height = "Math.min(...[...document.querySelectorAll('.chip, .more, .tile')].map(e => e.offsetHeight))";
    assert_eq!(browser.evaluate(least_height), 44);
    browser.screenshot("phone");
    browser.set_screen(1100, 700, "dark");

    browser.follow("and 192 more");
    assert_eq!(browser.texts("tbody tr").len(), 200);
    browser.screenshot("cause");
    browser.follow("Show everything");
    browser.follow("storage 2");
    assert_eq!(browser.texts(".card .chip"), ["storage-2", "storage-3"]);
    browser.follow("1 silent");
    assert_eq!(browser.texts("tbody td:nth-child(2)"), ["storage-3"]);

    browser.follow("Rollout");
    browser.follow("Show everything");
    assert_eq!(
        browser.texts(".steps .size b"),
        ["216", "210", "10", "6", "6"]
    );
    let said = browser.texts("main").concat();
    assert!(
        said.contains("slowest step is Fetching the config, with a median of 23m"),
        "{said}"
    );
    browser.screenshot("rollout");

    browser.leave_by(
        "(q => (q.value = 'STORAGE-2', q.form.requestSubmit()))(document.querySelector('input[type=search]'))",
    );
    browser.follow("52:54:00:1a:01:2c");
    assert_eq!(
        browser.texts(".timeline .badge"),
        ["failed", "running", "ok", "waiting", "running"]
    );
    assert!(browser.texts(".next")[0].contains("Mend what the error names"));
    assert!(
        browser
            .texts(".timeline code")
            .contains(&"10.20.0.2".into())
    );
    browser.set_screen(1100, 760, "light");
    browser.screenshot("machine");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn the_page_keeps_itself_current_shows_markup_as_text_and_says_when_it_is_stale() {
    let (sandbox, site) = sandboxed_site();
    site.write("token", "secret");
    let mut collector = site.serve(&["--read-token-file=token"]);
    let browser = Browser::start(&sandbox);
    browser.open(&format!("http://operator:secret@{}/", site.address));
    assert_eq!(browser.texts("h1"), ["No machine has reported yet"]);

    let markup = "\"'></title><img src=x onerror=alert(1)><script>alert(2)</script>&amp;#?/";
    let everywhere = json!({
        "machine": {"id": markup, "hostname": format!("{markup}\u{202e}"), "addresses": [markup], markup: markup},
        "stage": markup, "url": format!("javascript://{markup}"), "hint": markup, "evidence": {markup: [markup]}, markup: markup,
    });
    site.send(&report(
        markup,
        1,
        changed(fault("stuck", markup, markup), everywhere),
    ));
    wait_until("the page shows it unasked", || {
        browser.texts(".card h2") == [markup]
    });
    let assert_inert = || {
        assert_eq!(
            browser
                .evaluate("document.querySelectorAll('main img, main script, [onerror]').length"),
            0
        );
        let addresses = "[...document.links].map(a => a.href).concat(performance.getEntriesByType('resource').map(r => r.name))";
        assert_eq!(
            browser.evaluate(&format!(
                "{addresses}.filter(a => new URL(a).host != location.host)"
            )),
            json!([])
        );
    };
    assert_inert();
    browser.follow("\\u{202e}");
    assert_eq!(browser.texts("h1"), [format!("{markup}\\u{{202e}}")]);
    assert_inert();
    assert_eq!(browser.complaints(), json!([]));

    assert!(browser.texts("#stale").is_empty());
    collector.kill();
    let notice_says = |text| wait_until(text, || browser.texts("#stale").concat().contains(text));
    notice_says("does not answer");
    site.write("token", "changed");
    let mut collector = site.serve(&["--read-token-file=token"]);
    notice_says("wants the read token");
    collector.kill();
    let _collector = site.serve(&[]);
    wait_until("the page recovers", || browser.texts("#stale").is_empty());
}

#[test]
fn the_page_stays_small_however_many_machines_and_causes_there_are() {
    let (_sandbox, site) = sandboxed_site();
    let names: String = (0..20_000)
        .map(|n| format!("node-{n:05} pool=pool-{n}\n"))
        .collect();
    let _collector = site.serve(&["--expect", &site.write("expect", names)]);
    for n in 0..60 {
        site.send(&report(
            &n.to_string(),
            1,
            fault("stuck", &format!("CODE_{n}"), "worker"),
        ));
    }
    let front = site.get("/");
    assert!(
        front
            .head
            .contains("content-security-policy: default-src 'none'")
    );
    assert!(front.body.contains("11 more causes") && front.body.len() < 60_000);
    let second = site.get("/?state=silent&from=250").body;
    assert!(
        second.contains("node-00250")
            && second.contains("from=500")
            && !second.contains("node-00500")
    );
    assert_eq!(
        site.get(&format!("/?state=silent&from={}", usize::MAX))
            .status,
        200
    );
}
