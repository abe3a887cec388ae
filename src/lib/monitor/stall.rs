//! Tells a unit that is stalled from one that is only slow.

use core::time::Duration;

use crate::failure::State;
use crate::time::Instant;

/// A unit that goes on for this long after an error, with no other, has got past it.
const ERROR_HOLDS: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Limits {
    /// How long errors must repeat. A pull is often tried before DNS is up.
    pub erring: Duration,
    /// How long a unit may show no progress.
    pub silent: Duration,
    pub stuck: Duration,
}

impl Limits {
    pub fn usual(stuck: Duration) -> Self {
        Self {
            erring: stuck / 20,
            silent: stuck / 2,
            stuck,
        }
    }

    /// For units that copy or download without a word.
    pub fn for_quiet_work(stuck: Duration) -> Self {
        Self {
            silent: stuck,
            ..Self::usual(stuck)
        }
    }

    /// For what waits on the rest of the cluster, and logs errors meanwhile in a healthy install too.
    pub fn for_cluster(usual: Duration) -> Self {
        Self {
            erring: usual,
            silent: usual.saturating_mul(2),
            stuck: usual.saturating_mul(3),
        }
    }

    pub fn stall(self, since: Instant, now: Instant) -> Stall {
        let state = if now - since < self.stuck {
            State::Waiting
        } else {
            State::Stuck
        };
        Stall { state, since }
    }
}

#[derive(Clone, Copy)]
pub struct Stall {
    pub state: State,
    pub since: Instant,
}

#[derive(Default)]
pub struct StallClock {
    /// When the unit started, or last said something new.
    moved: Instant,
    /// Checksums of its latest lines. A loop says the same again, which is no progress.
    recent: heapless::HistoryBuf<u32, 32>,
    errors: Option<Errors>,
    /// The errors that it seemed to have got past. They count again if the same one comes back.
    outlived: Option<Errors>,
}

#[derive(Clone, Copy)]
struct Errors {
    first: Instant,
    last: Instant,
    longest_gap: Duration,
    checksum: u32,
}

impl Errors {
    fn have_ceased(&self, now: Instant) -> bool {
        now - self.last > ERROR_HOLDS.max(self.longest_gap.saturating_mul(3))
    }
}

impl StallClock {
    pub fn since(start: Instant) -> Self {
        Self {
            moved: start,
            ..Self::default()
        }
    }

    pub fn on_error(&mut self, text: &str, at: Instant) {
        // Ports, times and counters differ between tries.
        let checksum = checksum(text.bytes().filter(|byte| !byte.is_ascii_digit()));
        let same = self.outlived.take().filter(|it| it.checksum == checksum);
        let (first, longest_gap) = match self.errors.or(same) {
            Some(earlier) => (earlier.first, earlier.longest_gap.max(at - earlier.last)),
            None => (at, Duration::ZERO),
        };
        self.errors = Some(Errors {
            first,
            last: at,
            longest_gap,
            checksum,
        });
    }

    /// For a line that is no error. Says whether it shows that the unit has got past its errors.
    pub fn on_line(&mut self, text: &str, at: Instant) -> bool {
        let checksum = checksum(text.bytes());
        if self.recent.contains(&checksum) {
            return false;
        }
        self.recent.write(checksum);
        self.moved = at;
        let outlived = self.errors.take_if(|errors| errors.have_ceased(at));
        self.outlived = outlived.or(self.outlived);
        outlived.is_some()
    }

    pub fn on_milestone(&mut self, at: Instant) {
        (self.moved, self.errors, self.outlived) = (at, None, None);
    }

    pub fn erring(&self, limits: Limits, now: Instant) -> Option<Stall> {
        let errors = self
            .errors
            .filter(|it| it.last - it.first >= limits.erring && !it.have_ceased(now))?;
        Some(limits.stall(errors.first, now))
    }

    pub fn silent(&self, limits: Limits, now: Instant) -> Option<Stall> {
        let since = self
            .errors
            .map_or(self.moved, |errors| errors.last.max(self.moved));
        (now - since >= limits.silent).then(|| limits.stall(since, now))
    }

    /// For a log that ends soon after the unit's last line, at `heard`: nobody can tell whether an
    /// error would have come again.
    pub fn unresolved(&self, heard: Instant, now: Instant) -> Option<Stall> {
        let errors = self.errors.filter(|_| now - heard <= ERROR_HOLDS)?;
        Some(Stall {
            state: State::Waiting,
            since: errors.first,
        })
    }
}

fn checksum(bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(0, |sum: u32, byte| {
        sum.rotate_left(5).wrapping_add(sum) ^ u32::from(byte)
    })
}
