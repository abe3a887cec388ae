//! The settings that go on into the real root.

use core::fmt::{self, Display};

use super::{Delegate, Name, Settings};
use crate::net::Backend;
use crate::time::millis;

impl Settings<'_> {
    /// A settings file with only what reports need, so that the fetch's secrets stay behind.
    pub fn for_reports(&self) -> impl Display {
        fmt::from_fn(|f| {
            let sinks = self
                .report
                .iter()
                .map(|sink| (Name::Report, Some(sink.text)));
            let others = [
                (Name::ReportCa, self.report_ca),
                (Name::ReportToken, self.report_token),
                (Name::ReportProxy, self.report_proxy),
                (Name::Ntp, self.ntp),
                (Name::Console, self.console),
                (
                    Name::Delegate,
                    (self.delegate == Delegate::Always).then_some("always"),
                ),
                (Name::Net, (self.net == Backend::Kernel).then_some("kernel")),
                (Name::Logs, self.logs.then_some("on")),
            ];
            for (name, value) in sinks.chain(others) {
                value.map_or(Ok(()), |value| writeln!(f, "{}={value}", name.text()))?;
            }
            for (name, period) in [
                (Name::Heartbeat, Some(self.heartbeat)),
                (Name::StuckAfter, self.stuck_after),
            ] {
                period.map_or(Ok(()), |period| {
                    writeln!(f, "{}={}ms", name.text(), millis(period))
                })?;
            }
            Ok(())
        })
    }
}
