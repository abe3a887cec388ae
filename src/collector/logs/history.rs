//! Splits one machine's entries into boots, and sets what they say beside ignfetch's own reports.

use std::collections::VecDeque;
use std::rc::Rc;

use ignfetch::failure::State;
use ignfetch::monitor::Words;
use ignfetch::stage::{INITRAMFS, OF_A_BOOT};
use serde_json::Value;

use super::boot::{BOOT, Boot, Extent, Stage};
use super::entry::{Entry, SYSTEMD};
use super::names::Names;

/// The latest are kept.
const MOST_BOOTS: usize = 16;
const MOST_OWN_STAGES: usize = 64;

/// Why a log proves neither a fault nor success, and what to do.
const EMPTY: (&str, &str) = (
    "the log is empty",
    "The log is empty. The machine may be off or print to another console, or the cloud may not have saved any of it yet.",
);
const BEFORE_KERNEL: (&str, &str) = (
    "the log ends early",
    "The log ends early, before a kernel speaks. Check that the machine boots its image, and that console= names this console.",
);
const PARTWAY: (&str, &str) = (
    "the log ends early",
    "The log ends early, and shows no fault so far. Save it again later. If the machine can be reached, decode its 'journalctl -b'.",
);
const LOGIN_PROMPT: (&str, &str) = (
    "the machine reached its login prompt",
    "The machine reached its login prompt, and a console shows little after that. For the rest: ssh core@HOST sudo journalctl -b | ignfetch-collector decode",
);

/// What a boot's log has come to.
pub struct BootSummary {
    /// Tells it from the machine's other boots, and is the same in a later copy of the log.
    pub mark: String,
    /// The host name that the log had told by the line that gave the mark.
    pub marked_as: Option<String>,
    pub own: Option<OwnReports>,
    pub stages: Vec<Stage>,
    pub is_live: bool,
    pub entries: u64,
    /// When its last line was logged, in milliseconds since 1970.
    pub date: Option<i64>,
}

/// What ignfetch itself has reported of a boot.
pub struct OwnReports {
    pub boot_id: String,
    pub machine: Value,
    pub uptime: u64,
    pub seq: u64,
    /// The last state of each stage.
    states: Vec<(String, Option<State>)>,
    /// The log's clock at the last of them.
    at: u64,
}

pub struct History {
    words: Words,
    pub names: Names,
    earlier: VecDeque<BootSummary>,
    boot: Boot,
    /// The journal's name for `boot`.
    journal_id: String,
    entries: u64,
    mark: Option<(String, Option<String>)>,
    is_mark_final: bool,
    own: Option<OwnReports>,
    /// The config of the last boot that had one left nothing to follow in the real root.
    is_plain: bool,
    /// ignfetch has spoken in this boot, if only in a report that was torn.
    pub has_ignfetch: bool,
    /// For a log that is known to be one unit's, whatever its programs are called.
    pub only_unit: Option<Rc<str>>,
}

impl History {
    pub fn new(words: Words) -> Self {
        Self {
            words,
            names: Names::default(),
            earlier: VecDeque::new(),
            boot: Boot::new(words),
            journal_id: String::new(),
            entries: 0,
            mark: None,
            is_mark_final: false,
            own: None,
            is_plain: false,
            has_ignfetch: false,
            only_unit: None,
        }
    }

    pub fn feed(&mut self, entry: &Entry<'_>) {
        let lacks_unit = entry.unit.is_empty() && !["", SYSTEMD].contains(&entry.program);
        if let Some(unit) = self.only_unit.clone().filter(|_| lacks_unit) {
            return self.feed(&Entry {
                unit: &unit,
                ..*entry
            });
        }
        let is_another = !entry.boot.is_empty() && entry.boot != self.journal_id;
        if is_another || self.boot.is_ended_by(entry) {
            self.end_boot();
            entry.boot.clone_into(&mut self.journal_id);
        }
        // ignfetch's words for people quote the errors of others.
        let is_own = entry.program.starts_with("ignfetch") || entry.unit.starts_with("ignfetch");
        if is_own || (self.has_ignfetch && !entry.has_stamp() && entry.message.starts_with("  ")) {
            return self.boot.clock.advance(entry);
        }
        if !self.boot.is_dumping() {
            self.names.learn(entry);
        }
        self.boot.feed(entry);
        self.entries += 1;
        if !self.is_mark_final {
            self.find_mark(entry);
        }
    }

    /// The journal's id is best, and then the fetch's process id. Failing both, the first line with
    /// a time in it will do.
    fn find_mark(&mut self, entry: &Entry<'_>) {
        let id = (entry.boot.len() == 32).then(|| entry.boot.to_owned());
        let lasting = id.or_else(|| Some(self.boot.fetch_pid()?.to_string()));
        self.is_mark_final = lasting.is_some();
        let has_time = entry.wall.is_some() || entry.uptime > Some(0);
        let mark = lasting.or_else(|| {
            (self.mark.is_none() && has_time).then(|| {
                let line = format!("{:?} {:?} {}", entry.wall, entry.uptime, entry.message);
                format!("{:08x}", crc32fast::hash(line.as_bytes()))
            })
        });
        if let Some(mark) = mark {
            self.mark = Some((mark, self.names.hostname.clone()));
        }
    }

