//! The operator's limits, and when they make a machine silent.

use std::ops::Range;
use std::time::Duration;

use super::goal::Cutoff;
use super::state::State;
use super::summary::Summary;
use crate::time::{self, Millis};

#[derive(Clone)]
pub struct Rules {
    /// Configs served this close together should be the same.
    pub drift_window: Duration,
    /// `None` for logs, whose end says nothing about what the machine did next.
    pub silence: Option<SilenceRules>,
}

#[derive(Clone)]
pub struct SilenceRules {
    /// How long a machine may be quiet where a reboot or an installer is due.
    pub reboot_grace: Duration,
    /// When the collector last turned a report away, if that was lately.
    pub last_refusal: Option<Millis>,
}

impl SilenceRules {
    /// Whether a report should have come by now. During `downtime` the collector did not listen.
    pub(super) fn is_overdue(
        &self,
        machine: &Summary,
        downtime: &Range<Millis>,
        now: Millis,
    ) -> bool {
        let has_ended = machine.state.is_settled() || machine.state == State::Failed;
        if has_ended || machine.cutoff == Some(Cutoff::EndOfLog) {
            return false;
        }
        let grace = match machine.may_be_rebooting {
            true => time::span(self.reboot_grace),
            false => 0,
        };
        let mut due = machine.heard + machine.longest_quiet.max(grace);
        if due > downtime.start {
            due = due.max(downtime.end + machine.longest_quiet);
        }
        now > due
    }
}
