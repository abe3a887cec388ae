//! A real etcd and kube-apiserver on the sandbox's loopback.

use std::process::Command;

use crate::guest::{HOST, shell};
use crate::pki::Authority;
use crate::{Output, Process, Sandbox, Value, encode, json};

const TOKENS: &str = "admin,admin,1,system:masters\nCANARY-token,new-node,2,system:bootstrappers\n";

pub struct ControlPlane<'a> {
    sandbox: &'a Sandbox,
    /// The directory of `oc` and the servers.
    pub programs: String,
    authority: &'a Authority,
    running: Vec<Process>,
}

impl<'a> ControlPlane<'a> {
    pub fn new(sandbox: &'a Sandbox, authority: &'a Authority) -> Self {
        Self {
            sandbox,
            programs: shell("scripts/control-plane", &[]).stdout.trim_end().into(),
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

    pub fn oc(&self, words: &str) -> Output {
        Process::start(&mut self.command(&format!("oc {words}"))).finish()
    }

    pub fn start(&mut self) {
        let server = self.authority.server(&[HOST, "127.0.0.1", "api.demo.test"]);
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
        self.start_api();
        let allow = "create clusterrolebinding new-nodes --clusterrole=system:node-bootstrapper \
            --group=system:bootstrappers";
        self.oc(allow).success();
    }

    pub fn start_api(&mut self) {
        self.run(
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1
            --advertise-address=10.0.2.2 --endpoint-reconciler-type=none --authorization-mode=Node,RBAC
            --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
            --token-auth-file=tokens.csv --service-account-issuer=https://demo.test
            --service-account-key-file=server.crt --service-account-signing-key-file=server.key",
        );
        crate::wait_until("the API answers", || {
            let api = &self.running[1];
            assert!(!api.has_exited(), "{}", api.output());
            self.oc("get --raw /readyz").code() == Some(0)
        });
    }

    pub fn stop_api(&mut self) {
        self.running.remove(1).kill();
    }

    pub fn create(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.sandbox.write("objects.json", list.to_string());
        self.oc("create --validate=false -f objects.json").success();
    }

    /// Adds kinds that take any fields, each as `GROUP/VERSION KIND SCOPE`.
    pub fn define(&self, kinds: &[&str]) {
        let definition = |words: &&str| {
            let [group, version, kind, scope] = words.split([' ', '/']).collect::<Vec<_>>()[..]
            else {
                panic!("{words} is not GROUP/VERSION KIND SCOPE")
            };
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
                "spec": {
                    "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
                },
            })
        };
        self.create(&kinds.iter().map(definition).collect::<Vec<_>>());
        self.oc("wait --for condition=Established --timeout 2m -f objects.json")
            .success();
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
