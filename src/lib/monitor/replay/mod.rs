//! The monitor on a saved log, which may begin anywhere and may not say whose its lines are. The boot
//! program does not use this, so it holds none of it.
//!
//! | Module | Job |
//! |---|---|
//! | `names` | Units by their descriptions, programs and words |

mod names;

use core::time::Duration;
use std::collections::VecDeque;
use std::prelude::v1::*;

use super::boot::Boot;
use super::bootkube::Record;
use super::input::{Entry, Options, SYSTEMD, Words};
use super::policy::{Stage, Verdict};
use super::systemd::Change;
use super::unit::{Phase, Unit};
use crate::failure::Evidence;
use crate::time::Instant;
use crate::unit::{KUBELET, Role, is_name};

const MOST_STRAYS: usize = 8;
/// A unit's last words come no longer than this before its failure.
const LAST_WORDS_WITHIN: Duration = Duration::from_secs(5);
/// By dracut, CoreOS and sulogin.
const EMERGENCY_BANNERS: [&str; 3] = [
    "Entering emergency mode",
    "You are in emergency mode",
    "Press Enter for emergency shell",
];
/// What podman and skopeo say of a pull.
const PULL_ERRORS: [&str; 3] = [
    "docker://",
    "pinging container registry",
    "reading manifest",
];

pub struct Replay {
    boot: Boot,
    /// The latest lines whose unit is not known. A unit that fails without a word may claim them.
    strays: VecDeque<Stray>,
    /// The last program whose unit was looked up, that unit, and whether the program is a tool.
    program: (String, String, bool),
    /// The unit of the last line that did not name one, and that line's process and time.
    speaker: Option<(String, u32, Instant)>,
    /// The unit that systemd's last line called failed. Its next may have only the description.
    just_failed: Option<String>,
    boot_image: Evidence,
}

#[derive(Default)]
struct Stray {
    message: String,
    at: Instant,
    is_cut: bool,
    is_continuation: bool,
    origin: Origin,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    Tool,
    /// A tool, while a unit that may be the site's was starting.
    ToolOfSite,
    OtherProgram,
}

impl Replay {
    pub fn new(options: Options) -> Self {
        Self {
            boot: Boot::new(options),
            strays: VecDeque::new(),
            program: Default::default(),
            speaker: None,
            just_failed: None,
            boot_image: Evidence::new(),
        }
    }

    pub fn feed(&mut self, entry: &Entry<'_>) {
        self.boot.now = self.boot.now.max(entry.at);
        if entry.message.is_empty() || entry.program == "kernel" {
            return;
        }
        if entry.program.is_empty() || entry.program == SYSTEMD {
            self.read_banner(entry);
        }
        if entry.program == SYSTEMD {
            self.feed_systemd(entry);
        } else if !entry.unit.is_empty() {
            self.feed_own(entry);
        } else {
            self.feed_unnamed(entry);
        }
    }

    /// Takes the next entry of a bootstrap machine's record of `unit`.
    pub fn feed_record(&mut self, unit: &str, stage: &str, result: &str, message: &str) {
        self.boot
            .record
            .take_if(|(known, _)| known != unit && result == "failure");
        let (known, record) = self
            .boot
            .record
            .get_or_insert_with(|| (unit.into(), Record::default()));
        if known == unit {
            record.add_entry(stage, result, message);
        }
    }

    fn read_banner(&mut self, entry: &Entry<'_>) {
        if !entry.unit.is_empty() {
            return;
        }
        if EMERGENCY_BANNERS
            .iter()
            .any(|banner| entry.message.starts_with(banner))
        {
            self.boot
                .units
                .on_change("emergency.service", Change::Started, "", entry.at);
        }
        let version = entry
            .message
            .split_once(" CoreOS ")
            .and_then(|(_, it)| it.split(' ').next());
        let is_version = |word: &&str| {
            word.contains('.')
                && word
                    .bytes()
                    .all(|it| it.is_ascii_digit() || b".-".contains(&it))
        };
        (version.filter(is_version).iter())
            .for_each(|version| self.boot_image.text("boot_image", version));
    }

