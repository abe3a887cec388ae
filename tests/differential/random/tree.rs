//! Grows a tree of configs on the world's servers. Names come from small pools, so that documents
//! collide and the order of merging shows in the result.

use fastrand::Rng;
use kit::encode::{data_url, gzip, percent, sha256, sha512};
use kit::pki::Authority;
use kit::{Response, Value, json};

use super::spelling::Speller;
use crate::world::{ADDRESS, HOST, PROXIES, World};

const VERSIONS: [&str; 5] = ["3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0-experimental"];
const DEEPEST: u8 = 4;
const MOST_DOCUMENTS: usize = 14;

/// Serves a tree and returns its root.
pub fn plant(world: &World, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let faulty_document = (rng.u8(..100) < 18).then(|| rng.usize(..4));
    let stranger = Authority::new("stranger");
    let mut tree = Tree {
        world,
        rng,
        stranger,
        faulty_document,
        documents: 0,
        resources: 0,
    };
    tree.document(0, false)
}

struct Tree<'a> {
    world: &'a World,
    rng: Rng,
    stranger: Authority,
    faulty_document: Option<usize>,
    documents: usize,
    resources: usize,
}

/// What the document that holds a reference can do.
#[derive(Clone, Copy)]
struct Holder {
    /// Spec 3.1 or later.
    modern: bool,
    /// It or an ancestor lists the HTTPS server's CA, which mostly, not always, still holds.
    trusting: bool,
}

