//! A real etcd and kube-apiserver on the sandbox's loopback.

use std::process::Command;

use kit::guest::HOST;
use kit::pki::Authority;
use kit::{Process, Sandbox, encode, json};

const TOKENS: &str = "admin,admin,1,system:masters\nCANARY-token,new-node,2,system:bootstrappers\n";

pub struct ControlPlane<'a> {
    sandbox: &'a Sandbox,
    programs: String,
    authority: &'a Authority,
    running: Vec<Process>,
}

impl<'a> ControlPlane<'a> {
    /// `tools` is the directory of `qemu/coreos/build-node`.
    pub fn new(sandbox: &'a Sandbox, tools: &str, authority: &'a Authority) -> Self {
        Self {
            sandbox,
            programs: format!("{tools}/bin"),
            authority,
            running: Vec::new(),
        }
    }

    /// `words` hold no blanks.
    fn command(&self, words: &str) -> Command {
        let (program, arguments) = words.split_once(' ').unwrap();
        let mut command = Command::new(format!("{}/{program}", self.programs));
        let home = self.sandbox.path("");
        command.args(arguments.split_whitespace());
        command.env("KUBECONFIG", "admin.yaml").env("HOME", &home);
        command.current_dir(home);
        command
    }

    fn run(&mut self, words: &str) {
        self.running.push(Process::start(&mut self.command(words)));
    }

    pub fn oc(&self, words: &str) -> kit::Output {
        Process::start(&mut self.command(&format!("oc {words}"))).finish()
    }

    pub fn start(&mut self) {
        let server = self.authority.server(&[HOST, "127.0.0.1"]);
        let admin = kubeconfig("127.0.0.1", self.authority, "admin");
        for (name, content) in [
            ("ca.crt", self.authority.pem()),
            ("ca.key", &self.authority.identity().key_pem),
            ("server.crt", &server.chain_pem),
            ("server.key", &server.key_pem),
            ("tokens.csv", TOKENS),
            ("admin.yaml", &admin),
        ] {
            self.sandbox.write(name, content);
        }
        self.run("etcd --data-dir=etcd");
        self.run(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1
            --advertise-address=10.0.2.2 --endpoint-reconciler-type=none --authorization-mode=Node,RBAC
            --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
            --token-auth-file=tokens.csv --service-account-issuer=https://demo.test
            --service-account-key-file=server.crt --service-account-signing-key-file=server.key",
        );
        let allow = "create clusterrolebinding new-nodes --clusterrole=system:node-bootstrapper \
            --group=system:bootstrappers";
        kit::wait_until("the API answers", || {
            assert!(
                !self.running[1].has_exited(),
                "{}",
                self.running[1].output()
            );
            self.oc(allow).code() == Some(0)
        });
    }

    pub fn start_signer(&mut self) {
        self.run(
            "kube-controller-manager --kubeconfig=admin.yaml --controllers=csrsigning --secure-port=0
            --leader-elect=false --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key",
        );
    }
}

pub fn kubeconfig(host: &str, authority: &Authority, token: &str) -> String {
    let cluster = json!({
        "server": format!("https://{host}:6443"),
        "certificate-authority-data": encode::base64(authority.pem()),
    });
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{ "name": "it", "cluster": cluster }],
        "users": [{ "name": "it", "user": { "token": token } }],
        "contexts": [{ "name": "it", "context": { "cluster": "it", "user": "it" } }],
    });
    config.to_string()
}