    fn feed_systemd(&mut self, entry: &Entry<'_>) {
        let just_failed = self.just_failed.take();
        let Some((change, subject)) = Change::of(entry.message) else {
            return self.boot.feed(entry);
        };
        let mut name = match is_name(subject) {
            true => subject.into(),
            false => names::described_as(subject).unwrap_or_else(|| subject.into()),
        };
        if let (Change::JobFailed(_), Some(failed), false) = (change, just_failed, is_name(&name)) {
            self.boot.units.remove(&name);
            name = failed;
        }
        if let Change::Failed(_) | Change::JobFailed(_) | Change::Exited(_) = change {
            self.hand_strays_to(&name, entry.at);
            self.just_failed = Some(name.clone());
        }
        if change == Change::Starting
            || (change == Change::Started && Role::of(&name) == Role::Bootkube)
        {
            self.speaker = Some((name.clone(), 0, entry.at));
        }
        self.boot.feed(&Entry {
            unit: &name,
            ..*entry
        });
    }

    fn feed_unnamed(&mut self, entry: &Entry<'_>) {
        if self.program.0 != entry.program || self.program.1.is_empty() {
            let unit = names::of_program(entry.program);
            let is_tool = names::is_tool(entry.program, &unit);
            self.program = (entry.program.into(), unit, is_tool);
        }
        let (program, unit, is_tool) = core::mem::take(&mut self.program);
        if is_tool {
            self.feed_tool(entry);
        } else if self.boot.units.get(&unit).is_some() || Role::of(&unit) != Role::Site {
            self.boot.signs.is_bootstrap |= program == "kubelet.sh";
            self.feed_own(&Entry {
                unit: &unit,
                ..*entry
            });
        } else {
            self.keep_stray(entry, Origin::OtherProgram);
        }
        self.program = (program, unit, is_tool);
    }

    /// A tool's line is of the unit that its words give away, or else of the one that spoke or
    /// started last.
    fn feed_tool(&mut self, entry: &Entry<'_>) {
        let sites = |unit: &Unit| unit.role == Role::Site && unit.is_starting();
        let is_site_at_work = self.boot.units.find(sites).is_some();
        let is_at_work = |name: &str| {
            let is_open = |unit: &Unit| {
                unit.is_starting()
                    || (matches!(unit.role, Role::Bootkube | Role::Kubelet)
                        && entry.program.is_empty())
            };
            self.boot.units.get(name).is_some_and(is_open)
        };
        let by_words = names::by_words(entry.message);
        let speaker = self.speaker.as_ref().filter(|(name, pid, at)| {
            let is_same_process =
                *pid == entry.pid && *pid != 0 && entry.at - *at < LAST_WORDS_WITHIN;
            is_same_process || (!is_site_at_work && is_at_work(name))
        });
        let puller = || {
            self.boot
                .units
                .iter()
                .rfind(|unit| unit.role.is_of_openshift() && unit.is_starting() && !is_site_at_work)
        };
        let is_told = by_words.is_some();
        let Some(name) = by_words
            .or(speaker.map(|(name, ..)| name.clone()))
            .or_else(|| Some(puller()?.name.clone()))
        else {
            return self.keep_stray(
                entry,
                if is_site_at_work {
                    Origin::ToolOfSite
                } else {
                    Origin::Tool
                },
            );
        };
        if is_told && name != KUBELET {
            self.hand_strays_to(&name, entry.at);
        }
        self.feed_own(&Entry {
            unit: &name,
            ..*entry
        });
        self.speaker = Some((name, entry.pid, entry.at));
    }

    /// A log may begin after a unit's start, so its lines show that it runs.
    fn feed_own(&mut self, entry: &Entry<'_>) {
        let units = &mut self.boot.units;
        let unit = units.get_or_add(entry.unit, entry.at);
        let role = unit.role;
        if unit.phase == Phase::Idle
            && unit.heard.is_none()
            && !matches!(role, Role::System | Role::Site | Role::Ignition)
        {
            // The daemon's pod logs under the same name as its first run, and CRI-O never ends.
            let has_kubelet = units.get(KUBELET).is_some_and(Unit::has_started);
            let phase = match role {
                Role::Kubelet | Role::Bootkube => Phase::Up,
                _ if has_kubelet && (role == Role::Update || role.precedes_kubelet()) => {
                    Phase::Ended
                }
                _ => Phase::Starting,
            };
            units
                .get_or_add(entry.unit, entry.at)
                .enter(phase, entry.at);
            if role == Role::Kubelet {
                units.end_those_before_kubelet(entry.at);
            }
        }
        self.boot.feed(entry);
    }

