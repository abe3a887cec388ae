//! Chromium, driven over WebDriver.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kit::{Process, Sandbox, Value, json, wait_until};

use crate::http::request;

const PORT: u16 = 9515;

pub struct Browser {
    session: String,
    /// Chromium is in its process group, and ends with it.
    _driver: Process,
}

impl Browser {
    pub fn start(sandbox: &Sandbox) -> Self {
        let mut driver = Command::new("chromedriver");
        driver
            .arg(format!("--port={PORT}"))
            .env("HOME", sandbox.path(""))
            .env("TMPDIR", sandbox.path(""));
        let _driver = Process::start_listening(&mut driver, PORT);
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--no-proxy-server",
            "--hide-scrollbars",
        ];
        if rustix::process::geteuid().is_root() {
            arguments.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = call(
            "/session",
            &json!({"capabilities": {"alwaysMatch": wanted}}),
        );
        Self {
            session: session["sessionId"].as_str().unwrap().into(),
            _driver,
        }
    }

    fn call(&self, command: &str, parameters: Value) -> Value {
        call(&format!("/session/{}/{command}", self.session), &parameters)
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call(
            "goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        )
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({ "url": url }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The visible text of each match.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let found = format!("[...document.querySelectorAll({selector:?})]");
        let texts = self.evaluate(&format!(
            "{found}.filter(e => e.checkVisibility()).map(e => e.innerText)"
        ));
        serde_json::from_value(texts).unwrap()
    }

    /// Follows the first link that holds this text. One script finds and clicks it, so that no
    /// refresh can come between.
    pub fn follow(&self, text: &str) {
        let link = format!("[...document.links].find(a => a.textContent.includes({text:?}))");
        self.leave_by(&format!("{link}.click()"));
    }

    pub fn leave_by(&self, action: &str) {
        self.evaluate(&format!("(window.left = true, {action})"));
        wait_until("the next page is there", || {
            self.evaluate("!window.left && document.readyState == 'complete'") == true
        });
    }

    /// What the browser has logged since the last call: failed loads, script errors, blocked content.
    pub fn complaints(&self) -> Value {
        self.call("se/log", json!({"type": "browser"}))
    }

    pub fn set_screen(&self, width: u32, height: u32, scheme: &str) {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    /// Saves `target/tmp/collector-NAME.png`, and checks that the page fits the screen's width.
    pub fn screenshot(&self, name: &str) {
        let image = self.devtools("Page.captureScreenshot", json!({}));
        let png = BASE64_STANDARD
            .decode(image["data"].as_str().unwrap())
            .unwrap();
        std::fs::write(
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("collector-{name}.png")),
            png,
        )
        .unwrap();
        assert_eq!(
            self.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{name}"
        );
    }
}

fn call(path: &str, parameters: &Value) -> Value {
    let (address, line) = (format!("127.0.0.1:{PORT}"), format!("POST {path}"));
    let answer = request(&address, &line, "", parameters.to_string().as_bytes()).unwrap();
    assert_eq!(answer.status, 200, "{parameters}: {}", answer.body);
    answer.json()["value"].take()
}
