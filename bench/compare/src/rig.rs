//! A machine with two cables to a server namespace: one for the kernel's stack, one for smoltcp.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use kit::pki::{Authority, Identity, Template};
use kit::{Process, Sandbox, Value, ignition, json, mcs_reply, pointer, repository};
use rustix::thread::move_into_link_name_space;

pub const SERVER: &str = "203.0.113.5";
/// Results go to tmpfs, as in an initramfs.
const RESULTS: &str = "/run/results";

/// A command line.
pub type Words = Vec<String>;

pub fn dist(architecture: &str, name: &str) -> String {
    format!(
        "{}/target/dist/{architecture}/{name}",
        repository().display()
    )
}

pub struct Rig {
    pub authority: Authority,
    pub identity: Identity,
    _nginx: Process,
    pub sandbox: Sandbox,
}

impl Rig {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        for words in [
            "netns add server",
            "link add eth0 type veth peer name lan0 netns server",
            "link add eth1 type veth peer name lan1 netns server",
            "-n server address add 192.0.2.1/24 dev lan0",
            "-n server address add 198.51.100.1/24 dev lan1",
            "-n server address add 203.0.113.5 dev lo",
            "-n server link set lo up",
            "-n server link set lan0 up",
            "-n server link set lan1 up",
            "address add 192.0.2.50/24 dev eth0",
            "link set eth0 up",
            "link set eth1 up",
            "route add default via 192.0.2.1",
        ] {
            sandbox.ip(words);
        }
        sandbox.set_cmdline("ip=198.51.100.50::198.51.100.1:24::eth1:none");
        fs::create_dir(RESULTS).unwrap();
        let authority = Template::installer_authority().self_signed();
        let identity = authority.issue(Template::installer_server(&[SERVER]));
        sandbox.write("ca.pem", authority.pem());
        let directives = "ssl_protocols TLSv1.2 TLSv1.3; access_log off;";
        let nginx =
            on_server(|| sandbox.nginx(&format!("{SERVER}:443"), Some(&identity), directives));
        Self {
            authority,
            identity,
            _nginx: nginx,
            sandbox,
        }
    }

    /// Puts `content` on nginx, and gives its URL.
    pub fn serve(&self, name: &str, content: &[u8]) -> String {
        self.sandbox.write(&format!("www/{name}"), content);
        format!("https://{SERVER}/{name}")
    }

    /// A directory whose `user.ign` is an installer's pointer to `url`.
    pub fn pointer_to(&self, url: &str) -> String {
        self.config_directory(pointer("3.2.0", url, &self.authority).as_bytes())
    }

    pub fn config_directory(&self, config: &[u8]) -> String {
        let name = format!("config-{}", fastrand::u64(..));
        self.sandbox.write(&format!("{name}/user.ign"), config);
        self.sandbox.path(&name)
    }

    pub fn floor(&self, url: &str) -> Words {
        let pipeline = format!(
            "curl -fsS --cacert {} {url} | sha512sum",
            self.sandbox.path("ca.pem")
        );
        words(&["bash", "-o", "pipefail", "-c", &pipeline])
    }
}

pub fn ignfetch(directory: &str, net: &str) -> Words {
    let (source, out) = (
        format!("{directory}/user.ign"),
        result_path(directory, "out"),
    );
    words(&[
        &dist("x86_64", "ignfetch"),
        "fetch",
        &source,
        "--out",
        &out,
        "--net",
        net,
    ])
}

pub fn ignition(directory: &str) -> Words {
    in_config_directory(directory, ignition_stage(directory))
}

/// Ignition's fetch stage under `ignfetch stage`.
pub fn staged_ignition(directory: &str) -> Words {
    let wrapper = words(&[&dist("x86_64", "ignfetch"), "stage", "--"]);
    in_config_directory(directory, [wrapper, ignition_stage(directory)].concat())
}

pub fn result_path(directory: &str, name: &str) -> String {
    format!("{RESULTS}/{}-{name}", directory.rsplit('/').next().unwrap())
}

fn ignition_stage(directory: &str) -> Words {
    let files = ["config-cache", "state-file", "neednet"]
        .map(|flag| format!("--{flag}={}", result_path(directory, flag)));
    [
        words(&[
            ignition::BINARY,
            "--platform=metal",
            "--stage=fetch",
            "--log-to-stdout",
        ]),
        files.to_vec(),
    ]
    .concat()
}

fn in_config_directory(directory: &str, command: Words) -> Words {
    [
        words(&["env", &format!("IGNITION_SYSTEM_CONFIG_DIR={directory}")]),
        command,
    ]
    .concat()
}

pub fn words(words: &[&str]) -> Words {
    words.iter().map(|&word| word.to_owned()).collect()
}

pub fn spawn(words: &[String]) -> Child {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
        .spawn()
        .unwrap_or_else(|error| panic!("{}: {error}", words[0]))
}

pub fn remove_results() {
    for earlier in fs::read_dir(RESULTS).unwrap() {
        fs::remove_file(earlier.unwrap().path()).unwrap();
    }
}

/// The wall time of a run from a clean start, which must succeed.
pub fn seconds(words: &[String]) -> f64 {
    remove_results();
    let began = Instant::now();
    assert!(
        spawn(words).wait().unwrap().success(),
        "failed: {}",
        words.join(" ")
    );
    began.elapsed().as_secs_f64()
}

/// The peak resident size of the largest process of a run. GNU time starts it, because a child
/// inherits the peak of whatever forked it.
pub fn peak_mib(command: &[String]) -> f64 {
    let figure = "/run/peak";
    seconds(
        &[
            &words(&["time", "--format=%M", "--output", figure]),
            command,
        ]
        .concat(),
    );
    fs::read_to_string(figure)
        .unwrap()
        .trim()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

/// The sockets, threads and processes that `work` makes belong to the server.
pub fn on_server<T>(work: impl FnOnce() -> T) -> T {
    let enter = |namespace: &File| move_into_link_name_space(namespace.as_fd(), None).unwrap();
    let machine = File::open("/proc/thread-self/ns/net").unwrap();
    enter(&File::open("/run/netns/server").unwrap());
    let result = work();
    enter(&machine);
    result
}

/// A config of about this size: a real MCS reply's files, over and over under new paths.
pub fn config_of(bytes: usize) -> Vec<u8> {
    let reply: Value = serde_json::from_slice(&mcs_reply("master-3.3.0.ign")).unwrap();
    let (mut files, mut size) = (Vec::new(), 0);
    for file in reply["storage"]["files"].as_array().unwrap().iter().cycle() {
        let (mut file, length) = (file.clone(), file.to_string().len());
        if size >= bytes {
            break;
        }
        if size + length <= bytes + bytes / 50 {
            file["path"] = json!(format!("/etc/bench/{}", files.len()));
            files.push(file);
            size += length;
        }
    }
    json!({"ignition": {"version": "3.3.0"}, "storage": {"files": files}})
        .to_string()
        .into()
}
