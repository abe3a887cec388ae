//! The ostree system with its stock initramfs, and a config that `ignfetch-image config` has edited.

use std::fs;
use std::process::Command;

use kit::control_plane::ControlPlane;
use kit::guest::prepared;
use kit::pki::Authority;
use kit::{Behaviour, Process, Report, Sandbox, Value, json};

use crate::ostree::{
    self, Machine, SETTINGS, assert_no_alarm, assert_nothing_of_ours_was_denied, inspection,
};
use crate::{PULL, shell};

const FROM_BASTION: &str = "--program-url http://bastion/programs";

/// Gives the machine `config` with the loader in it, and serves the program from the site's web server.
fn machine_with(
    name: &'static str,
    config: impl Fn(&Machine) -> String,
    settings: &str,
    options: &str,
) -> Machine {
    let machine = Machine::stock(name);
    let (site, tool) = (
        &machine.site,
        kit::binary("ignfetch-image").display().to_string(),
    );
    (site.cluster.mcs).set_pool("worker", ostree::config("worker").to_string().as_bytes());
    site.sandbox.write("site.conf", settings);
    site.sandbox.write("in.ign", config(&machine));
    let script = r#"cd "$1"; install -D "$3" www/programs/x86_64/ignfetch
        "$2" config in.ign --settings site.conf --binary "$3" --out out.ign $4"#;
    shell(
        script,
        &[
            &site.sandbox.path(""),
            &tool,
            &prepared("x86_64", "ignfetch"),
            options,
        ],
    );
    machine.give_config(&fs::read_to_string(site.sandbox.path("out.ign")).unwrap());
    machine
}

fn pointer(machine: &Machine) -> String {
    machine.site.cluster.pointer("worker")
}

fn ended<'a>(reports: &'a [Report], stage: &str) -> &'a Report {
    let is_end = |it: &&Report| it["stage"] == stage && it.state() == "ok";
    reports
        .iter()
        .find(is_end)
        .unwrap_or_else(|| panic!("{stage} has not ended: {reports:#?}"))
}

