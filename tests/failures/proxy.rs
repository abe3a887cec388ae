use kit::{Report, Sandbox, json};

use crate::{config, first_failure};

/// Loopback is never proxied, so the server has another of this namespace's addresses.
fn through_proxy(sandbox: &Sandbox, scheme: &str, port: u16) -> Report {
    sandbox.add_address("192.0.2.5");
    let proxy = "http://CANARY-user:CANARY-password@127.0.0.1:3128";
    let pointer = config(json!({
        "proxy": {"httpProxy": proxy, "httpsProxy": proxy, "noProxy": ["etcd-0.", ".other.test"]},
        "config": {"merge": [{"source": format!("{scheme}://192.0.2.5:{port}/config/worker")}]},
    }));
    first_failure(sandbox, &pointer)
}

#[test]
fn a_dead_proxy_is_named_without_its_credentials() {
    let evidence = json!({"proxy": "http://127.0.0.1:3128", "cause": "TCP_REFUSED"});
    through_proxy(&Sandbox::new(), "https", 22623).expect("PROXY_UNREACHABLE", "waiting", evidence);
}

#[test]
fn a_proxy_that_wants_a_password_says_so_for_both_schemes() {
    for scheme in ["http", "https"] {
        let sandbox = Sandbox::new();
        let _proxy = sandbox.tinyproxy("127.0.0.1:3128", "BasicAuth operator other");
        sandbox.add_address("192.0.2.5");
        let url = format!("{scheme}://192.0.2.5:22623/config/worker");
        let running = sandbox
            .fetch(&url)
            .args(&["--proxy", "http://127.0.0.1:3128"])
            .start();
        let evidence = json!({"status": 407, "credentials_sent": false, "no_proxy_matched": false});
        running
            .wait_for_report(|report| report.event() == "failure")
            .expect("PROXY_AUTH_REQUIRED", "stuck", evidence);
    }
}

#[test]
fn a_wrong_password_is_told_from_a_missing_one() {
    let sandbox = Sandbox::new();
    let _proxy = sandbox.tinyproxy("127.0.0.1:3128", "BasicAuth operator other");
    through_proxy(&sandbox, "https", 22623).expect(
        "PROXY_AUTH_REQUIRED",
        "stuck",
        json!({"credentials_sent": true}),
    );
}

#[test]
fn a_proxy_that_allows_only_port_443_denies_the_mcs() {
    let sandbox = Sandbox::new();
    let _proxy = sandbox.tinyproxy("127.0.0.1:3128", "ConnectPort 443");
    let evidence =
        json!({"status": 403, "proxy": "http://127.0.0.1:3128", "no_proxy_matched": false});
    through_proxy(&sandbox, "https", 22623).expect("PROXY_DENIED", "stuck", evidence);
}

#[test]
fn a_proxy_that_finds_no_server_may_heal_alone() {
    let sandbox = Sandbox::new();
    let _proxy = sandbox.tinyproxy("127.0.0.1:3128", "");
    through_proxy(&sandbox, "https", 22623).expect(
        "PROXY_DENIED",
        "waiting",
        json!({"status": 500}),
    );
}

#[test]
fn a_proxy_that_opens_no_tunnel_is_blamed_and_not_the_server() {
    let sandbox = Sandbox::new();
    let proxy = sandbox.server("127.0.0.1:3128", None);
    proxy.play(kit::Behaviour::CloseEarly);
    let report = through_proxy(&sandbox, "https", 22623);
    assert_eq!(report["evidence"]["proxy"], "http://127.0.0.1:3128");
    assert!(report["hint"].as_str().unwrap().contains("no tunnel"));
}

#[test]
fn a_proxy_setting_without_a_host_fails_the_fetch() {
    let sandbox = Sandbox::new();
    sandbox.set_cmdline("ignfetch.proxy=http:/proxy:3128");
    let run = sandbox.fetch("http://127.0.0.1/config.ign").run();
    run.fails_with("ARGS_INVALID", json!({"setting": "proxy"}));
}
