//! A real kube-apiserver, and the real `oc adm inspect` that a must-gather is made with. A stand-in
//! plays the kubelet that hands out the MCS's log.

use std::fs;
use std::process::Command;

use kit::control_plane::{ControlPlane, kubeconfig};
use kit::pki::Authority;
use kit::{Process, Response, Sandbox, Server, Value, json, wait_until};

use super::guides::follow_with;
use super::sandboxed_site;
use crate::harness::*;
use crate::objects::*;

const MCO: &str = "openshift-machine-config-operator";
const KINDS: [&str; 7] = [
    "machine.openshift.io/v1beta1 Machine Namespaced",
    "cluster.x-k8s.io/v1beta2 Machine Namespaced",
    "metal3.io/v1alpha1 BareMetalHost Namespaced",
    "config.openshift.io/v1 Infrastructure Cluster",
    "route.openshift.io/v1 Route Namespaced",
    "monitoring.coreos.com/v1 ServiceMonitor Namespaced",
    "monitoring.coreos.com/v1 PrometheusRule Namespaced",
];

/// With one master, on which the MCS runs. The server is that master's kubelet.
fn start<'a>(sandbox: &'a Sandbox, authority: &'a Authority) -> (ControlPlane<'a>, Server) {
    let mut cluster = ControlPlane::new(sandbox, authority);
    cluster.start();
    cluster.define(&KINDS);
    sandbox.add_host("api.demo.test", "127.0.0.1");
    sandbox.add_address("192.0.2.10/24");
    let kubelet = sandbox.server("192.0.2.10:10250", Some(&authority.server(&["192.0.2.10"])));
    let mut master = node("master-0", "192.0.2.10", 0);
    master["metadata"]["labels"] = json!({"node-role.kubernetes.io/master": ""});
    master["status"]["daemonEndpoints"] = json!({"kubeletEndpoint": {"Port": 10250}});
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": MCO}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": MCO}, "stringData": {"a": "CANARY"}});
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "machine-config-server-x", "namespace": MCO, "labels": {"k8s-app": "machine-config-server"}},
        "spec": {"nodeName": "master-0", "containers": [{"name": "machine-config-server", "image": "mco"}]},
    });
    let namespaces = ["openshift-machine-api", MCO, "ignfetch"].map(namespace);
    cluster.create(
        &[
            &namespaces[..],
            &[master, account, secret, pod, infrastructure("demo.test")],
        ]
        .concat(),
    );
    (cluster, kubelet)
}

fn serve_log(kubelet: &Server, log: McsLog) {
    kubelet.file(
        &format!("/containerLogs/{MCO}/machine-config-server-x/machine-config-server"),
        log.0,
    );
}

