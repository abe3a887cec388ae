//! Where the installer's log bundle and a must-gather keep what is needed. Nothing else is read.

/// The units whose own logs stand in for a whole journal, in the order in which they run.
const BOOTSTRAP_UNITS: [&str; 5] = [
    "node-image-pull",
    "release-image",
    "release-image-download",
    "crio-configure",
    "bootkube",
];
const MASTER_UNITS: [&str; 4] = [
    "pivot",
    "machine-config-daemon-host",
    "machine-config-daemon-firstboot",
    "kubelet",
];
const BUNDLE_OBJECTS: [&str; 4] = [
    "nodes.json",
    "csr.json",
    "machineconfigs.json",
    "machines.json",
];
/// A must-gather has each of these as a directory of objects, or as one list.
const GATHERED_OBJECTS: [(&str, &str); 6] = [
    ("machine.openshift.io", "machines"),
    ("cluster.x-k8s.io", "machines"),
    ("metal3.io", "baremetalhosts"),
    ("core", "nodes"),
    ("certificates.k8s.io", "certificatesigningrequests"),
    ("config.openshift.io", "infrastructures"),
];
const MCS: &str = "machine-config-server";
/// The parts of the path `/DIRECTORY/FILE`.
const DEEPEST_LOOSE_LOG: usize = 3;

#[derive(Debug, PartialEq, Eq)]
pub enum Role<'a> {
    /// A file of the machine with this directory.
    Of(&'a str, Part),
    /// The console of the machine with this name.
    Serial(&'a str),
    Objects,
    /// Of one server, or an older part of that.
    Requests {
        is_current: bool,
    },
    /// When a must-gather began and ended.
    Timestamp,
    Archive,
    /// It counts only if there turns out to be no bundle around it.
    LooseLog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Journal,
    Records,
    /// With the unit's place in the order.
    UnitLog(usize),
    Hostname,
    Addresses,
}

/// `path` begins with a `/`.
pub fn role(path: &str) -> Option<Role<'_>> {
    let parts: Vec<_> = path.split('/').collect();
    let machine = || path.rsplitn(3, '/').nth(2).unwrap_or_default();
    let is_object = |name: &str| name.ends_with(".yaml") || name.ends_with(".json");
    Some(match parts[..] {
        [.., "serial", name] => Role::Serial(name.strip_suffix("-serial.log")?),
        [.., "containers", name] if name.starts_with(MCS) && name.ends_with(".log") => {
            Role::Requests { is_current: true }
        }
        [.., MCS, "logs", name] if name.ends_with(".log") => Role::Requests {
            is_current: name == "current.log",
        },
        [.., "mcs-machine-config-content.json"] => Role::Objects,
        [.., "bootstrap", directory, name] => {
            Role::Of(machine(), part(directory, name, &BOOTSTRAP_UNITS)?)
        }
        [.., "control-plane", _, directory, name] => {
            Role::Of(machine(), part(directory, name, &MASTER_UNITS)?)
        }
        [.., "resources", name] if BUNDLE_OBJECTS.contains(&name) => Role::Objects,
        [
            ..,
            "machineconfiguration.openshift.io",
            "machineconfigs",
            name,
        ] if name.starts_with("rendered-") => Role::Objects,
        [.., group, kind, name] if GATHERED_OBJECTS.contains(&(group, kind)) && is_object(name) => {
            Role::Objects
        }
        [.., group, list]
            if GATHERED_OBJECTS.contains(&(group, list.trim_end_matches(".yaml"))) =>
        {
            Role::Objects
        }
        [.., "timestamp"] => Role::Timestamp,
        [.., name] if is_archive(name, parts.len()) => Role::Archive,
        [.., name]
            if parts.len() <= DEEPEST_LOOSE_LOG
                && name.trim_end_matches(".gz").ends_with(".log") =>
        {
            Role::LooseLog
        }
        _ => return None,
    })
}

fn part(directory: &str, name: &str, units: &[&str]) -> Option<Part> {
    Some(match (directory, name) {
        ("journals", "journal.log.gz" | "journal.log") => Part::Journal,
        ("journals", _) => Part::UnitLog(
            units
                .iter()
                .position(|unit| name.strip_suffix(".log") == Some(unit))?,
        ),
        ("services", _) if BOOTSTRAP_UNITS.contains(&name.strip_suffix(".json")?) => Part::Records,
        ("network", "hostname.txt") => Part::Hostname,
        ("network", "ip-addr.txt") => Part::Addresses,
        _ => return None,
    })
}

/// A must-gather has archives of its own, such as of audit logs.
fn is_archive(name: &str, depth: usize) -> bool {
    let is_ours =
        name.contains("log-bundle") || name.contains("must-gather") || depth <= DEEPEST_LOOSE_LOG;
    is_ours
        && [".tar", ".tar.gz", ".tgz"]
            .iter()
            .any(|end| name.ends_with(end))
}