    fn keep_stray(&mut self, entry: &Entry<'_>, origin: Origin) {
        let reused = if self.strays.len() == MOST_STRAYS {
            self.strays.pop_front()
        } else {
            None
        };
        let mut message = reused.unwrap_or_default().message;
        entry.message.clone_into(&mut message);
        self.strays.push_back(Stray {
            message,
            at: entry.at,
            is_cut: entry.is_cut,
            is_continuation: entry.is_continuation,
            origin,
        });
    }

    fn hand_strays_to(&mut self, name: &str, now: Instant) {
        if self
            .boot
            .units
            .get(name)
            .is_some_and(|unit| unit.heard.is_some())
        {
            return;
        }
        let shows_all = self.boot.options.words == Words::Everybodys;
        let is_sites = Role::of(name) == Role::Site;
        for stray in core::mem::take(&mut self.strays) {
            let may_be_its = match stray.origin {
                Origin::Tool => true,
                // A config adds no units to the initramfs.
                Origin::ToolOfSite => shows_all || is_sites || Role::of(name).is_of_initramfs(),
                Origin::OtherProgram => is_sites,
            };
            if may_be_its && now - stray.at <= LAST_WORDS_WITHIN {
                let Stray {
                    at,
                    is_cut,
                    is_continuation,
                    ..
                } = stray;
                self.feed_own(&Entry {
                    at,
                    unit: name,
                    message: &stray.message,
                    is_cut,
                    is_continuation,
                    ..Entry::default()
                });
            }
        }
    }

    /// How each stage stands at the end of the log, as far as the first that has not passed. `place` is
    /// where the log's other lines put the machine: in the initramfs, a live system or first boot.
    pub fn finish(mut self, place: Stage, end: Instant) -> Vec<(Stage, Verdict)> {
        self.boot.now = self.boot.now.max(end);
        self.name_stray_pull();
        let boot = &mut self.boot;
        boot.has_log_ended = true;
        let is_seen = |is_wanted: fn(Role) -> bool| {
            boot.units
                .find(|unit| is_wanted(unit.role) && unit.phase != Phase::Skipped)
                .is_some()
        };
        let is_bootstrap = is_seen(Role::is_of_bootstrap) && boot.kubelet.node.is_none();
        let has_installer = is_seen(|role| role == Role::Installer);
        let mut stage = match place {
            _ if is_seen(|role| role.is_of_openshift() || role == Role::UpdateCheck) => {
                Stage::Firstboot
            }
            _ if has_installer => Stage::Install,
            Stage::Initramfs if boot.has_switched_root => Stage::Firstboot,
            place => place,
        };
        boot.signs.is_bootstrap |= is_bootstrap;
        boot.signs.bootstraps_in_place = boot.signs.is_bootstrap && has_installer;
        let mut verdicts = Vec::new();
        loop {
            let verdict = stage.verdict(boot).with(&self.boot_image);
            let is_done = matches!(verdict, Verdict::Done(_));
            verdicts.push((stage, verdict));
            stage = match stage.next(boot) {
                _ if !is_done => return verdicts,
                Some(next) => next,
                None if stage == Stage::Firstboot => Stage::Join,
                None => return verdicts,
            };
        }
    }

    /// A pasted error of a pull is worth a verdict even if nothing says which unit pulled.
    fn name_stray_pull(&mut self) {
        let is_of_pull = |stray: &Stray| {
            stray.origin == Origin::Tool && PULL_ERRORS.iter().any(|it| stray.message.contains(it))
        };
        if self.strays.iter().any(is_of_pull)
            && self
                .boot
                .units
                .find(|unit| unit.role.is_of_openshift())
                .is_none()
        {
            let at = self.strays.back().map_or(self.boot.now, |stray| stray.at);
            self.boot.units.get_or_add("", at).role = Role::Update;
            self.hand_strays_to("", at);
        }
    }
}