#[test]
fn one_command_tells_six_new_machines_apart_and_a_must_gather_gives_the_same_answer() {
    let (sandbox, site) = sandboxed_site();
    let authority = Authority::new("cluster");
    let (cluster, kubelet) = start(&sandbox, &authority);
    let mut never = machine("never", "10.0.1.6", "worker", 0);
    never["apiVersion"] = "cluster.x-k8s.io/v1beta2".into();
    let others = [
        machine("refused", "10.0.1.3", "gpu", 0),
        machine("silent", "10.0.1.4", "worker", 0),
        machine("waits", "10.0.1.5", "worker", 0),
        csr("csr-waits", &host("10.0.1.5"), 0),
        never,
    ];
    cluster.create(
        &[
            &joined("one", "10.0.1.1", 0)[..],
            &joined("two", "10.0.1.2", 0),
            &others,
        ]
        .concat(),
    );
    let served = [1, 2, 4, 5].iter().fold(McsLog::launched(600), |log, n| {
        log.serves("worker", &format!("10.0.1.{n}"), 0)
    });
    serve_log(&kubelet, served.refuses("gpu", "10.0.1.3", 0, UNKNOWN_POOL));

    site.write(
        "kubeconfig",
        kubeconfig("api.demo.test", &authority, "admin"),
    );
    let live = follow_with(
        &site,
        "stuck.md",
        "A scale-up is stuck",
        &[("KUBECONFIG", "kubeconfig")],
    )
    .finish()
    .success();
    for finding in [
        &[
            "1 machine: The MCS refuses pool gpu",
            "\"gpu\" not found",
            "Machines: refused",
        ][..],
        &[
            "1 machine: A CSR waits",
            "Machines: waits",
            "oc adm certificate approve csr-waits",
        ],
        &[
            "1 machine: Was served its config",
            "Machines: silent",
            "--instance-id i-0",
            ">silent.log",
        ],
        &[
            "1 machine: Has never asked the MCS",
            "Machines: never",
            ">never.log",
        ],
        &[
            "one one worker ok",
            "7 machines: 2 waiting, 2 running, 3 ok",
        ],
    ] {
        assert_in_order(&live.stdout, finding);
    }

    let kinds = "machines.machine.openshift.io,machines.cluster.x-k8s.io,baremetalhosts,nodes,csr,infrastructures";
    cluster
        .oc(&format!(
            "adm inspect --dest-dir must-gather/image -A {kinds}"
        ))
        .success();
    // It ends with an error for each kind of OpenShift's that this API lacks.
    cluster.oc(&format!(
        "adm inspect --dest-dir must-gather/image namespace/{MCO}"
    ));
    let mut tar = Command::new("tar");
    Process::start(
        tar.args(["-czf", "must-gather.tar.gz", "must-gather"])
            .current_dir(sandbox.path("")),
    )
    .finish()
    .success();
    let without_ages = |table: &str| {
        let is_age = |word: &&str| word.starts_with(char::is_numeric) && word.ends_with(['s', 'm']);
        table
            .split_whitespace()
            .filter(|word| !is_age(word))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for input in ["must-gather", "must-gather.tar.gz"] {
        let gathered = site.run(&["decode", &sandbox.path(input)]).success();
        assert_eq!(without_ages(&gathered.stdout), without_ages(&live.stdout));
        assert!(!gathered.to_string().contains("CANARY"));
    }

    cluster
        .oc("create clusterrole nodes --verb list --resource nodes,pods")
        .success();
    cluster
        .oc("create clusterrolebinding nodes --clusterrole nodes --user new-node")
        .success();
    let decode_as = |token| {
        site.run(&[
            "decode",
            "--kubeconfig",
            &site.write("limited", kubeconfig("127.0.0.1", &authority, token)),
        ])
    };
    let limited = decode_as("CANARY-token");
    assert_fails(
        &limited,
        1,
        "may not list machines.machine.openshift.io, or list machines.cluster.x-k8s.io, or list baremetalhosts.metal3.io, or get pods/log in ",
    );
    assert!(
        limited.stdout.contains("master-0") && !limited.to_string().contains("CANARY"),
        "{limited}"
    );
    assert_fails(&decode_as("expired"), 1, "does not accept the credentials");
}

#[test]
fn the_manifests_account_watches_its_cluster_through_a_lost_connection_and_a_new_token() {
    const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
    let (sandbox, site) = sandboxed_site();
    let authority = Authority::new("cluster");
    let (mut cluster, kubelet) = start(&sandbox, &authority);
    let manifests =
        fs::read_to_string(kit::repository().join("packaging/openshift/collector.yaml")).unwrap();
    sandbox.write("collector.yaml", manifests + "  groups: []\n");
    let apply = |cluster: &ControlPlane| {
        cluster.oc("apply -f collector.yaml").success();
        let token = cluster
            .oc("-n ignfetch create token ignfetch-collector")
            .success()
            .stdout;
        fs::create_dir_all(ACCOUNT).unwrap();
        for (name, content) in [
            ("token", &*token),
            ("ca.crt", authority.pem()),
            ("namespace", "ignfetch"),
        ] {
            fs::write(format!("{ACCOUNT}/{name}"), content).unwrap();
        }
        token
    };
    let token = apply(&cluster);
    // The router gives a Route its host.
    cluster.oc(r#"-n ignfetch patch route ignfetch --type merge -p {"spec":{"host":"ignfetch.apps.demo.test"}}"#).success();
    let may = |verb: &str| {
        cluster
            .oc(&format!("auth can-i --token {token} {verb}"))
            .code()
            == Some(0)
    };
    assert!(!may("delete nodes") && !may("get secrets -A") && !may("update csr"));

    let deployment: Value = cluster
        .oc("-n ignfetch get deployment ignfetch-collector -o json")
        .success()
        .stdout
        .parse()
        .unwrap();
    let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter();
    let here = site.path("");
    let arguments: Vec<_> = arguments
        .map(|it| {
            it.as_str()
                .unwrap()
                .replace("/data/", &here)
                .replace("/tokens/", &here)
        })
        .collect();
    for name in ["write", "read", "admin"] {
        site.write(name, name);
    }
    let mut command = site.command(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    command
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", "6443");
    let collector = Process::start(&mut command);
    collector.wait_for_text("listening on ");
    let status = |address| site.run(&["status", address, "--token-file=read"]);
    let shows = |text: &str| wait_until(text, || status("[::1]:9622").to_string().contains(text));
    let ask = |line: &str, token: &str, body: String| {
        let header = format!("Authorization: Bearer {token}\r\n");
        crate::http::request(&site.address, line, &header, body.as_bytes()).unwrap()
    };

    cluster.create(&[machine("first", "10.0.1.3", "gpu", 0)]);
    serve_log(
        &kubelet,
        McsLog::launched(600).refuses("gpu", "10.0.1.3", 0, UNKNOWN_POOL),
    );
    ask(
        "POST /v1/reports",
        "write",
        report("first", 1, fault("stuck", "HTTP_5XX", "gpu")).to_string(),
    );
    shows("The MCS refuses pool gpu");
    let metrics = ask("GET /metrics", "read", String::new()).body;
    assert!(metrics.contains("link=\"https://ignfetch.apps.demo.test/?state=stuck&code=HTTP_5XX&pool=gpu&cluster=demo.test\""), "{metrics}");

    cluster.stop_api();
    shows("A cluster cannot be read in full");
    cluster.start_api();
    cluster
        .oc("-n openshift-machine-api delete machines.machine.openshift.io first")
        .success();
    shows("1 retired");

    // Deleting the account ends its tokens.
    cluster
        .oc("-n ignfetch delete serviceaccount ignfetch-collector")
        .success();
    shows("does not accept the credentials");
    apply(&cluster);
    cluster.create(&[machine("second", "10.0.1.4", "worker", 0)]);
    shows("second");
    wait_until("the notice goes", || {
        status("127.0.0.1:9622").success().stderr.is_empty()
    });
    assert_eq!(
        ask("DELETE /v1/machines/first", "admin", String::new()).status,
        204
    );
}

#[test]
fn a_cluster_whose_list_hangs_does_not_keep_the_next_from_being_listed() {
    let (sandbox, site) = sandboxed_site();
    let authority = Authority::new("cluster");
    let api = sandbox.server("127.0.0.1:6443", Some(&authority.server(&["127.0.0.1"])));
    api.route("/api/v1/nodes", Response::ok("{}").stall_after(1));
    for name in ["east", "west"] {
        site.write(name, kubeconfig("127.0.0.1", &authority, name));
    }
    let _collector = site.serve(&["--kubeconfig=east", "--kubeconfig=west"]);
    wait_until("both are asked for their nodes", || {
        let requests = api.requests().into_iter();
        requests.filter(|it| it.path() == "/api/v1/nodes").count() > 1
    });
    // The first has not been given up yet.
    assert_eq!(site.status(&[]).stderr, "");
}
