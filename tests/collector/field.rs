//! `decode` on the cases of `tests/data/field`, each alone and inside a whole boot, in each form.

use std::fs;

use kit::{Value, assert_clean};

use crate::forms::{FORMS, Line, written_as};
use crate::harness::Site;

/// The parts of a healthy boot, each with the name by which a case asks for all up to it.
const BOOT: [(&str, &str); 5] = [
    (
        "kernel",
        "kernel: Linux version 5.14.0-570.el9.x86_64
kernel: Command line: ignition.firstboot ignition.platform.id=metal
kernel: blk_update_request: I/O error, dev fd0, sector 0",
    ),
    (
        "start",
        "systemd[1]: Starting Ignition (fetch-offline)...
ignition[500]: Ignition 2.20.0
ignition[500]: Stage: fetch-offline
ignition[500]: failed to fetch config: resource requires networking
ignition[500]: Ignition finished successfully
systemd[1]: Finished Ignition (fetch-offline).",
    ),
    (
        "fetch",
        "systemd[1]: Starting Ignition (fetch)...
ignition[600]: Ignition 2.20.0
ignition[600]: Stage: fetch
ignition[600]: GET https://api-int.demo.test:22623/config/worker: attempt #1
ignition[600]: GET result: OK
ignition[600]: fetch: fetch passed
ignition[600]: Ignition finished successfully
systemd[1]: Finished Ignition (fetch).",
    ),
    (
        "files",
        "ignition[703]: Stage: disks
ignition[703]: disks: disks passed
ignition[705]: INFO     : Stage: files
ignition[705]: INFO     : files: op(1): [finished] processing unit \"kubelet.service\"
ignition[705]: INFO     : files: files passed
ignition[705]: INFO     : Ignition finished successfully
systemd[1]: Finished Ignition (files).",
    ),
    (
        "root",
        "systemd[1]: Switching root.
systemd[1]: Starting Network Manager...
NetworkManager[1000]: <warn>  [1772532000.0000] dhcp6 (ens3): request timed out
systemd[1]: Started Network Manager.",
    ),
];

#[derive(Default)]
struct Case {
    name: String,
    after: String,
    verdict: String,
    says: Vec<String>,
    never: Vec<String>,
    is_console_only: bool,
    lines: Vec<Line>,
}

fn cases(file: &str) -> Vec<Case> {
    let text = fs::read_to_string(kit::repository().join("tests/data/field").join(file)).unwrap();
    let (mut cases, mut at) = (Vec::<Case>::new(), 0);
    for line in text.lines().filter(|line| !line.is_empty()) {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        if word == "=" {
            cases.push(Case::default());
            at = 20;
        }
        let case = cases.last_mut().unwrap();
        match word {
            "=" => case.name = rest.into(),
            "after" => case.after = rest.into(),
            "is" => case.verdict = rest.into(),
            "says" => case.says.push(rest.into()),
            "never" => case.never.push(rest.into()),
            "only" => case.is_console_only = true,
            "|" => case.lines.push(Line::new(at, rest)),
            "||" => case.lines.push(Line {
                at,
                sender: String::new(),
                message: rest.into(),
            }),
            seconds => at += seconds.parse::<u64>().expect(line),
        }
    }
    cases
}

pub fn boot_up_to(after: &str) -> Vec<Line> {
    let parts = match after {
        "reset" => 0,
        "live" => BOOT.len(),
        _ => 1 + BOOT.iter().position(|(name, _)| *name == after).unwrap(),
    };
    let mut text = BOOT[..parts]
        .iter()
        .map(|(_, lines)| format!("{lines}\n"))
        .collect::<String>();
    if after == "live" {
        text = text.replace("=metal", "=metal coreos.inst.install_dev=/dev/vda");
    }
    text.lines().map(|line| Line::new(2, line)).collect()
}

/// What is wrong with the output for one log.
fn faults(case: &Case, row: Option<&str>, reports: &str) -> Vec<String> {
    let cells: Vec<_> = row
        .unwrap_or("")
        .split("  ")
        .map(str::trim)
        .filter(|it| !it.is_empty())
        .collect();
    let [_, _, _, state, stage, _, detail] = cells[..] else {
        return vec!["it has no row".into()];
    };
    let found = [state, stage, detail.split(',').next().unwrap()];
    let fits = |(wanted, found): (&str, &str)| match wanted {
        "fault" => ["waiting", "stuck", "failed"].contains(&found),
        _ => wanted == "*" || wanted == found,
    };
    let mut faults = Vec::from_iter(
        (!case.verdict.split(' ').zip(found).all(fits)).then(|| format!("it is {found:?}")),
    );
    let lacking = case.says.iter().filter(|words| !reports.contains(*words));
    faults.extend(lacking.map(|words| format!("it lacks {words:?}")));
    let unwanted = case.never.iter().filter(|words| reports.contains(*words));
    faults.extend(unwanted.map(|words| format!("it has {words:?}")));
    faults
}

fn check(file: &str) {
    let mut wrong = Vec::new();
    for case in cases(file) {
        let (site, mut names) = (Site::new(), Vec::new());
        let whole = [boot_up_to(&case.after), case.lines.clone()].concat();
        for form in &FORMS[..if case.is_console_only { 2 } else { FORMS.len() }] {
            for (extent, lines) in [("alone", &case.lines), ("whole", &whole)] {
                let name = names.push_mut(format!("{form}-{extent}"));
                site.write(name, written_as(form, lines));
            }
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let table = site
            .run(&[&["decode"], &names[..]].concat())
            .success()
            .stdout;
        let json = site
            .run(&[&["decode", "--json"], &names[..]].concat())
            .success()
            .stdout;
        assert_clean(&format!("{table}{json}"));
        let reports: Vec<Value> = json.lines().map(|line| line.parse().unwrap()).collect();
        for name in names {
            let row = table
                .lines()
                .find(|row| row.split(' ').next() == Some(name));
            let own = reports
                .iter()
                .filter(|report| report["machine"]["id"] == name);
            let told = |report: &Value| {
                ["code", "url", "evidence", "hint"]
                    .map(|key| report[key].to_string())
                    .join(" ")
            };
            let own: Vec<_> = own.map(told).collect();
            let faults = faults(&case, row, &own.concat());
            if !faults.is_empty() {
                wrong.push(format!(
                    "{} ({name}): {}\n    {}",
                    case.name,
                    faults.join("; "),
                    own.last().map_or("", String::as_str)
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn faults_of_ignition() {
    check("ignition.txt");
}

#[test]
fn faults_before_and_beneath_the_units() {
    check("kernel.txt");
}

#[test]
fn faults_of_the_initramfs_and_the_installer() {
    check("initramfs.txt");
}

#[test]
fn faults_of_the_real_root() {
    check("real-root.txt");
}
