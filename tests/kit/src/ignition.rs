//! Debian's real Ignition, as the reference.

use std::process::Command;
use std::{fs, thread};

use rustix::thread::UnshareFlags;
use serde_json::Value;
use tempfile::TempDir;

use crate::sandbox::unshare;
use crate::{Output, Process, Sandbox, binary};

pub const BINARY: &str = "/usr/lib/dracut/modules.d/30ignition/ignition";
/// The newest spec that every Debian release's Ignition takes.
pub const SPEC: &str = "3.3.0";

/// What a fetch stage left behind.
pub struct Rendering {
    pub output: Output,
    /// `ignition.json`, without `ignition.config`, which only records how the config was found.
    pub cache: Option<Value>,
    /// Whether the state file has a `user` entry.
    pub user_config: bool,
    pub neednet: bool,
}

impl Rendering {
    pub fn succeeded(&self) -> bool {
        self.output.code() == Some(0)
    }

    pub fn warnings(&self) -> Vec<&str> {
        self.output
            .stdout
            .lines()
            .filter(|line| line.starts_with("WARNING"))
            .collect()
    }
}

impl Sandbox {
    /// Runs Ignition's `fetch` stage on a config, on the sandbox's network. Where it begins to
    /// retry, which it would do for ever, it is killed.
    pub fn ignition(&self, config: impl AsRef<[u8]>) -> Rendering {
        render(Command::new(BINARY), config.as_ref(), "fetch")
    }

    /// The same through `ignfetch stage`, as in a fresh boot that is allowed one attempt.
    pub fn drop_in(&self, config: impl AsRef<[u8]>) -> Rendering {
        let _may_be_absent = fs::remove_dir_all("/run/ignfetch");
        self.install("/etc/initrd-release", "");
        self.install(
            "/etc/ignfetch.conf",
            "console=stderr\nnet=kernel\nattempts=1",
        );
        let mut command = Command::new(binary("ignfetch"));
        command.args(["stage", "--", BINARY]);
        let rendering = render(command, config.as_ref(), "fetch");
        for path in ["/etc/initrd-release", "/etc/ignfetch.conf"] {
            fs::remove_file(path).expect("it was just made");
        }
        rendering
    }
}

/// Runs Ignition's `fetch-offline` stage on a config, with no network at all.
pub fn offline(config: impl AsRef<[u8]>) -> Rendering {
    let config = config.as_ref();
    let isolated = || {
        unshare(UnshareFlags::NEWNET);
        render(Command::new(BINARY), config, "fetch-offline")
    };
    thread::scope(|scope| scope.spawn(isolated).join()).expect("Ignition ran")
}

fn render(mut command: Command, config: &[u8], stage: &str) -> Rendering {
    let directory = TempDir::with_prefix("ignition-").expect("a temporary directory");
    let path = |name| directory.path().join(name);
    fs::write(path("user.ign"), config).expect("room for the config");
    command
        .env_clear()
        .env("IGNITION_SYSTEM_CONFIG_DIR", directory.path());
    // Each run is so short that starting threads and collecting garbage would be much of it.
    command.env("GOMAXPROCS", "1").env("GOGC", "off");
    command.args(["-platform", "metal", "-stage", stage, "-log-to-stdout"]);
    command
        .arg("-config-cache")
        .arg(path("cache"))
        .arg("-state-file")
        .arg(path("state"));
    let mut process = Process::start(command.arg("-neednet").arg(path("neednet")));
    let output = match process.watch(|output| output.stdout.contains("attempt #2").then_some(())) {
        Some(()) => process.kill(),
        None => process.finish(),
    };

    let read = |name| serde_json::from_slice::<Value>(&fs::read(path(name)).ok()?).ok();
    let mut cache = read("cache");
    if let Some(section) = cache
        .as_mut()
        .and_then(|cache| cache["ignition"].as_object_mut())
    {
        section.remove("config");
    }
    let state = read("state").unwrap_or_default();
    let mut fetched = state["fetchedConfigs"].as_array().into_iter().flatten();
    let user_config = fetched.any(|entry| entry["kind"] == "user");
    Rendering {
        output,
        cache,
        user_config,
        neednet: path("neednet").exists(),
    }
}
