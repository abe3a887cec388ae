//! Real servers from Debian. Each `listen` is `ADDRESS:PORT`.

use std::process::Command;

use crate::pki::Identity;
use crate::{Process, Sandbox};

impl Sandbox {
    /// Starts nginx with one server, whose root is `www` in the temporary directory. `directives` go
    /// into the `server` block. Standard output gets `TLS-VERSION REQUEST-LINE STATUS` lines.
    pub fn nginx(&self, listen: &str, identity: Option<&Identity>, directives: &str) -> Process {
        let address = self.claim(listen);
        let port = address.port();
        let home = self.path(&format!("nginx-{port}"));
        let write = |name: &str, text: &str| self.write(&format!("nginx-{port}/{name}"), text);
        let tls = identity.map_or(";".to_owned(), |identity| {
            let chain = write("chain.pem", &identity.chain_pem);
            let key = write("key.pem", &identity.key_pem);
            format!(" ssl; ssl_certificate {chain}; ssl_certificate_key {key};")
        });
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {home}/{kind};"))
            .concat();
        let root = self.path("www");
        let config = format!(
            "daemon off; master_process off; user root; pid {home}/pid; error_log stderr;
            events {{}}
            http {{
                {temporary}
                log_format brief '$ssl_protocol $request $status';
                access_log /dev/stdout brief;
                server {{ listen {address}{tls} root {root}; {directives} }}
            }}"
        );
        let config = write("nginx.conf", &config);
        Process::start_listening(
            Command::new("nginx").args(["-e", "stderr", "-c", &config]),
            port,
        )
    }

    /// Starts HAProxy as OpenShift's installs use it: in TCP mode, in front of these backends.
    pub fn haproxy(&self, listen: &str, backends: &[&str]) -> Process {
        self.haproxy_with(listen, "", backends)
    }

    /// The same, with options for its `bind` line.
    pub fn haproxy_with(&self, listen: &str, options: &str, backends: &[&str]) -> Process {
        let port = self.claim(listen).port();
        let server = |(index, backend)| format!("server mcs{index} {backend}\n");
        let servers: String = backends.iter().enumerate().map(server).collect();
        let config = format!(
            "global\nmaxconn 64\nnbthread 1
            defaults\nmode tcp\nretries 0\ntimeout connect 1m\ntimeout client 5m\ntimeout server 5m
            listen machine-config-server\nbind {listen} {options}\n{servers}"
        );
        let config = self.write(&format!("haproxy-{port}.conf"), config);
        Process::start_listening(Command::new("haproxy").args(["-db", "-f", &config]), port)
    }

    /// Starts tinyproxy. It connects from the address that it listens on, so a server can tell
    /// what came through it.
    pub fn tinyproxy(&self, listen: &str, directives: &str) -> Process {
        let address = self.claim(listen);
        let (ip, port) = (address.ip(), address.port());
        let config = format!(
            "Listen {ip}\nBind {ip}\nPort {port}\nMaxClients 64\nLogLevel Notice\n{directives}\n"
        );
        let config = self.write(&format!("tinyproxy-{port}.conf"), config);
        Process::start_listening(Command::new("tinyproxy").args(["-d", "-c", &config]), port)
    }

    /// Starts tftpd-hpa, whose root is `tftp` in the temporary directory.
    pub fn tftpd(&self, listen: &str) -> Process {
        let port = self.claim(listen).port();
        let root = self.path("tftp");
        std::fs::create_dir_all(&root).expect("room for a directory");
        let mut command = Command::new("in.tftpd");
        command.args([
            "--foreground",
            "--user",
            "root",
            "--permissive",
            "--address",
            listen,
        ]);
        Process::start_listening(command.args(["--secure", &root]), port)
    }
}
