//! Real faults for the real Ignition to meet, with the real journal to log them in.

use std::any::Any;
use std::net::UdpSocket;
use std::os::unix::fs::symlink;
use std::process::Command;

use kit::pki::{Authority, DAY, Template, YEAR};
use kit::{API_NAME, Behaviour, Cluster, Process, Response, Tls, encode, json, pointer};

use crate::initramfs::*;

/// Loopback's own addresses are never proxied, so the MCS has another.
pub const MCS: &str = "192.0.2.5";

/// A machine whose pointer leads to a healthy MCS, until a fault is arranged.
pub struct Site {
    peers: Vec<Box<dyn Any>>,
    pub cluster: Cluster,
    pub initramfs: Initramfs,
}

impl Site {
    pub fn new() -> Self {
        let initramfs = Initramfs::new();
        let mcs = kit::Mcs::new(kit::Release::LATEST);
        mcs.set_pool("worker", kit::mcs_reply("small-3.3.0.ign"));
        let cluster = initramfs.cluster_at(&format!("{MCS}:22623"), mcs);
        initramfs.add_host(API_NAME, MCS);
        initramfs.install(USER_CONFIG, cluster.pointer("worker"));
        Self {
            peers: Vec::new(),
            cluster,
            initramfs,
        }
    }

    pub fn start_journal(&mut self) {
        let settings = "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n";
        (self.initramfs).install("/etc/systemd/journald.conf", settings);
        (self.initramfs).install("/etc/machine-id", format!("{}\n", "1".repeat(32)));
        // It does not start without a cgroup file system to look at.
        let start = "mount -rt cgroup2 none /sys/fs/cgroup && exec /lib/systemd/systemd-journald";
        let mut command = Command::new("unshare");
        self.keep(Process::start(
            command.args(["--cgroup", "sh", "-c", start]),
        ));
        let socket = "/run/systemd/journal/dev-log";
        kit::wait_until("the journal listens", || exists(socket));
        // Go looks here when there is no /dev/log.
        symlink(socket, "/run/syslog").unwrap();
    }

    /// The stage's command as its unit has it, which logs to the journal alone.
    pub fn unit(&self, stage: &str) -> Vec<String> {
        let mut words = self.initramfs.ignition_command(stage);
        words.retain(|word| word != "--log-to-stdout");
        words
    }

    pub fn keep(&mut self, peer: impl Any) {
        self.peers.push(Box::new(peer));
    }

    pub fn point_at(&self, url: &str) {
        let pointer = pointer("3.2.0", url, self.cluster.authority);
        self.initramfs.install(USER_CONFIG, pointer);
    }

    pub fn present(&self, template: Template) {
        let identity = self.cluster.authority.issue(template);
        (self.cluster.server).set_tls(Some(Tls::new(&identity).unwrap()));
    }

    pub fn use_proxy(&mut self, directives: Option<&str>) {
        let mut config: kit::Value = self.cluster.pointer("worker").parse().unwrap();
        config["ignition"]["proxy"] =
            json!({"httpsProxy": "http://CANARY-me:CANARY-pw@127.0.0.1:3128"});
        self.initramfs.install(USER_CONFIG, config.to_string());
        if let Some(directives) = directives {
            self.keep(self.initramfs.tinyproxy("127.0.0.1:3128", directives));
        }
    }

    /// A DNS server that knows no name.
    pub fn use_dnsmasq(&mut self, option: &str) {
        self.ask_dns();
        let mut command = Command::new("dnsmasq");
        command.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv"]);
        let dnsmasq = Process::start(command.args(["--no-hosts", "--log-queries", option]));
        dnsmasq.wait_for_text("started");
        self.keep(dnsmasq);
    }

    fn ask_dns(&self) {
        self.initramfs.install("/etc/hosts", "");
        (self.initramfs).install("/etc/resolv.conf", "nameserver 127.0.0.1\n");
    }

    /// Moves the MCS's name to an address on a link that leads nowhere.
    fn use_empty_link(&self) {
        for words in [
            "link add ens3 type veth peer name far",
            "address add 198.51.100.31/24 dev ens3",
            "link set ens3 up",
            "link set far up",
        ] {
            self.initramfs.ip(words);
        }
        self.move_name();
    }

    fn move_name(&self) {
        (self.initramfs).install("/etc/hosts", format!("198.51.100.5 {API_NAME}\n"));
    }

    fn play(&self, behaviour: Behaviour) {
        self.cluster.server.play(behaviour);
    }

    fn reply(&self, body: &str) {
        self.play(Behaviour::Reply(Response::ok(body)));
    }

    fn refer_with(&self, key: &str, value: kit::Value) {
        let mut config: kit::Value = self.cluster.pointer("worker").parse().unwrap();
        config["ignition"]["config"]["merge"][0][key] = value;
        self.initramfs.install(USER_CONFIG, config.to_string());
    }
}

/// The code, a word for the kind, and how to arrange it.
pub type Fault = (&'static str, &'static str, fn(&mut Site));

pub fn site_with(code: &str, kind: &str) -> Site {
    let mut faults = RETRIED.iter().chain(FATAL);
    let (.., arrange) = faults.find(|it| (it.0, it.1) == (code, kind)).unwrap();
    let mut site = Site::new();
    arrange(&mut site);
    site
}