    pub fn feed_own_report(&mut self, json: &str) {
        let mut report: Value = json.parse().unwrap_or_default();
        let Some(boot_id) = report["boot_id"].as_str().map(String::from) else {
            return;
        };
        if self.own.as_ref().is_some_and(|own| own.boot_id != boot_id) {
            self.end_boot();
        }
        self.has_ignfetch = true;
        let own = self.own.get_or_insert_with(|| OwnReports {
            boot_id,
            machine: Value::Null,
            uptime: 0,
            seq: 0,
            states: Vec::new(),
            at: 0,
        });
        // Capped, so that what is added to them cannot overflow.
        let number = |key| report[key].as_u64().unwrap_or(0).min(1 << 48);
        (own.uptime, own.seq) = (
            own.uptime.max(number("uptime_ms")),
            own.seq.max(number("seq")),
        );
        own.at = self.boot.clock.now;
        self.boot.is_live |= report["live"] == true;
        if let Some(stage) = report["stage"]
            .as_str()
            .filter(|_| report["event"] != "warning")
        {
            own.states.retain(|(known, _)| known != stage);
            own.states.truncate(MOST_OWN_STAGES);
            own.states.push((
                stage.into(),
                report["state"].as_str().and_then(State::from_name),
            ));
        }
        own.machine = report["machine"].take();
    }

    fn end_boot(&mut self) -> Extent {
        let (boot, own) = (
            std::mem::replace(&mut self.boot, Boot::new(self.words)),
            self.own.take(),
        );
        let (mark, marked_as) = self.mark.take().unwrap_or_default();
        let entries = std::mem::take(&mut self.entries);
        (self.is_mark_final, self.has_ignfetch) = (false, false);
        let (extent, is_live, date, end) = (
            boot.extent(),
            boot.is_live,
            boot.clock.date(),
            boot.clock.now,
        );
        self.is_plain = boot.is_plain().unwrap_or(self.is_plain);
        let mut stages = boot.stages(self.is_plain && !is_live);
        if let Some(own) = &own {
            stages.retain(|stage| own.lacks(stage));
        } else if stages.is_empty() && extent != Extent::Nothing {
            let name = if extent == Extent::BeforeKernel {
                BOOT
            } else {
                INITRAMFS
            };
            stages.push(Stage::new(name, State::Running, end));
        }
        if own.is_some() || !stages.is_empty() {
            self.earlier
                .drain(..(self.earlier.len() + 1).saturating_sub(MOST_BOOTS));
            self.earlier.push_back(BootSummary {
                mark,
                marked_as,
                own,
                stages,
                is_live,
                entries,
                date,
            });
        }
        extent
    }

    /// The boots, oldest first. `is_empty` says that the log had no text at all.
    pub fn finish(mut self, is_empty: bool) -> (Names, Vec<BootSummary>) {
        if is_empty {
            return (self.names, vec![BootSummary::of_empty_log()]);
        }
        let finding = match self.end_boot() {
            Extent::LoginPrompt => LOGIN_PROMPT,
            Extent::BeforeKernel => BEFORE_KERNEL,
            Extent::Nothing | Extent::Partway => PARTWAY,
        };
        let mut boots = Vec::from(self.earlier);
        // ignfetch's reports have gone out already, so what came before them would pass for newer.
        boots.drain(
            ..boots
                .iter()
                .rposition(|boot| boot.own.is_some())
                .unwrap_or(0),
        );
        let Some(mut last) = boots.pop() else {
            return (self.names, boots);
        };
        last.add_finding(finding);
        // A collector lets an earlier fault stand beside a boot that has none of the usual stages,
        // since that may be only a command. In a log it is known to be a boot.
        if !last
            .stages
            .iter()
            .any(|stage| OF_A_BOOT.contains(&stage.name))
        {
            let fault = boots
                .last()
                .and_then(|boot| boot.stages.iter().find(|it| it.is_faulty()));
            if let Some(code) = fault.and_then(|fault| fault.code) {
                last.stages
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.evidence.text("previous_boot", &code));
                boots
                    .retain(|boot| boot.own.is_some() || !boot.stages.iter().any(Stage::is_faulty));
            }
        }
        boots.push(last);
        (self.names, boots)
    }
}

impl BootSummary {
    fn of_empty_log() -> Self {
        let mut boot = Self {
            mark: "empty".into(),
            marked_as: None,
            own: None,
            stages: vec![Stage::new(BOOT, State::Running, 0)],
            is_live: false,
            entries: 0,
            date: None,
        };
        boot.add_finding(EMPTY);
        boot
    }

    /// Says why the log settles nothing, unless it does.
    fn add_finding(&mut self, (reason, hint): (&str, &'static str)) {
        let is_settled =
            |stage: &Stage| stage.is_faulty() || (stage.state == State::Ok && !stage.has_more);
        if !self.stages.iter().any(is_settled)
            && let Some(last) = self.stages.iter_mut().rfind(|stage| !stage.is_warning())
        {
            last.evidence.text("unfollowed", &reason);
            last.hint = Some(hint);
        }
    }
}

impl OwnReports {
    /// Whether the log's other lines say more of a stage than these do.
    fn lacks(&self, stage: &Stage) -> bool {
        let own = self.states.iter().find(|(name, _)| name == stage.name);
        let is_over = |state| matches!(state, State::Ok | State::Failed);
        match own.and_then(|(_, state)| *state) {
            _ if stage.at < self.at && stage.state != State::Failed => false,
            Some(State::Failed) => false,
            // A stage's own failure says more than the emergency that follows from it.
            None if stage.is_faulty() => !self
                .states
                .iter()
                .any(|(_, state)| *state == Some(State::Failed)),
            None => true,
            Some(State::Ok) => {
                stage.is_faulty() && stage.since > self.at && !OF_A_BOOT[..5].contains(&stage.name)
            }
            Some(State::Running) => stage.state != State::Running,
            Some(_) => is_over(stage.state),
        }
    }
}
