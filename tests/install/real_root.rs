//! The sandbox as a real root, with a systemd that is a mock.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use kit::pki::Authority;
use kit::{HttpSink, Process, Report, Run, Sandbox};

use crate::shell;

pub const AGE: &str = "/etc/ignfetch-firstboot/age-ms";
const PROGRAM: &str = "/usr/local/bin/ignfetch-firstboot";
pub const QUEUED: &str = "LoadState=loaded ActiveState=inactive Job=7";
pub const SKIPPED: &str =
    "LoadState=loaded ActiveState=inactive Job= ConditionTimestampMonotonic=5";
pub const STARTED: &str =
    "LoadState=loaded ConditionTimestampMonotonic=5 InactiveExitTimestampMonotonic=6";

/// `ignition` stands for Ignition, and is `true` or `false`.
pub fn files_stage(sandbox: &Sandbox, ignition: &str, root: &str, flags: &[&str]) -> Run {
    let stage = ["--", ignition, "--stage=files", &format!("--root={root}")];
    let arguments = [&["stage", "--json"], flags, &stage].concat();
    sandbox.ignfetch(&arguments).run()
}

pub fn files_under(directories: &[&str]) -> Vec<String> {
    let listing = shell(
        r#"find "$@" -path '*ignfetch-firstboot*' -type f | sort"#,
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
        let flags = [
            ["--firstboot", "--heartbeat=200ms"],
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
        Self { sandbox, sink }
    }

    /// Gives each unit its properties; `running`, `up`, `done` and `failed` stand for theirs.
    pub fn set_units(&self, units: &[(&str, &str)]) {
        let line = |&(unit, state): &(&str, &str)| match state {
            "running" => format!("{unit} {STARTED} ActiveState=activating Job=7\n"),
            "up" => format!("{unit} {STARTED} ActiveState=active SubState=running\n"),
            "done" => format!("{unit} {STARTED} ActiveState=active SubState=exited\n"),
            "failed" => {
                format!("{unit} {STARTED} ActiveState=failed Result=exit-code ExecMainStatus=125\n")
            }
            properties => format!("{unit} {properties}\n"),
        };
        self.sandbox
            .install("/run/mock/new", units.iter().map(line).collect::<String>());
        fs::rename("/run/mock/new", "/run/mock/units").unwrap();
    }

    pub fn start_unit(&self) -> Process {
        let path = format!("{}:/usr/bin", self.sandbox.path("bin"));
        Process::start(Command::new(PROGRAM).arg("firstboot").env("PATH", path))
    }

    #[track_caller]
    pub fn wait_for(&self, event: &str, state: &str, unit: &str) -> Report {
        self.sink.wait_for_report(|report| {
            let is_about_unit =
                report["stage"] == "firstboot" && report["evidence"]["unit"] == unit;
            is_about_unit && (report.event(), report.state()) == (event, state)
        })
    }

    /// Adds lines to the unit's journal, all at once.
    pub fn log(&self, unit: &str, lines: &str) {
        let journal = format!("/run/mock/{unit}.log");
        let earlier = fs::read_to_string(&journal).unwrap_or_default();
        self.sandbox.install("/run/mock/new", earlier + lines);
        fs::rename("/run/mock/new", journal).unwrap();
    }

    /// A report that was made after the unit has looked at all that the test has set up so far.
    pub fn after_a_look(&self) -> Report {
        let looks = || fs::read("/run/mock/looks").map_or(0, |marks| marks.len());
        let before = looks();
        kit::wait_until("a whole look has passed", || looks() >= before + 2);
        let last: u64 = (fs::read_to_string("/run/ignfetch/seq")
            .unwrap()
            .trim()
            .parse())
        .unwrap();
        (self.sink).wait_for_report(|report| report["seq"].as_u64() > Some(last))
    }

    pub fn files(&self) -> Vec<String> {
        files_under(&["/etc", "/usr/local/bin"])
    }
}