#[rustfmt::skip]
pub const RETRIED: &[Fault] = &[
    ("NET_NO_ROUTE", "unrouted", |site| site.move_name()),
    ("DNS_NO_RESOLVER", "none", |site| site.initramfs.install("/etc/hosts", "")),
    ("DNS_NXDOMAIN", "dnsmasq", |site| site.use_dnsmasq("--local=/demo.test/")),
    ("DNS_SERVFAIL", "refused", |site| site.use_dnsmasq("--local=/other.test/")),
    ("DNS_TIMEOUT", "closed", |site| site.ask_dns()),
    ("DNS_TIMEOUT", "silent", |site| {
        site.ask_dns();
        site.keep(UdpSocket::bind("127.0.0.1:53").unwrap());
    }),
    ("TCP_REFUSED", "closed", |site| site.play(Behaviour::Absent)),
    ("TCP_UNREACHABLE", "no-neighbour", |site| site.use_empty_link()),
    ("TCP_TIMEOUT", "dropped", |site| {
        site.use_empty_link();
        site.initramfs.ip("neighbour add 198.51.100.5 lladdr 02:00:00:00:00:05 dev ens3");
    }),
    ("PROXY_UNREACHABLE", "closed", |site| site.use_proxy(None)),
    ("PROXY_AUTH_REQUIRED", "password", |site| site.use_proxy(Some("BasicAuth operator other"))),
    ("PROXY_DENIED", "port", |site| site.use_proxy(Some("ConnectPort 443"))),
    ("PROXY_DENIED", "no-server", |site| {
        site.use_proxy(Some(""));
        site.play(Behaviour::Absent);
    }),
    ("TLS_CLOSED_EARLY", "haproxy", |site| {
        site.play(Behaviour::Absent);
        site.keep(site.initramfs.haproxy(&format!("{MCS}:22623"), &["127.0.0.1:1"]));
    }),
    ("TLS_CLOSED_EARLY", "reset", |site| site.play(Behaviour::ResetEarly)),
    ("TLS_STALLED", "silent", |site| site.play(Behaviour::StallEarly)),
    ("TLS_NOT_TLS", "http", |site| {
        site.play(Behaviour::Absent);
        site.keep(site.initramfs.nginx(&format!("{MCS}:22623"), None, ""));
    }),
    ("TLS_NOT_TLS", "ssh", |site| site.play(Behaviour::RawEarly(b"SSH-2.0-OpenSSH_9.2\r\n".into()))),
    ("TLS_ALERT", "handshake", |site| site.play(Behaviour::RawEarly(b"\x15\x03\x03\x00\x02\x02\x28".into()))),
    ("CERT_UNKNOWN_CA", "ingress", |site| {
        let identity = Authority::new("ingress-operator").server(&[API_NAME]);
        site.cluster.server.set_tls(Some(Tls::new(&identity).unwrap()));
    }),
    ("CERT_CA_KEY_MISMATCH", "reinstalled", |site| {
        let earlier = Template::installer_authority().self_signed();
        site.initramfs.install(USER_CONFIG, pointer("3.2.0", &site.cluster.url("worker"), &earlier));
    }),
    ("CERT_NAME_MISMATCH", "other", |site| site.present(Template::server(&["api.demo.test"]))),
    ("CERT_NAME_MISMATCH", "address", |site| site.point_at(&format!("https://{MCS}:22623/config/worker"))),
    ("CERT_NOT_YET_VALID", "tomorrow", |site| site.present(Template::server(&[API_NAME]).valid(DAY, YEAR))),
    ("CERT_EXPIRED", "yesterday", |site| site.present(Template::server(&[API_NAME]).valid(-YEAR, -DAY))),
    ("CERT_INVALID", "no-ca", |site| {
        let issuer = site.cluster.authority.intermediate(Template::server(&["other.test"]));
        site.cluster.server.set_tls(Some(Tls::new(&issuer.server(&[API_NAME])).unwrap()));
    }),
    ("HTTP_HEADER_TIMEOUT", "silent", |site| site.play(Behaviour::Stall)),
    ("HTTP_5XX", "unknown-pool", |site| site.point_at(&site.cluster.url("infra"))),
    ("HTTP_MALFORMED", "no-head", |site| site.play(Behaviour::Raw(b"{\"passwd\":\"CANARY-body\"}\r\n\r\n".into()))),
    ("DELEGATED", "unknown-status", |site| site.play(Behaviour::Status(520))),
];

#[rustfmt::skip]
pub const FATAL: &[Fault] = &[
    ("HTTP_NOT_FOUND", "404", |site| site.play(Behaviour::Status(404))),
    ("HTTP_DENIED", "403", |site| site.play(Behaviour::Status(403))),
    ("SPEC_ACCEPT_REJECTED", "400", |site| site.play(Behaviour::Status(400))),
    ("SPEC_UNSUPPORTED", "served", |site| site.reply(r#"{"ignition":{"version":"3.5.0"}}"#)),
    ("SPEC_UNSUPPORTED", "pointer", |site| site.initramfs.install(USER_CONFIG, merging("3.5.0", "data:,"))),
    ("SPEC_MISSING", "none", |site| site.reply("{}")),
    ("BODY_HTML", "login", |site| site.reply("<html>CANARY-page</html>")),
    ("BODY_JSON_SYNTAX", "comma", |site| site.reply(r#"{"CANARY-key":1,}"#)),
    ("BODY_TRUNCATED", "cut", |site| site.play(Behaviour::CutAfter(1000))),
    ("BODY_GZIP_CORRUPT", "plain", |site| site.refer_with("compression", json!("gzip"))),
    ("HASH_MISMATCH", "other", |site| site.refer_with("verification", json!({"hash": encode::sha512("other")}))),
    ("CONFIG_INVALID", "scheme", |site| site.reply(&merging("3.2.0", "gopher://CANARY-host/"))),
    ("STAGE_FAILED", "invalid", |site| site.reply(&writing("relative", "data:,CANARY-file"))),
];
