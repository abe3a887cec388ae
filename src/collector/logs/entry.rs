//! One line of a log, whatever form the log has.

pub use ignfetch::monitor::SYSTEMD;
pub use ignfetch::unit::is_name as is_unit;

/// Fields that the form does not give are empty or zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entry<'a> {
    /// Milliseconds since boot.
    pub uptime: Option<u64>,
    pub wall: Option<Wall>,
    /// The same for all entries of one boot.
    pub boot: &'a str,
    pub host: &'a str,
    /// The unit that logged it.
    pub unit: &'a str,
    /// The syslog identifier.
    pub program: &'a str,
    pub pid: u32,
    /// Empty in an entry that only tells the time.
    pub message: &'a str,
    /// It is a further line of the message before it.
    pub is_continuation: bool,
    /// The end of the message is missing.
    pub is_cut: bool,
    /// For an entry of a bootstrap machine's records: its stage and its result.
    pub record: Option<(&'a str, &'a str)>,
}

/// What a wall clock showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wall {
    pub millis: i64,
    /// Whether `millis` counts from 1970 in UTC. A stamp with no year or zone is good only for spans.
    pub is_date: bool,
}

/// Takes the entries that a reader makes.
pub type Sink<'s> = dyn FnMut(&Entry<'_>) + 's;

pub const KERNEL: &str = "kernel";
pub const IGNITION: &str = "ignition";

impl<'a> Entry<'a> {
    /// A message of PID 1, for a form that shows a unit's state in another way.
    pub fn of_systemd(message: &'a str) -> Self {
        Self {
            program: SYSTEMD,
            pid: 1,
            message,
            ..Self::default()
        }
    }

    pub fn has_sender(&self) -> bool {
        !self.program.is_empty() || !self.unit.is_empty()
    }

    pub fn has_stamp(&self) -> bool {
        self.uptime.is_some() || self.wall.is_some()
    }

    /// A user's own systemd has another id.
    pub fn is_from_systemd(&self) -> bool {
        self.program == SYSTEMD && self.pid <= 1
    }

    /// Whether the kernel, the firmware or a boot loader may have printed it.
    pub fn may_be_from_kernel(&self) -> bool {
        self.program == KERNEL || !self.has_sender() || self.is_continuation
    }
}