/// The config's own files stay, and no other of ours but the mark that the loader has had its turn.
#[track_caller]
fn assert_only_the_loader_is_left(console: &str) {
    let found = inspection(console);
    let is_ours = |line: &&&str| {
        ["left ", "token in ", "changed", "failed "]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let is_expected =
        |line: &&str| line.contains("ignfetch-loader") || line.contains("ignfetch-x86_64.gz");
    assert!(found.iter().filter(is_ours).all(is_expected), "{found:#?}");
    assert!(
        found
            .iter()
            .any(|line| line.ends_with("/etc/ignfetch-loader/settings")),
        "{found:#?}"
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_worker_gets_its_program_from_the_collector_and_is_followed_to_ready() {
    // The collector's bare address comes first, so the program is taken from there.
    let machine = machine_with(
        "stock",
        pointer,
        &format!("report=http://192.0.2.2:9623\n{SETTINGS}"),
        "",
    );
    let collector = |words: &str| {
        let mut command = Command::new(kit::binary("ignfetch-collector"));
        command
            .args(words.split(' '))
            .env("IGNFETCH_BOOT_PROGRAMS", "www/programs");
        Process::start(command.current_dir(machine.site.sandbox.path("")))
    };
    let server = collector("serve --listen 0.0.0.0:9623 --no-tokens");
    server.wait_for_text("listening on");
    assert_nothing_of_ours_was_denied(&machine.boot("first", "").finish());
    let console = machine.boot("updated", "").finish();
    assert_nothing_of_ours_was_denied(&console);
    assert_only_the_loader_is_left(&console);

    let reports = machine.site.sink.reports();
    assert_no_alarm(&reports);
    assert_eq!(
        ended(&reports, "fetch").expect(
            "",
            "ok",
            json!({ "delegated": true, "rendered": "rendered-worker-1" })
        )["pool"],
        "worker"
    );
    let status = collector("status http://127.0.0.1:9623 --wait 1 --json")
        .finish()
        .success();
    let fleet: Value = status.stdout.parse().unwrap();
    assert_eq!(
        (fleet.as_array().unwrap().len(), &fleet[0]["progress"]),
        (1, &json!("joined"))
    );
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_worker_whose_pull_is_refused_says_so_and_one_without_a_program_says_that() {
    let machine = machine_with("stock-refused", pointer, SETTINGS, FROM_BASTION);
    let program = machine.site.served("programs/x86_64/ignfetch");
    fs::write(&program, "another program").unwrap();
    let guest = machine.boot("first", "stand-in.pull-refused");
    let lacking = machine.wait_for(&guest, |it| it["evidence"]["unfollowed"] == "no program");
    lacking.expect(
        "",
        "running",
        json!({ "error": "*not the one that the config names" }),
    );

    fs::copy(prepared("x86_64", "ignfetch"), program).unwrap();
    let stalled = machine.wait_for(&guest, |it| it.code() == "STAGE_STALLED");
    stalled
        .expect("STAGE_STALLED", "waiting", json!({ "unit": PULL }))
        .advises("pull secret");
    assert_eq!(stalled["machine"]["id"], lacking["machine"]["id"]);
}

#[test]
#[ignore = "tests/run long runs it"]
fn with_the_collector_down_throughout_the_install_goes_on() {
    let machine = machine_with("stock-unheard", pointer, SETTINGS, "");
    machine.site.sink.play(Behaviour::Absent);
    assert!(
        machine
            .boot("first", "")
            .finish()
            .contains("reboot: Restarting")
    );
    machine
        .boot("updated", "")
        .wait_for_text("inspect: the goal is reached");
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_bootstrap_machine_has_its_program_inline() {
    let machine = machine_with(
        "stock-bootstrap",
        |_| ostree::config("bootstrap").to_string(),
        SETTINGS,
        "",
    );
    let console = machine.boot("first", "").finish();
    assert_nothing_of_ours_was_denied(&console);
    assert_only_the_loader_is_left(&console);
    let reports = machine.site.sink.reports();
    assert_no_alarm(&reports);
    ended(&reports, "join").expect("", "ok", json!({ "bootstrap": true }));
}

#[test]
#[ignore = "tests/run long runs it"]
fn beside_the_drop_in_the_loader_leaves_the_following_to_that() {
    let machine = machine_with("stock-and-drop-in", pointer, SETTINGS, FROM_BASTION);
    machine.embed_ignfetch();
    machine.boot("first", "").finish();
    assert_only_the_loader_is_left(&machine.boot("updated", "").finish());
    let reports = machine.site.sink.reports();
    assert_no_alarm(&reports);
    for stage in ["fetch", "ready"] {
        let ends = reports
            .iter()
            .filter(|it| it["stage"] == stage && it.state() == "ok");
        assert!(
            ends.into_iter()
                .all(|it| it["seq"] == ended(&reports, stage)["seq"]),
            "{reports:#?}"
        );
    }
}

#[test]
#[ignore = "tests/run long runs it"]
fn a_real_api_server_takes_the_manuals_secret_and_its_patch_of_a_machine_set() {
    let (sandbox, authority) = (Sandbox::new(), Authority::new("cluster"));
    let mut cluster = ControlPlane::new(&sandbox, &authority);
    cluster.start();
    cluster.define(&["machine.openshift.io/v1beta1 MachineSet Namespaced"]);
    let provider =
        json!({"value": {"userDataSecret": {"name": "worker-user-data"}, "instanceType": "large"}});
    let set = json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "metadata": {"name": "workers"},
        "spec": {"template": {"spec": {"providerSpec": provider}}},
    });
    sandbox.write("set.json", set.to_string());
    sandbox.write("userData", r#"{"ignition":{"version":"3.2.0","config":{"merge":[{"source":"https://mcs.test/config/worker"}]}}}"#);
    sandbox.write("site.conf", SETTINGS);
    let script = r#"manual=$5
        cd "$1"; export KUBECONFIG=admin.yaml HOME=. PATH=$2:$3:$PATH IGNFETCH_BOOT_PROGRAMS=$4 machineset=workers
        {
            oc create namespace openshift-machine-api
            oc -n openshift-machine-api create -f set.json
            oc -n openshift-machine-api create secret generic worker-user-data --from-file userData
            bash -ec "$manual"; bash -ec "$manual"
        } >&2
        oc -n openshift-machine-api get machinesets workers -o jsonpath='{.spec.template.spec.providerSpec.value}'
        oc -n openshift-machine-api get secret worker-user-data-ignfetch -o json >applied.json
        ignfetch-image show applied.json >&2"#;
    let [programs, images] =
        [kit::binary(""), prepared("x86_64", "..").into()].map(|it| it.display().to_string());
    let patched: Value = shell(
        script,
        &[
            &sandbox.path(""),
            &cluster.programs,
            &programs,
            &images,
            &kit::manual::commands("configs.md", "A MachineSet"),
        ],
    )
    .stdout
    .parse()
    .unwrap();
    assert_eq!(
        patched,
        json!({"userDataSecret": {"name": "worker-user-data-ignfetch"}, "instanceType": "large"})
    );
}
