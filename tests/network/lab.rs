//! A machine, which is the sandbox, and a router in a namespace of its own.
//!
//! The cables are veth pairs with their offloads on. The servers live behind the router, on
//! 198.51.100.0/24 and 2001:db8:5::5, so reaching them takes a gateway.

use std::fs::File;
use std::net::{SocketAddr, UdpSocket};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::process::Command;
use std::thread;

use kit::{API_NAME, Cluster, HttpSink, Launch, Mcs, Process, Release, Run, Sandbox, mcs_reply};
use rustix::thread::move_into_link_name_space;

pub const MAC: &str = "52:54:00:00:00:01";
pub const SERVER: &str = "198.51.100.5";
/// Gives the NIC `eth0` 192.0.2.50.
pub const DHCP: &str = "--dhcp-range=192.0.2.50,192.0.2.50";
pub const STATIC: &str = "ip=192.0.2.50::192.0.2.1:24::eth0:none";
pub const SMALLEST_CONFIG: &str = r#"{"ignition":{"version":"3.2.0"}}"#;
const POOL: &str = "master";
const REPLY: &str = "master-3.3.0.ign";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Kernel,
    Smoltcp,
}

pub struct Lab {
    pub cluster: Cluster,
    backend: Backend,
    sandbox: Sandbox,
}

impl Lab {
    /// With no cable yet.
    pub fn unplugged(backend: Backend) -> Self {
        let sandbox = Sandbox::new();
        sandbox.ip("netns add router");
        let cluster = in_router(|| {
            // Addresses are usable at once, without a wait for duplicates.
            set_sysctl("ipv6/conf/default/accept_dad", "0");
            set_sysctl("ipv6/conf/all/forwarding", "1");
            set_sysctl("ipv4/ip_forward", "1");
            sandbox.ip("link set lo up");
            sandbox.add_address("198.51.100.5/24");
            sandbox.add_address("2001:db8:5::5");
            let mcs = Mcs::new(Release::LATEST);
            mcs.set_pool(POOL, mcs_reply(REPLY));
            sandbox.cluster_at("[::]:22623", mcs)
        });
        Self {
            cluster,
            backend,
            sandbox,
        }
    }

    /// `eth0` is down, and cabled to the router's 192.0.2.1.
    pub fn new(backend: Backend) -> Self {
        let lab = Self::unplugged(backend);
        lab.plug(0, "192.0.2.1/24");
        lab
    }

    /// `eth0` has 192.0.2.50, the router as its gateway, and no DNS server.
    pub fn online(backend: Backend) -> Self {
        let lab = Self::new(backend);
        match backend {
            Backend::Kernel => lab.configure_kernel(),
            Backend::Smoltcp => lab.set_cmdline(STATIC),
        }
        lab
    }

    /// Does a network manager's work.
    pub fn configure_kernel(&self) {
        self.raise("eth0");
        self.ip("address add 192.0.2.50/24 dev eth0");
        self.ip("route add default via 192.0.2.1");
    }

    /// Returns once the kernel has seen the carrier.
    pub fn raise(&self, nic: &str) {
        self.ip(&format!("link set {nic} up"));
        kit::wait_until("the NIC is up", || {
            self.ip(&format!("link show {nic}")).contains("state UP")
        });
    }

    /// Cables `ethN` to the router's `lanN`, which gets `address`. `eth0` has [`MAC`].
    pub fn plug(&self, number: u8, address: &str) {
        let mac = format!("52:54:00:00:00:{:02x}", number + 1);
        self.ip(&format!(
            "link add eth{number} address {mac} type veth peer name lan{number} netns router"
        ));
        self.router_ip(&format!("address add {address} dev lan{number}"));
        self.router_ip(&format!("link set lan{number} up"));
    }

    pub fn router_mac(&self) -> String {
        let link = self.router_ip("-brief link show lan0");
        link.split_whitespace().nth(2).unwrap().to_owned()
    }

    pub fn router_ip(&self, words: &str) -> String {
        self.ip(&format!("-netns router {words}"))
    }

