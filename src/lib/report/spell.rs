//! The failed attempts at one resource, seen as one lasting problem.

use core::fmt::{self, Write};
use core::time::Duration;

use crate::failure::{Code, Fact, Failure, State};
use crate::time::Instant;

/// A fault that comes back within this has never been over.
const MEMORY: Duration = Duration::from_secs(120);
/// Further changes to one fault's advice wait for a heartbeat.
const MOST_RETOLD: u8 = 6;

/// The latest fault comes last.
#[derive(Default)]
pub(super) struct Spell(heapless::Vec<Seen, 6>);

struct Seen {
    code: Code,
    state: State,
    since: Instant,
    last_at: Instant,
    takes_turns: bool,
    /// Stands for what people were last told of it.
    told: u32,
    times_told: u8,
}

impl Spell {
    /// Joins `failure` with the faults that it takes turns with. Gives when the problem began, and
    /// whether there is news of it.
    pub fn note(&mut self, failure: &mut Failure, now: Instant) -> (Instant, bool) {
        let latest = self.0.last().map(|seen| seen.code);
        (self.0).retain(|seen| Some(seen.code) == latest || now < seen.last_at + MEMORY);
        let mut is_news = false;
        let mut own = match self.0.iter().position(|seen| seen.code == failure.code()) {
            Some(place) => {
                let (since, has_returned) = (self.0[place].since, latest != Some(failure.code()));
                for seen in self.0[place..].iter_mut().filter(|_| has_returned) {
                    is_news |= !seen.takes_turns;
                    (seen.takes_turns, seen.since) = (true, seen.since.min(since));
                }
                self.0.remove(place)
            }
            None => Seen {
                code: failure.code(),
                state: failure.state(),
                since: now,
                last_at: now,
                takes_turns: false,
                told: 0,
                times_told: 0,
            },
        };
        (own.state, own.last_at) = (failure.state(), now);
        let others = (self.0.iter()).filter(|seen| own.takes_turns && seen.takes_turns);
        for other in others.clone() {
            failure.set_state(failure.state().max(other.state));
            own.since = own.since.min(other.since);
        }
        if others.clone().next().is_some() {
            (failure.evidence_mut()).list("alternates_with", others.map(|seen| seen.code));
        }

        let mut gist = Checksum::default();
        let _ = gist.write_str(failure.advice());
        if let Some(switches) = failure.evidence().get(Fact::Switches.key()) {
            let _ = write!(gist, "{switches}");
        }
        let gist = gist.0.finalize();
        if own.times_told == 0 || (gist != own.told && own.times_told <= MOST_RETOLD) {
            (own.told, own.times_told, is_news) = (gist, own.times_told + 1, true);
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
