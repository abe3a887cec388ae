//! A sandbox laid out as an initramfs, whose stages are run as Ignition's units run them.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use kit::{
    Behaviour, Launch, Process, Report, Request, Response, Run, Sandbox, Server, Value, ignition,
    json,
};

pub const CACHE: &str = "/run/ignition.json";
pub const NEEDNET: &str = "/run/ignition/neednet";
pub const USER_CONFIG: &str = "/usr/lib/ignition/user.ign";

pub struct Initramfs {
    sandbox: Sandbox,
    pub program: String,
    pub platform: &'static str,
}

impl Initramfs {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.overlay("/usr/lib");
        sandbox.install("/etc/initrd-release", "");
        fs::create_dir(sandbox.path("sysroot")).unwrap();
        let initramfs = Self {
            sandbox,
            program: ignition::BINARY.into(),
            platform: "metal",
        };
        initramfs.configure("");
        initramfs
    }

    pub fn with_pointer(pointer: impl AsRef<[u8]>) -> Self {
        let initramfs = Self::new();
        initramfs.install(USER_CONFIG, pointer);
        initramfs
    }

    /// Replaces the settings with these words.
    pub fn configure(&self, settings: &str) {
        let lines = format!("console=stderr net=kernel {settings}").replace(' ', "\n");
        self.install("/etc/ignfetch.conf", lines);
    }

    /// Puts a script in Ignition's place.
    pub fn mock(&mut self, version: &str, body: &str) {
        let script = format!("[[ $1 == --version ]] && echo '{version}' && exit\n{body}");
        self.program = self.script("ignition", &script);
    }

    pub fn script(&self, name: &str, body: &str) -> String {
        // Another test's fork may hold a file written here open, which would make it unrunnable.
        let source = self.write(&format!("{name}.text"), format!("#!/bin/bash\n{body}\n"));
        let path = self.path(name);
        Process::start(Command::new("cp").args([&source, &path]))
            .finish()
            .success();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn ignition_command(&self, stage: &str) -> Vec<String> {
        let (root, platform) = (self.path("sysroot"), self.platform);
        let flags = format!("--root={root} --platform={platform} --stage={stage} --log-to-stdout ");
        [self.program.as_str()]
            .into_iter()
            .chain(flags.split(' '))
            .map(String::from)
            .collect()
    }

    pub fn stage(&self, stage: &str) -> Launch {
        self.ignfetch(&["stage", "--"]).with(|command| {
            command.args(self.ignition_command(stage));
        })
    }

    /// Without the kit's search for secrets, which Ignition's own output may hold.
    pub fn unchecked(&self, stage: &str) -> Process {
        let mut command = Command::new(kit::binary("ignfetch"));
        Process::start(
            command
                .args(["stage", "--"])
                .args(self.ignition_command(stage)),
        )
    }

    pub fn stock(&self, stage: &str) -> kit::Output {
        let words = self.ignition_command(stage);
        Process::start(Command::new(&words[0]).args(&words[1..])).finish()
    }

    /// The condition of `ignition-fetch.service`.
    pub fn fetch_is_due(&self) -> bool {
        exists(NEEDNET) && !exists(CACHE)
    }

    /// Runs both fetch stages as their units would, and gives the last with the reports of both.
    #[track_caller]
    pub fn fetch_stages(&self) -> Run {
        let offline = self.stage("fetch-offline").run();
        if offline.code() != Some(0) || !self.fetch_is_due() {
            return offline;
        }
        let mut fetch = self.stage("fetch").run();
        fetch.reports.splice(..0, offline.reports);
        fetch
    }

    /// What stock Ignition leaves here, after which the stages can be run afresh.
    #[track_caller]
    pub fn stock_result(&self) -> Value {
        self.stock("fetch-offline").success();
        if self.fetch_is_due() {
            self.stock("fetch").success();
        }
        let result = result();
        for path in [CACHE, NEEDNET, "/run/ignition/state"] {
            let _may_be_absent = fs::remove_file(path);
        }
        result
    }

    /// Asserts that no file of ignfetch's holds any config.
    #[track_caller]
    pub fn assert_no_copy(&self) {
        let mut grep = Command::new("grep");
        grep.args(["-rlE", r#"CANARY-|"storage"|"merge""#, "/run/ignfetch"]);
        assert_eq!(Process::start(&mut grep).finish().stdout, "");
    }
}

impl Deref for Initramfs {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// All that the later stages and the distribution take from the fetch stages.
pub fn result() -> Value {
    let mut cache = read_json(CACHE);
    cache["ignition"].as_object_mut().unwrap().remove("config");
    let state = read_json("/run/ignition/state");
    let has = |kind| {
        state["fetchedConfigs"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|entry| entry["kind"] == kind)
    };
    json!({"cache": cache, "base": has("base"), "user": has("user"), "neednet": exists(NEEDNET)})
}

pub fn read_json(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

/// A config that writes one file.
pub fn writing(path: &str, source: &str) -> String {
    let file = json!({"path": path, "contents": {"source": source}});
    json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}).to_string()
}

pub fn merging(version: &str, source: &str) -> String {
    json!({"ignition": {"version": version, "config": {"merge": [{"source": source}]}}}).to_string()
}

/// A web server that looks at each request.
pub fn serving(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Server {
    Server::start(([127, 0, 0, 1], 0).into(), None, Behaviour::Serve, handler).unwrap()
}

pub fn is_from_ignfetch(request: &Request) -> bool {
    request.header("user-agent").unwrap().contains("ignfetch/")
}

pub fn events(reports: &[Report]) -> Vec<&str> {
    reports.iter().map(Report::event).collect()
}

/// The processes that `parent` has started.
pub fn children(parent: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children"));
    list.unwrap_or_default()
        .split_whitespace()
        .map(|id| id.parse().unwrap())
        .collect()
}

/// Crashes the process that fetches and reports for a running `ignfetch stage`.
pub fn kill_worker(stage: &Process) {
    signal("KILL", &[worker_of(stage)]);
}

pub fn worker_of(stage: &Process) -> u32 {
    children(children(stage.id())[0])[0]
}

/// Some of the later ones may have ended by their turn.
pub fn signal(name: &str, processes: &[u32]) {
    let ids: Vec<_> = processes.iter().map(u32::to_string).collect();
    let kill = format!("kill -{name} {}", ids.join(" "));
    Process::start(Command::new("bash").args(["-c", &kill]))
        .finish()
        .success();
}
