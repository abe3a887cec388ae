//! The servers that configs refer to, and the comparison itself.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::Location;
use std::{fs, thread};

use kit::encode::{gzip, sha256, sha512};
use kit::ignition::{self, Rendering};
use kit::pki::Authority;
use kit::{Process, Request, Run, Sandbox, Server, Value};

/// The newest that Debian's Ignition takes.
pub const NEWEST_SPEC: &str = "3.4.0-experimental";
pub const HOST: &str = "www.example.test";
pub const ADDRESS: &str = "192.0.2.10";
pub const PROXIES: [&str; 2] = ["http://192.0.2.31:3128", "http://user:word@192.0.2.32:3129"];

pub const INVALID: Result<&str, &str> = Err("CONFIG_INVALID");
/// ignfetch succeeds, and Ignition then refuses `out`.
pub const LEFT_TO_IGNITION: Result<&str, &str> = Err("");

/// A config with these members in its `ignition` section, which writes the file `/NAME`.
pub fn config(name: &str, version: &str, members: &str) -> String {
    let comma = if members.is_empty() { "" } else { "," };
    let storage = format!(r#""storage":{{"files":[{{"path":"/{name}"}}]}}"#);
    format!(r#"{{"ignition":{{"version":"{version}"{comma}{members}}},{storage}}}"#)
}

pub fn leaf(name: &str) -> String {
    config(name, "3.0.0", "")
}

/// The member that merges these sources.
pub fn merge(sources: &[&str]) -> String {
    let references: Vec<_> = sources
        .iter()
        .map(|source| kit::json!({"source": source}))
        .collect();
    format!(r#""config":{{"merge":{}}}"#, Value::from(references))
}

/// The member that trusts these sources.
pub fn trusting(sources: &[&str]) -> String {
    let references: Vec<_> = sources
        .iter()
        .map(|source| kit::json!({"source": source}))
        .collect();
    format!(
        r#""security":{{"tls":{{"certificateAuthorities":{}}}}}"#,
        Value::from(references)
    )
}

/// Fails the test when dropped, with every disagreement that it met.
pub struct World {
    pub http: Server,
    pub https: Server,
    pub authority: Authority,
    _daemons: [Process; 3],
    pub sandbox: Sandbox,
    disagreements: RefCell<Vec<String>>,
}

/// One config's two journeys.
pub struct Comparison {
    pub stock: Rendering,
    pub run: Run,
    /// What Ignition made of `out`, if there was one.
    pub handed_over: Option<Rendering>,
    /// What servers were asked by Ignition, and by ignfetch.
    requests: [BTreeSet<String>; 2],
}

impl World {
    /// `/a`, `/b` and `/c` are [leaves](leaf), `/a.gz` is `/a` compressed, and `/ca` is the CA.
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.add_host(HOST, ADDRESS);
        let authority = Authority::new("world");
        let identity = authority.server(&[HOST, ADDRESS]);
        let world = Self {
            http: sandbox.server(&format!("{ADDRESS}:80"), None),
            https: sandbox.server(&format!("{ADDRESS}:443"), Some(&identity)),
            authority,
            _daemons: [
                sandbox.tinyproxy("192.0.2.31:3128", ""),
                sandbox.tinyproxy("192.0.2.32:3129", "BasicAuth user word"),
                sandbox.tftpd(&format!("{ADDRESS}:69")),
            ],
            sandbox,
            disagreements: RefCell::default(),
        };
        for name in ["a", "b", "c"] {
            world.serve(name, leaf(name));
        }
        world.serve("a.gz", gzip(leaf("a")));
        world.serve("ca", world.authority.pem());
        world
    }

    /// Serves `/NAME` over HTTP, HTTPS and TFTP, and returns its HTTP URL.
    pub fn serve(&self, name: &str, body: impl AsRef<[u8]>) -> String {
        self.http.file(&format!("/{name}"), &body);
        self.https.file(&format!("/{name}"), &body);
        self.sandbox.write(&format!("tftp/{name}"), &body);
        format!("http://{HOST}/{name}")
    }

    /// Serves a [`config`] of spec 3.3.0.
    pub fn serve_config(&self, name: &str, members: &str) -> String {
        self.serve(name, self.expand(&config(name, "3.3.0", members)))
    }

    /// Fills in the placeholders that keep written cases short. The hashes are those of `/a`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$HTTPS", &format!("https://{HOST}"))
            .replace("$HTTP", &format!("http://{HOST}"))
            .replace("$TFTP", &format!("tftp://{HOST}"))
            .replace("$TRUST", &trusting(&["$CA"]))
            .replace("$CA", &self.authority.data_url())
            .replace("$PROXY2", PROXIES[1])
            .replace("$PROXY", PROXIES[0])
            .replace("$SHA256", &sha256(leaf("a")))
            .replace("$SHA512", &sha512(leaf("a")))
    }

    pub fn compare(&self, pointer: impl AsRef<[u8]>) -> Comparison {
        let pointer = pointer.as_ref();
        let _may_be_absent = fs::remove_file(self.sandbox.out_path());
        let (stock, stock_requests) = self.watching(|| self.sandbox.ignition(pointer));
        let fetch = self
            .sandbox
            .fetch_pointer(pointer)
            .args(&["--spec", NEWEST_SPEC])
            .once();
        let (run, our_requests) = self.watching(|| fetch.run());
        let handed_over = self.sandbox.out().map(ignition::offline);
        Comparison {
            stock,
            run,
            handed_over,
            requests: [stock_requests, our_requests],
        }
    }

    /// Both accept this document, and the result writes exactly these files, in order.
    #[track_caller]
    pub fn accepts(&self, document: impl AsRef<[u8]>, files: &str) -> Comparison {
        let comparison = self.compare(&document);
        self.note(
            document.as_ref(),
            &comparison,
            comparison.agree_on(Ok(files)),
        );
        comparison
    }

    /// Both refuse this document, ignfetch with this code.
    #[track_caller]
    pub fn refuses(&self, document: impl AsRef<[u8]>, code: &str) {
        let comparison = self.compare(&document);
        self.note(
            document.as_ref(),
            &comparison,
            comparison.agree_on(Err(code)),
        );
    }

    /// Tries a [`config`] named `x` as the pointer, and as the only child of a bare one. `expected`
    /// is the files of the result, or the code of the refusal.
    #[track_caller]
    pub fn section(&self, version: &str, members: &str, expected: Result<&str, &str>) {
        self.document(self.expand(&config("x", version, members)), expected);
    }

    /// The same for a whole document.
    #[track_caller]
    pub fn document(&self, document: impl AsRef<[u8]>, expected: Result<&str, &str>) {
        let document = document.as_ref();
        let reference = merge(&[&self.serve("document", document)]);
        let parent = format!(r#"{{"ignition":{{"version":"3.2.0",{reference}}}}}"#);
        for pointer in [document, parent.as_bytes()] {
            let comparison = self.compare(pointer);
            self.note(document, &comparison, comparison.agree_on(expected));
        }
    }

    #[track_caller]
    pub fn note(&self, document: &[u8], comparison: &Comparison, verdict: Result<(), String>) {
        let Err(reason) = verdict else { return };
        let handed_over = comparison.handed_over.as_ref();
        self.disagree(format!(
            "{reason}\n{:.1500}\n- Ignition said: {}\n- ignfetch said: {:?}\n- on out: {}",
            String::from_utf8_lossy(document),
            complaint(&comparison.stock),
            comparison
                .run
                .reports
                .last()
                .map(|last| (last.code(), last["evidence"].to_string())),
            handed_over.map_or("", complaint),
        ));
    }

    #[track_caller]
    pub fn disagree(&self, account: String) {
        let account = format!("=== {}: {account}", Location::caller());
        self.disagreements.borrow_mut().push(account);
    }

    /// Whether `ignfetch stage` leaves what Ignition's own fetch stage left.
    pub fn drop_in_agrees(&self, pointer: &str, stock: &Rendering) -> Result<(), String> {
        let (ours, _) = self.watching(|| self.sandbox.drop_in(pointer));
        if !ours.succeeded() {
            return Err(format!("the drop-in failed:\n{}", ours.output));
        }
        same_config(stock, &ours).map_err(|how| format!("through the drop-in, {how}"))
    }

    fn watching<T>(&self, action: impl FnOnce() -> T) -> (T, BTreeSet<String>) {
        let servers = [&self.http, &self.https];
        let result = action();
        let requests = servers.iter().flat_map(|server| server.take_requests());
        (result, requests.map(|request| describe(&request)).collect())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let disagreements = self.disagreements.borrow().join("\n");
        assert!(
            disagreements.is_empty() || thread::panicking(),
            "\n{disagreements}"
        );
    }
}

impl Comparison {
    /// Whether both accepted, or else how they differ.
    pub fn agree(&self) -> Result<bool, String> {
        if (self.run.code() == Some(0)) != self.handed_over.is_some() {
            return Err("ignfetch's exit status does not match the presence of out".to_owned());
        }
        let ours = self
            .handed_over
            .as_ref()
            .filter(|rendering| rendering.succeeded());
        match (self.stock.succeeded(), ours) {
            (false, None) => Ok(false),
            (false, Some(_)) => Err("only Ignition refuses".to_owned()),
            (true, None) => Err("only ignfetch refuses".to_owned()),
            (true, Some(ours)) => self.same_result(ours).map(|()| true),
        }
    }

    /// The paths of the files in Ignition's own result, without their leading slashes.
    pub fn stock_files(&self) -> String {
        files(&self.stock)
    }

    /// The same of the result through ignfetch, or the code of its refusal.
    pub fn ours(&self) -> Result<String, String> {
        let code = || self.run.last().code().to_owned();
        self.handed_over.as_ref().map(files).ok_or_else(code)
    }

    fn agree_on(&self, expected: Result<&str, &str>) -> Result<(), String> {
        let files = self.stock_files();
        let code = self.run.reports.last().map_or("", |report| report.code());
        let actual = if self.agree()? {
            Ok(files.as_str())
        } else {
            Err(code)
        };
        same("expected and actual outcome", &expected, &actual)
    }

    fn same_result(&self, ours: &Rendering) -> Result<(), String> {
        same_config(&self.stock, ours)?;
        same("requests", &self.requests[0], &self.requests[1])?;
        let known = warnings(&self.stock);
        same("warnings", &known, &(&known | &warnings(ours)))
    }
}

pub fn files(rendering: &Rendering) -> String {
    let files = rendering
        .cache
        .as_ref()
        .and_then(|cache| cache["storage"]["files"].as_array());
    let names = files
        .into_iter()
        .flatten()
        .filter_map(|file| file["path"].as_str()?.get(1..));
    names.collect::<Vec<_>>().join(" ")
}

fn same_config(stock: &Rendering, ours: &Rendering) -> Result<(), String> {
    let text = |rendering: &Rendering| rendering.cache.as_ref().map(Value::to_string);
    same("caches", &text(stock), &text(ours))?;
    same("user entries", &stock.user_config, &ours.user_config)
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, left: &T, right: &T) -> Result<(), String> {
    if left == right {
        Ok(())
    } else {
        Err(format!("{what} differ:\n  {left:?}\n  {right:?}"))
    }
}

/// Without their lines and columns, which the hand-off may move.
fn warnings(rendering: &Rendering) -> BTreeSet<String> {
    let placeless = |warning: &str| match warning.split_once(", line ") {
        Some((path, rest)) => format!("{path}:{}", rest.split_once(':').unwrap_or_default().1),
        None => warning.to_owned(),
    };
    rendering.warnings().into_iter().map(placeless).collect()
}

/// The route that a request took, and all in it that a config decides.
fn describe(request: &Request) -> String {
    let decided = |name: &str| name.starts_with("x-") || matches!(name, "authorization" | "host");
    let headers = request
        .headers
        .iter()
        .map(|(name, value)| (name.to_lowercase(), value));
    let headers: BTreeSet<_> = headers.filter(|(name, _)| decided(name)).collect();
    let scheme = if request.tls.is_some() {
        "https"
    } else {
        "http"
    };
    format!(
        "{scheme} {} from {} {headers:?}",
        request.target,
        request.peer.ip()
    )
}

fn complaint(rendering: &Rendering) -> &str {
    let mut lines = rendering.output.stdout.lines();
    let complaint = lines.find(|line| line.starts_with("CRITICAL") || line.contains("error"));
    complaint.unwrap_or_default()
}
