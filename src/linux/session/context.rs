//! What goes with the failure of another program: the state of the machine, and its last lines.

use ignfetch::failure::{Code, Fact, Failure};
use ignfetch::host::Resolvers;
use ignfetch::monitor::Tail;

use super::Session;
use crate::host::{in_initramfs, read_fact};

/// Less than a config or a journal file may take.
const FULL_BELOW_KIB: u64 = 1024;
/// What one report has room for beside the machine's names.
const LOG_BYTES_PER_REPORT: usize = 480;
const LONGEST_LOG_LINE: usize = 200;

impl Session<'_> {
    /// Adds the machine's network, and its lack of memory.
    pub fn in_context(&self, mut failure: Failure) -> Failure {
        let mut resolvers = Resolvers::default();
        let resolv_conf = read_fact("/etc/resolv.conf").unwrap_or_default();
        resolv_conf.lines().for_each(|it| resolvers.apply_line(it));

        let evidence = failure.evidence_mut();
        // A live system is unpacked into the initramfs itself.
        let root = in_initramfs().then_some(("/", Fact::RootFree));
        for (place, fact) in root.into_iter().chain([("/run", Fact::RunFree)]) {
            if let Some(free) = free_kib(place).filter(|free| *free < FULL_BELOW_KIB) {
                evidence.number(fact.key(), free);
            }
        }
        evidence.list(Fact::DnsServers.key(), &resolvers.servers);
        ignfetch::net::survey(self.host.net, &mut failure);
        failure
    }

    /// With the setting `logs`, sends these lines as warnings. Call it before the failure is reported.
    pub fn send_log(&self, unit: &str, tail: &Tail) {
        if !self.setup.settings.logs {
            return;
        }
        let mut lines = tail.lines().iter().zip(1u32..).peekable();
        while lines.peek().is_some() {
            let mut part = Failure::new(Code::UnitLog).text("unit", unit);
            let mut bytes = 0;
            while let Some((line, number)) = lines.next_if(|(line, _)| {
                bytes += line.len().min(LONGEST_LOG_LINE) + r#""line_00":"","#.len();
                bytes <= LOG_BYTES_PER_REPORT
            }) {
                let line = &line[..line.floor_char_boundary(LONGEST_LOG_LINE)];
                part.evidence_mut()
                    .text(&format!("line_{number:02}"), &line);
            }
            self.reporter.warn(&part);
        }
    }
}

fn free_kib(place: &str) -> Option<u64> {
    let room = rustix::fs::statvfs(place).ok()?;
    // A ramfs has no size.
    (room.f_blocks > 0).then_some(room.f_bavail * room.f_bsize / 1024)
}