    /// On the router. It knows the MCS by name, and is the authority for `demo.test`.
    pub fn dnsmasq(&self, options: &[&str]) -> Process {
        let record = format!("--host-record={API_NAME},{SERVER},2001:db8:5::5");
        self.plain_dnsmasq(&[&[record.as_str(), "--local=/demo.test/"], options].concat())
    }

    pub fn plain_dnsmasq(&self, options: &[&str]) -> Process {
        let mut command = Command::new("dnsmasq");
        command.args([
            "--no-daemon",
            "--conf-file=/dev/null",
            "--no-resolv",
            "--no-hosts",
            "--leasefile-ro",
        ]);
        command.args(["--no-ping", "--log-queries"]).args(options);
        let dnsmasq = in_router(|| Process::start(&mut command));
        dnsmasq.wait_for_text("started");
        dnsmasq
    }

    /// Adds a chain of nftables rules to the router. `hook` is, say, `input`.
    pub fn firewall(&self, hook: &str, rules: &str) {
        let family = if hook.contains("device") {
            "netdev"
        } else {
            "inet"
        };
        let name = hook.split(' ').next().unwrap();
        self.nft(&format!("table {family} lab {{ chain on_{name} {{ type filter hook {hook} priority 0; {rules}; }}; }}"));
    }

    pub fn nft(&self, script: &str) -> String {
        in_router(|| {
            Process::start(Command::new("nft").arg(script))
                .finish()
                .success()
                .stdout
        })
    }

    /// Answers each datagram to `address`, behind the router, for as long as the tests run.
    pub fn udp_server(&self, address: &str, answer: impl Fn(&[u8]) -> Vec<u8> + Send + 'static) {
        let address: SocketAddr = address.parse().unwrap();
        let socket = in_router(|| UdpSocket::bind(address)).unwrap();
        thread::spawn(move || {
            let mut request = [0; 1500];
            while let Ok((length, client)) = socket.recv_from(&mut request) {
                let _may_be_gone = socket.send_to(&answer(&request[..length]), client);
            }
        });
    }

    pub fn remote_sink(&self) -> HttpSink {
        in_router(|| self.sink_at(&format!("{SERVER}:8080"), None))
    }

    /// Fetches `source` on the lab's back end.
    pub fn get(&self, source: &str) -> Launch {
        let backend = match self.backend {
            Backend::Kernel => "kernel",
            Backend::Smoltcp => "smoltcp",
        };
        self.fetch(source).args(&["--net", backend])
    }

    /// Fetches the cluster's config, over TLS and by name.
    pub fn boot(&self) -> Launch {
        self.get(&self.cluster.url(POOL))
            .args(&["--ca", &self.cluster.authority.data_url()])
    }

    /// The same, with the name in `/etc/hosts`.
    pub fn boot_from(&self, address: &str) -> Launch {
        self.install("/etc/hosts", format!("{address} {API_NAME}\n"));
        self.boot()
    }

    /// Asserts that a boot ended with the whole config.
    #[track_caller]
    pub fn expect_config(&self, run: Run) -> Run {
        let run = run.success();
        assert!(
            self.out() == Some(mcs_reply(REPLY)),
            "the result is not the config"
        );
        run
    }

    /// Plain HTTP from `name`, which gives the smallest config.
    pub fn get_by_name(&self, name: &str) -> Launch {
        self.get(&format!("http://{name}/config.ign"))
    }

    pub fn web_server(&self) -> kit::Server {
        let server = in_router(|| self.server("[::]:80", None));
        server.file("/config.ign", SMALLEST_CONFIG);
        server
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// The sockets, threads and processes that `work` makes belong to the router.
pub fn in_router<T>(work: impl FnOnce() -> T) -> T {
    in_namespace("router", work)
}

pub fn in_namespace<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let enter = |namespace: &File| move_into_link_name_space(namespace.as_fd(), None).unwrap();
    let machine = File::open("/proc/thread-self/ns/net").unwrap();
    enter(&File::open(format!("/run/netns/{name}")).unwrap());
    let result = work();
    enter(&machine);
    result
}

/// In the calling thread's namespace.
pub fn set_sysctl(name: &str, value: &str) {
    std::fs::write(format!("/proc/sys/net/{name}"), value).unwrap();
}
