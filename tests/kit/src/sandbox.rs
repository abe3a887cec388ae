//! A small machine for one test.

use std::ffi::CStr;
use std::fs::{self, File};
use std::marker::PhantomData;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use tempfile::TempDir;

use crate::{Behaviour, Process, Response, Server, Tls, pki::Identity};

/// Backs the sandbox's own mounts.
const STORE: &str = "/run/.sandbox";

/// A temporary directory, and new network and mount namespaces for the calling thread. Threads and
/// processes that it starts afterwards share them.
///
/// The network has only loopback, so every port is free and nothing leads out. `/run` is empty,
/// `/etc` is a throwaway copy with no resolver, `/proc/cmdline` and `/proc/consoles` are empty
/// files, and `/sys` shows this network.
pub struct Sandbox {
    directory: TempDir,
    outside: Outside,
    /// On another thread, `install` would write to the real `/etc`.
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Sandbox {
    #[allow(clippy::new_without_default, reason = "it changes the calling thread")]
    pub fn new() -> Self {
        let outside = Outside::remember().expect("/proc is mounted");
        unshare(UnshareFlags::NEWNET | UnshareFlags::NEWNS);
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        mount_change("/", private).expect("mounts can be made private");
        mount_fresh("tmpfs", "/run", c"mode=755");
        mount_fresh("sysfs", "/sys", c"");
        let sandbox = Self {
            directory: TempDir::with_prefix("ignfetch-test-").expect("a temporary directory"),
            outside,
            _stays_on_its_thread: PhantomData,
        };
        sandbox.overlay("/etc");
        sandbox.hide_the_host();
        sandbox.ip("link set lo up");
        sandbox
    }

    /// The path of `name` in the temporary directory.
    pub fn path(&self, name: &str) -> String {
        self.directory
            .path()
            .join(name)
            .to_str()
            .expect("a UTF-8 path")
            .to_owned()
    }

    /// Writes a file in the temporary directory and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        write_with_parents(Path::new(&path), content.as_ref());
        path
    }

    /// Makes changes under a directory of the host, such as `/usr/lib`, private and throwaway.
    pub fn overlay(&self, directory: &str) {
        let (upper, work) = (
            format!("{STORE}/upper{directory}"),
            format!("{STORE}/work{directory}"),
        );
        for layer in [&upper, &work] {
            fs::create_dir_all(layer).expect("room in /run");
        }
        let options = format!("lowerdir={directory},upperdir={upper},workdir={work}");
        mount_fresh(
            "overlay",
            directory,
            &std::ffi::CString::new(options).expect("no NUL"),
        );
    }

    /// Writes a file under `/etc`, `/run` or an [overlay](Self::overlay).
    pub fn install(&self, path: &str, content: impl AsRef<[u8]>) {
        let overlaid = |directory: &Path| {
            Path::new(&format!("{STORE}/work{}/work", directory.display())).exists()
        };
        let path = Path::new(path);
        let private = path.starts_with("/run") || path.ancestors().any(overlaid);
        assert!(
            private,
            "{} belongs to the host: overlay its directory first",
            path.display()
        );
        // A symbolic link could lead out.
        let _may_be_absent = fs::remove_file(path);
        write_with_parents(path, content.as_ref());
    }

    /// Covers an existing file, such as one in `/proc`, with this content.
    pub fn cover(&self, path: &str, content: impl AsRef<[u8]>) {
        let backing = format!("{STORE}/files{path}");
        write_with_parents(Path::new(&backing), content.as_ref());
        mount_bind(&backing, path).unwrap_or_else(|error| panic!("covering {path}: {error}"));
    }

    pub fn set_cmdline(&self, arguments: &str) {
        self.cover("/proc/cmdline", format!("{arguments}\n"));
    }

    /// Runs `ip` with these words and returns what it printed.
    #[track_caller]
    pub fn ip(&self, words: &str) -> String {
        Process::start(Command::new("ip").args(words.split_whitespace()))
            .finish()
            .success()
            .stdout
    }

