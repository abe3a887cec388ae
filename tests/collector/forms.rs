//! Writes one boot's lines in each form that people have logs in. `tests/data/forms` has the real
//! journalctl's output, which these follow.

use kit::json;

/// A program, and the unit that it runs in.
const UNITS: [(&str, &str); 18] = [
    ("systemd", "init.scope"),
    ("ignition", "ignition-fetch.service"),
    ("rdcore", "coreos-unique-boot.service"),
    ("mount", "sysroot.mount"),
    ("coreos-livepxe-rootfs", "coreos-livepxe-rootfs.service"),
    (
        "ignition-ostree-firstboot-uuid",
        "ignition-ostree-uuid-boot.service",
    ),
    ("coreos-installer-service", "coreos-installer.service"),
    (
        "machine-config-daemon",
        "machine-config-daemon-firstboot.service",
    ),
    ("node-image-pull.sh", "node-image-pull.service"),
    ("release-image-download.sh", "release-image.service"),
    ("bootstrap-pivot.sh", "release-image-pivot.service"),
    ("bootkube.sh", "bootkube.service"),
    ("configure-ovs.sh", "ovs-configuration.service"),
    ("resolv-prepender.sh", "on-prem-resolv-prepender.service"),
    ("bash", "kubelet.service"),
    ("hyperkube", "kubelet.service"),
    ("kubenswrapper", "kubelet.service"),
    ("kubelet.sh", "kubelet.service"),
];
/// 2026-03-03T10:00:00Z.
const START: u64 = 1_772_532_000;

pub const FORMS: [&str; 9] = [
    "console",
    "wrapped",
    "short",
    "iso",
    "monotonic",
    "with-unit",
    "cat",
    "json",
    "export",
];

#[derive(Clone)]
pub struct Line {
    /// Seconds since boot.
    pub at: u64,
    /// `PROGRAM[PID]` or `kernel`. Empty for plain output, or for a further line of a message.
    pub sender: String,
    pub message: String,
}

impl Line {
    /// `text` is `SENDER: MESSAGE`.
    pub fn new(at: u64, text: &str) -> Self {
        let (sender, message) = text.split_once(": ").unwrap();
        Self {
            at,
            sender: sender.into(),
            message: message.into(),
        }
    }

    pub fn program_and_pid(&self) -> (&str, &str) {
        let (program, pid) = self.sender.split_once('[').unwrap_or((&self.sender, ""));
        (program, pid.trim_end_matches(']'))
    }

    pub fn unit(&self) -> String {
        match self.program_and_pid() {
            ("ignition", "500") => "ignition-fetch-offline.service".into(),
            ("ignition", "703") => "ignition-disks.service".into(),
            ("ignition", "705") => "ignition-files.service".into(),
            (program, _) => {
                let known = UNITS.iter().find(|(known, _)| *known == program);
                known.map_or(format!("{program}.service"), |(_, unit)| (*unit).into())
            }
        }
    }
}

pub fn written_as(form: &str, lines: &[Line]) -> Vec<u8> {
    if form == "wrapped" {
        return folded(str::from_utf8(&written_as("console", lines)).unwrap(), 80);
    }
    let mut lines = lines.to_vec();
    // In a journal, plain output is a further line of the message before it.
    while let Some(at) = lines
        .iter()
        .position(|line| line.sender.is_empty())
        .filter(|_| form != "console")
    {
        let further = lines.remove(at);
        lines[at - 1].message += &format!("\n{}", further.message);
    }
    let write = |(index, line)| one_line(form, line, index as u64 + 1);
    lines.iter().enumerate().flat_map(write).collect()
}

fn one_line(form: &str, line: &Line, micros: u64) -> Vec<u8> {
    let Line {
        at,
        sender,
        message,
    } = line;
    let (program, pid) = line.program_and_pid();
    let time = format!("{}:{:02}:{:02}", 10 + at / 3600, at / 60 % 60, at % 60);
    let uptime = format!("[{at:5}.{micros:06}]");
    let prefix = match form {
        "console" if sender.is_empty() => return format!("{message}\r\n").into(),
        "console" if sender == "kernel" => return format!("{uptime} {message}\r\n").into(),
        "console" => return format!("{uptime} {sender}: {message}\r\n").into(),
        "short" => format!("Mar 03 {time} node-0 {sender}: "),
        "iso" => format!("2026-03-03T{time}+0000 node-0 {sender}: "),
        "monotonic" => format!("{uptime} node-0 {sender}: "),
        "with-unit" if pid.is_empty() => format!("Tue 2026-03-03 {time} UTC node-0 {sender}: "),
        "with-unit" => format!("Tue 2026-03-03 {time} UTC node-0 {}[{pid}]: ", line.unit()),
        "cat" => String::new(),
        _ => {
            let mut fields = vec![
                ("__REALTIME_TIMESTAMP", format!("{}{micros:06}", START + at)),
                ("__MONOTONIC_TIMESTAMP", format!("{at}{micros:06}")),
                ("_BOOT_ID", "0123456789abcdef0123456789abcdef".into()),
                ("_HOSTNAME", "node-0".into()),
                ("SYSLOG_IDENTIFIER", program.into()),
                ("MESSAGE", message.clone()),
            ];
            if !pid.is_empty() {
                fields.extend([("_PID", pid.into()), ("_SYSTEMD_UNIT", line.unit())]);
            }
            return if form == "json" {
                as_json(&fields)
            } else {
                exported(&fields)
            };
        }
    };
    let further = format!("\n{}", " ".repeat(prefix.len()));
    format!("{prefix}{}\n", message.replace('\n', &further)).into()
}

fn as_json(fields: &[(&str, String)]) -> Vec<u8> {
    let pairs = fields
        .iter()
        .map(|(name, value)| format!("\"{name}\":{}", json!(value)));
    format!("{{{}}}\n", pairs.collect::<Vec<_>>().join(",")).into()
}

fn exported(fields: &[(&str, String)]) -> Vec<u8> {
    let field = |(name, value): &(&str, String)| match value.contains('\n') {
        true => [
            name.as_bytes(),
            b"\n",
            &(value.len() as u64).to_le_bytes(),
            value.as_bytes(),
            b"\n",
        ]
        .concat(),
        false => format!("{name}={value}\n").into(),
    };
    fields.iter().flat_map(field).chain([b'\n']).collect()
}

pub fn pieces(log: &str, width: usize) -> Vec<&[u8]> {
    log.lines()
        .flat_map(|line| line.as_bytes().chunks(width))
        .collect()
}

pub fn folded(log: &str, width: usize) -> Vec<u8> {
    pieces(log, width).join(&b'\n')
}
