//! From a report, through the real Prometheus and Alertmanager, to a webhook and a chat.

use std::process::Command;
use std::sync::{Arc, Mutex};

use kit::{Behaviour, Process, Response, Sandbox, Server, Value, json, wait_until};

use super::sandboxed_site;
use crate::harness::*;

/// The manual's own, so that the recipe is the one that is tested.
fn chat_recipe() -> &'static str {
    let manual = include_str!("../../../docs/collector.md");
    let (_, recipe) = manual.split_once("```yaml\n# alertmanager.yml\n").unwrap();
    recipe.split_once("```").unwrap().0
}

/// Prometheus and Alertmanager, which watch one collector.
pub struct Monitoring {
    posts: Arc<Mutex<Vec<Value>>>,
    _programs: [Process; 2],
    _hooks: Server,
}

impl Monitoring {
    pub fn start(sandbox: &Sandbox, site: &Site) -> Self {
        let posts = Arc::new(Mutex::new(Vec::<Value>::new()));
        let hooks = Server::start(([127, 0, 0, 1], 8080).into(), None, Behaviour::Serve, {
            let posts = posts.clone();
            move |request| {
                posts
                    .lock()
                    .unwrap()
                    .push(serde_json::from_slice(&request.body).unwrap());
                Response::ok("ok")
            }
        })
        .unwrap();
        site.write("chat.url", "http://127.0.0.1:8080/chat");
        let webhook = "    webhook_configs: [{url: 'http://127.0.0.1:8080/hook'}]\n";
        site.write(
            "alertmanager.yml",
            chat_recipe().replace("30s", "1s\n  group_interval: 1s") + webhook,
        );
        // promtool tests how long the rules wait.
        let rules = site.run(&["alert-rules"]).success().stdout;
        site.write("rules.yml", rules.replace("offset 1m", "offset 1s"));
        let settings = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": ["rules.yml"],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": ["127.0.0.1:9093"]}]}]},
            "scrape_configs": [{"job_name": "ignfetch", "static_configs": [{"targets": [site.address]}]}],
        });
        site.write("prometheus.yml", settings.to_string());
        let start = |name, port, options: &[&str]| {
            let mut command = Command::new(tool(name));
            command
                .arg(format!("--web.listen-address=127.0.0.1:{port}"))
                .args(options);
            Process::start_listening(command.current_dir(site.path("")), port)
        };
        let options = [
            "--config.file=alertmanager.yml",
            "--storage.path=alerts",
            "--cluster.listen-address=",
        ];
        // Debian's build looks for these where its package would put them.
        sandbox.overlay("/usr/share");
        for name in ["default.tmpl", "email.tmpl"] {
            let template = std::fs::read(tool(&format!("alertmanager-templates/{name}"))).unwrap();
            sandbox.install(
                &format!("/usr/share/prometheus/alertmanager/{name}"),
                template,
            );
        }
        let alertmanager = start("prometheus-alertmanager", 9093, &options);
        let prometheus = start(
            "prometheus",
            9090,
            &["--config.file=prometheus.yml", "--storage.tsdb.path=series"],
        );

        Self {
            posts,
            _programs: [prometheus, alertmanager],
            _hooks: hooks,
        }
    }

    /// This field of the latest post that has it: `alerts` for the webhook, `attachments` for the chat.
    pub fn latest(&self, field: &str) -> Option<Value> {
        let posts = self.posts.lock().unwrap();
        posts.iter().rev().find_map(|post| post.get(field).cloned())
    }
}

#[test]
fn an_alert_carries_the_code_the_pool_the_next_step_and_a_link_to_its_machines() {
    let (sandbox, site) = sandboxed_site();
    let _collector = site.serve(&[]);
    let expired = changed(
        fault("stuck", "CERT_EXPIRED", "worker"),
        json!({"hint": "Renew it <!channel>."}),
    );
    for id in ["a", "b"] {
        site.send(&report(id, 1, expired.clone()));
    }
    site.send(&report(
        "other",
        1,
        fault("waiting", "CERT_EXPIRED", "worker"),
    ));

    let monitoring = Monitoring::start(&sandbox, &site);
    let post_with = |field| monitoring.latest(field);
    wait_until("both are told", || {
        post_with("alerts").and(post_with("attachments")).is_some()
    });
    let alert = &post_with("alerts").unwrap()[0];
    assert_eq!(
        [&alert["labels"]["code"], &alert["labels"]["pool"]],
        ["CERT_EXPIRED", "worker"]
    );
    let query = "state=stuck&code=CERT_EXPIRED&pool=worker&cluster=demo.test";
    let link = format!("{}/?{query}", site.url);
    let summary = "2 stuck in provisioning, in pool worker of demo.test: CERT_EXPIRED";
    let description = format!(
        "{}. Renew it <!channel>.",
        ignfetch::failure::Code::CertExpired.meaning()
    );
    assert_eq!(
        alert["annotations"],
        json!({"summary": summary, "description": description, "link": link, "machines": "a, b"})
    );
    assert_eq!(site.ids(query), ["a", "b"]);
    let chat = post_with("attachments").unwrap()[0]["text"].to_string();
    for part in [summary, "Renew it !channel.", &link] {
        assert!(chat.contains(part), "{chat}");
    }
}