    /// Gives loopback another address, for a peer that must not look local.
    pub fn add_address(&self, address: &str) {
        let flags = if address.contains(':') { "nodad" } else { "" };
        self.ip(&format!("address replace {address} dev lo {flags}"));
    }

    /// Adds a line to `/etc/hosts`.
    pub fn add_host(&self, name: &str, address: &str) {
        let hosts = fs::read_to_string("/etc/hosts").expect("the sandbox made it");
        self.install("/etc/hosts", format!("{hosts}{address} {name}\n"));
    }

    /// An HTTP server on 127.0.0.1 that answers 404 until given files.
    pub fn http(&self) -> Server {
        self.server("127.0.0.1:0", None)
    }

    pub fn https(&self, identity: &Identity) -> Server {
        self.server("127.0.0.1:0", Some(identity))
    }

    /// The same on any `ADDRESS:PORT`. Loopback is given the address if no link has it.
    pub fn server(&self, address: &str, identity: Option<&Identity>) -> Server {
        let tls = identity.map(|identity| Tls::new(identity).expect("a usable key"));
        Server::start(self.claim(address), tls, Behaviour::Serve, |_| {
            Response::status(404)
        })
        .unwrap_or_else(|error| panic!("listening on {address}: {error}"))
    }

    pub(crate) fn claim(&self, address: &str) -> SocketAddr {
        let address: SocketAddr = address.parse().expect("ADDRESS:PORT");
        if !is_local(address.ip()) {
            self.add_address(&address.ip().to_string());
        }
        address
    }

    fn hide_the_host(&self) {
        self.install("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n");
        self.install("/etc/resolv.conf", "");
        let _may_be_absent = fs::remove_file("/etc/ignfetch.conf");
        self.set_cmdline("");
        self.cover("/proc/consoles", "");
        for device in ["/dev/console", "/dev/kmsg"] {
            if Path::new(device).exists() {
                mount_bind("/dev/null", device).expect("a device can be covered");
            }
        }
    }
}

impl Drop for Sandbox {
    /// The harness may run the next test on the same thread.
    fn drop(&mut self) {
        self.outside
            .go_back()
            .expect("the first namespaces still exist");
    }
}

struct Outside {
    namespaces: [File; 2],
    working_directory: PathBuf,
}

impl Outside {
    fn remember() -> io::Result<Self> {
        let open = |kind| File::open(format!("/proc/thread-self/ns/{kind}"));
        Ok(Self {
            namespaces: [open("net")?, open("mnt")?],
            working_directory: env::current_dir()?,
        })
    }

    fn go_back(&self) -> io::Result<()> {
        // A thread can change mount namespace only while no other shares its root directory.
        unshare(UnshareFlags::FS);
        for namespace in &self.namespaces {
            move_into_link_name_space(namespace.as_fd(), None)?;
        }
        env::set_current_dir(&self.working_directory)
    }
}

pub(crate) fn unshare(flags: UnshareFlags) {
    assert!(!flags.contains(UnshareFlags::FILES));
    // SAFETY: only unsharing the descriptor table could invalidate other threads' descriptors.
    let result = unsafe { rustix::thread::unshare_unsafe(flags) };
    result.expect("making namespaces needs root; tests/run arranges that through sudo");
}

fn mount_fresh(kind: &str, target: &str, options: &CStr) {
    mount(kind, target, kind, MountFlags::empty(), options)
        .unwrap_or_else(|error| panic!("mounting {kind} on {target}: {error}"));
}

fn is_local(address: IpAddr) -> bool {
    std::net::UdpSocket::bind((address, 0)).is_ok()
}

fn write_with_parents(path: &Path, content: &[u8]) {
    let parents = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = parents.and_then(|()| fs::write(path, content));
    written.unwrap_or_else(|error| panic!("writing {}: {error}", path.display()));
}
