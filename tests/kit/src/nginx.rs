//! A real nginx.

use std::process::Command;

use crate::pki::Identity;
use crate::{Process, Sandbox};

/// Its standard output is the access log: `PROTOCOL REQUEST-LINE STATUS` for each request.
pub type Nginx = Process;

impl Sandbox {
    /// Starts nginx with one server, whose root is `www` in the temporary directory. `listen` is
    /// `ADDRESS:PORT`; `directives` go into the `server` block.
    pub fn nginx(&self, listen: &str, identity: Option<&Identity>, directives: &str) -> Nginx {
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
}