impl Tree<'_> {
    fn document(&mut self, depth: u8, trusting: bool) -> String {
        let number = self.documents;
        self.documents += 1;
        let version = self.pick(&VERSIONS);
        let mut holder = Holder {
            modern: version != "3.0.0",
            trusting,
        };
        // The installer's shape, which has its own hand-off: settings, one child and nothing else.
        let bare = self.chance(if depth == 0 { 30 } else { 10 });
        let mut document = if bare {
            json!({})
        } else {
            self.content(number)
        };
        let mut section = json!({"version": version});
        if self.chance(if depth == 0 { 70 } else { 25 }) {
            self.add_settings(&mut section, &mut holder);
        }
        let children = match depth {
            _ if bare => 1,
            0 => self.rng.usize(1..=3),
            _ => self.pick(&[0, 0, 0, 1, 2, 3]),
        };
        self.add_references(&mut section, children, depth, holder);
        document["ignition"] = section;
        if self.faulty_document == Some(number) {
            self.spoil(&mut document);
        }
        let oddness = self.pick(&[0, 0, 5, 20]);
        Speller {
            rng: &mut self.rng,
            oddness,
        }
        .spell(&document)
    }

    fn add_references(&mut self, section: &mut Value, children: usize, depth: u8, holder: Holder) {
        let child = |tree: &mut Self| {
            (depth < DEEPEST && tree.documents < MOST_DOCUMENTS).then(|| {
                let document = tree.document(depth + 1, holder.trusting);
                tree.reference(document.as_bytes(), holder)
            })
        };
        let merged: Vec<_> = (0..children).filter_map(|_| child(self)).collect();
        if !merged.is_empty() || self.chance(20) {
            section["config"]["merge"] = merged.into();
        }
        if self.chance(15) {
            let replacement = if self.chance(70) { child(self) } else { None };
            section["config"]["replace"] = replacement.unwrap_or(json!({"verification": {}}));
        }
    }

    fn add_settings(&mut self, section: &mut Value, holder: &mut Holder) {
        for timeout in ["httpTotal", "httpResponseHeaders"] {
            if self.chance(30) {
                section["timeouts"][timeout] = self.pick(&[0, 100, 200]).into();
            }
        }
        for proxy in ["httpProxy", "httpsProxy"] {
            if self.chance(35) {
                section["proxy"][proxy] = self.pick(&PROXIES).into();
            }
        }
        if self.chance(25) {
            let item = self.pick(&[
                ".example.test",
                "192.0.2.0/24",
                "example.test:443",
                "etcd-0.",
            ]);
            section["proxy"]["noProxy"] = json!([item]);
        }
        if self.chance(70) {
            let authorities = self.authorities(holder);
            section["security"]["tls"]["certificateAuthorities"] = authorities.into();
        }
    }

    fn authorities(&mut self, holder: &mut Holder) -> Vec<Value> {
        let mut list = Vec::new();
        if self.chance(30) {
            let pem = self.stranger.pem().to_owned();
            list.push(self.reference(pem.as_bytes(), *holder));
        }
        if self.chance(90) {
            let authority = &self.world.authority;
            list.push(match self.rng.u8(..3) {
                0 => json!({"source": authority.data_url()}),
                1 => json!({"source": format!("http://{HOST}/ca")}),
                _ => self.reference(authority.pem().as_bytes(), *holder),
            });
            holder.trusting = true;
        }
        list
    }

    fn reference(&mut self, body: &[u8], holder: Holder) -> Value {
        let mut reference = json!({});
        if self.chance(35) {
            let hash = if holder.modern && self.rng.bool() {
                sha256(body)
            } else {
                sha512(body)
            };
            reference["verification"]["hash"] = hash.into();
        }
        let source = if holder.modern && self.chance(25) {
            reference["compression"] = "gzip".into();
            self.source(&gzip(body), holder)
        } else {
            self.source(body, holder)
        };
        if source.starts_with("http") && self.chance(30) {
            let name = self.pick(&["X-One", "x-two", "Authorization"]);
            reference["httpHeaders"] = json!([{"name": name, "value": self.resources.to_string()}]);
        }
        reference["source"] = source.into();
        reference
    }

    fn source(&mut self, body: &[u8], holder: Holder) -> String {
        self.resources += 1;
        let name = format!("resource-{}", self.resources);
        let plain = self.world.serve(&name, body);
        let host = self.pick(&[HOST, ADDRESS]);
        match self.rng.u8(..12) {
            0 => data_url(body),
            1 => format!("data:text/plain;charset=utf-8,{}", percent(body)),
            2 => format!("tftp://{host}/{name}"),
            3 => format!("http://user:word@{host}/{name}?query"),
            4 => {
                let redirect = Response::redirect(self.pick(&[301, 302, 307]), &plain);
                self.world.http.route(&format!("/to-{name}"), redirect);
                format!("http://{host}/to-{name}")
            }
            5..9 if holder.trusting => format!("https://{host}/{name}"),
            _ => format!("http://{host}/{name}"),
        }
    }

    fn content(&mut self, number: usize) -> Value {
        let mut storage =
            json!({"files": [{"path": format!("/from-{number}")}], "directories": [], "links": []});
        for path in ["/p", "/q", "/r"] {
            let (kind, mut node) = match self.rng.u8(..8) {
                0 => (
                    "files",
                    json!({"contents": {"source": format!("data:,{number}")}}),
                ),
                1 => ("files", json!({"mode": self.pick(&[0o600, 0o644, 0o755])})),
                2 => (
                    "files",
                    json!({"append": [{"source": format!("data:,{number}")}]}),
                ),
                3 => ("directories", json!({"user": {"id": number}})),
                4 => ("links", json!({"target": format!("/target-{number}")})),
                _ => continue,
            };
            node["path"] = path.into();
            storage[kind].as_array_mut().expect("made above").push(node);
        }
        let mut content = json!({"storage": storage});
        if self.chance(40) {
            let keys = [format!("key-{number}")];
            content["passwd"]["users"] = json!([{"name": "core", "sshAuthorizedKeys": keys}]);
        }
        if self.chance(30) {
            content["systemd"]["units"] = json!([{"name": "a.service", "mask": self.rng.bool()}]);
        }
        if self.chance(20) {
            let list = self.pick(&["shouldExist", "shouldNotExist"]);
            content["kernelArguments"][list] = json!(["quiet"]);
        }
        content
    }

    fn spoil(&mut self, document: &mut Value) {
        let section = &mut document["ignition"];
        let first = json!({"source": format!("http://{HOST}/a")});
        match self.rng.u8(..8) {
            0 => section["version"] = self.pick(&["3.9.0", "2.2.0", "3.3", ""]).into(),
            1 => section["config"]["merge"] = json!([first, first]),
            2 => section["config"]["merge"] = json!([{"source": format!("http://{HOST}/missing")}]),
            3 => {
                section["config"]["replace"] = first;
                section["config"]["replace"]["verification"]["hash"] = sha512("other").into();
            }
            4 => section["timeouts"]["httpTotal"] = json!(1.5),
            5 => section["config"]["merge"] = json!([{"source": "data:,{}"}]),
            6 => section["config"]["merge"] = json!([{"source": data_url("{")}]),
            _ => section["security"]["tls"]["certificateAuthorities"] = json!([first]),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }
}
