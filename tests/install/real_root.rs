//! The sandbox as a real root, with a systemd that is a mock.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use ignfetch::monitor::Snapshot;
use kit::pki::Authority;
use kit::{HttpSink, Process, Report, Run, Sandbox};

use crate::shell;

pub const AGE: &str = "/var/lib/ignfetch-firstboot/age-ms";
const PROGRAM: &str = "/usr/local/bin/ignfetch-firstboot";

/// `ignition` stands for Ignition, and is `true` or `false`.
pub fn files_stage(sandbox: &Sandbox, ignition: &str, root: &str, flags: &[&str]) -> Run {
    let stage = ["--", ignition, "--stage=files", &format!("--root={root}")];
    let arguments = [&["stage", "--json"], flags, &stage].concat();
    sandbox.ignfetch(&arguments).run()
}

pub fn files_under(directories: &[&str]) -> Vec<String> {
    let listing = shell(
        r#"find "$@" -path '*ignfetch-firstboot*' -type f 2>/dev/null | sort || true"#,
        directories,
    );
    listing.stdout.lines().map(str::to_owned).collect()
}

/// The sandbox itself, after a files stage.
pub struct RealRoot<'a> {
    sandbox: &'a Sandbox,
    pub sink: HttpSink,
}

impl<'a> RealRoot<'a> {
    pub fn new(sandbox: &'a Sandbox, stuck_after: &str) -> Self {
        let authority = Authority::new("sinks");
        let sink = sandbox.sink_at("127.0.0.1:0", Some(&authority.server(&["127.0.0.1"])));
        let ca = sandbox.write("ca.pem", authority.pem());
        sandbox.overlay("/usr/local");
        sandbox.overlay("/var/lib");
        let flags = [
            ["--heartbeat", "200ms"],
            ["--report", &sink.url()],
            ["--report-ca", &ca],
            ["--stuck-after", stuck_after],
        ];
        files_stage(sandbox, "true", "/", flags.as_flattened()).success();
        fs::remove_file(ca).unwrap();
        // Neither the host's uptime nor its name may decide a test.
        sandbox.install(AGE, "0");
        sandbox.cover("/proc/sys/kernel/hostname", "worker-0.demo.test\n");
        fs::create_dir(sandbox.path("bin")).unwrap();
        let mock = kit::repository().join("tests/install/mocks/systemctl");
        for name in ["bin/systemctl", "bin/journalctl"] {
            symlink(&mock, sandbox.path(name)).unwrap();
        }
        sandbox.install("/run/mock/journal", "");
        Self { sandbox, sink }
    }

    /// A state is systemd's `ActiveState`, or `queued` or `skipped`.
    pub fn set_units(&self, units: &[(&str, &str)]) {
        let (mut jobs, mut shown) = (String::new(), String::new());
        let own = units.iter().map(|(name, _)| *name);
        for name in ["default.target"]
            .into_iter()
            .chain(Snapshot::ASKED)
            .chain(own)
        {
            let state = units
                .iter()
                .find(|(unit, _)| *unit == name)
                .map(|(_, state)| *state);
            let load = state.map_or("not-found", |_| "loaded");
            let (active, turn) = (
                state.unwrap_or("inactive"),
                u8::from(state != Some("queued")),
            );
            shown += &format!(
                "Id={name}\nLoadState={load}\nActiveState={active}\nConditionTimestampMonotonic={turn}\n\n"
            );
        }
        for (name, state) in units {
            let job = [("queued", "waiting"), ("activating", "running")]
                .into_iter()
                .find(|(it, _)| it == state);
            jobs.extend(job.map(|(_, job)| format!("7 {name} start {job}\n")));
        }
        // With no file, systemd does not answer, so no look sees half of a change.
        let _ = fs::remove_file("/run/mock/show");
        self.replace("list-jobs", &jobs);
        self.replace("show", &shown);
    }

    fn replace(&self, name: &str, content: &str) {
        self.sandbox.install("/run/mock/new", content);
        fs::rename("/run/mock/new", format!("/run/mock/{name}")).unwrap();
    }

    pub fn start_unit(&self) -> Process {
        let path = format!("{}:/usr/bin", self.sandbox.path("bin"));
        Process::start(Command::new(PROGRAM).arg("firstboot").env("PATH", path))
    }

    #[track_caller]
    pub fn wait_for(&self, event: &str, state: &str, unit: &str) -> Report {
        self.sink.wait_for_report(|report| {
            report["evidence"]["unit"] == unit && (report.event(), report.state()) == (event, state)
        })
    }

    /// Adds lines to the unit's journal, all at once.
    pub fn log(&self, unit: &str, lines: &str) {
        let mut journal = fs::read_to_string("/run/mock/journal").unwrap();
        for line in lines.lines() {
            let cursor = journal.lines().count() + 4;
            journal += &format!("__CURSOR={cursor}\n_SYSTEMD_UNIT={unit}\nMESSAGE={line}\n\n");
        }
        self.replace("journal", &journal);
    }

    pub fn files(&self) -> Vec<String> {
        files_under(&["/etc", "/usr/local/bin", "/var/lib/ignfetch-firstboot"])
    }
}
