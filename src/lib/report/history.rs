//! The recent faults of one resource. Those that alternate are one lasting problem.

use core::fmt::{self, Write};
use core::time::Duration;

use crate::failure::{Code, Fact, Failure, State};
use crate::time::Instant;

/// A fault that comes back within this has never been over.
const MEMORY: Duration = Duration::from_secs(120);
/// Further changes to one fault's advice wait for a heartbeat.
const MOST_UPDATES: u8 = 6;

/// The latest fault comes last.
#[derive(Default)]
pub(super) struct FaultHistory(heapless::Vec<PastFault, 6>);

struct PastFault {
    code: Code,
    state: State,
    since: Instant,
    last_at: Instant,
    takes_turns: bool,
    /// A checksum of the hint and the switches in its latest report.
    reported: u32,
    times_reported: u8,
}

impl FaultHistory {
    /// Joins `failure` with the faults that it takes turns with. Gives when the problem began, and
    /// whether there is news of it.
    pub fn record(&mut self, failure: &mut Failure, now: Instant) -> (Instant, bool) {
        let latest = self.0.last().map(|past| past.code);
        (self.0).retain(|past| Some(past.code) == latest || now < past.last_at + MEMORY);
        let mut is_news = false;
        let mut own = match self.0.iter().position(|past| past.code == failure.code()) {
            Some(place) => {
                let (since, has_returned) = (self.0[place].since, latest != Some(failure.code()));
                for past in self.0[place..].iter_mut().filter(|_| has_returned) {
                    is_news |= !past.takes_turns;
                    (past.takes_turns, past.since) = (true, past.since.min(since));
                }
                self.0.remove(place)
            }
            None => PastFault {
                code: failure.code(),
                state: failure.state(),
                since: now,
                last_at: now,
                takes_turns: false,
                reported: 0,
                times_reported: 0,
            },
        };
        (own.state, own.last_at) = (failure.state(), now);
        let others = (self.0.iter()).filter(|past| own.takes_turns && past.takes_turns);
        for other in others.clone() {
            failure.set_state(failure.state().max(other.state));
            own.since = own.since.min(other.since);
        }
        if others.clone().next().is_some() {
            failure
                .evidence_mut()
                .list("alternates_with", others.map(|past| past.code));
        }

        let mut digest = Checksum::default();
        let _ = digest.write_str(failure.advice());
        if let Some(switches) = failure.evidence().get(Fact::Switches.key()) {
            let _ = write!(digest, "{switches}");
        }
        let digest = digest.0.finalize();
        if own.times_reported == 0 || (digest != own.reported && own.times_reported <= MOST_UPDATES)
        {
            (own.reported, own.times_reported, is_news) = (digest, own.times_reported + 1, true);
        }
        let since = own.since;
        if self.0.is_full() {
            self.0.remove(0);
        }
        let _ = self.0.push(own);
        (since, is_news)
    }
}

#[derive(Default)]
pub(super) struct Checksum(pub crc32fast::Hasher);

impl Write for Checksum {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.update(text.as_bytes());
        Ok(())
    }
}
