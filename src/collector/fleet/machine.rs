//! One machine's recent boots, and which of them says how it stands.

use std::sync::Arc;

use super::boot::Boot;
use super::identity::{Identity, Likeness, MayChange};
use super::interner::Interner;
use super::stage::{StageKind, Step};
use crate::time::{HOUR, Millis};

const BOOTS_KEPT: usize = 16;
/// Boots further apart than this are separate tries, not a loop.
const LONGEST_LOOP_GAP: Millis = 2 * HOUR;
/// The machine config daemon may update its own tools first, and the OS after that.
const ANNOUNCED_REBOOTS: usize = 2;

#[derive(Clone, Default)]
pub struct Machine {
    /// In the order they were first heard.
    boots: Vec<Boot>,
}

impl Machine {
    /// Newest first.
    pub fn boots(&self) -> impl DoubleEndedIterator<Item = &Boot> + Clone {
        self.boots.iter().rev()
    }

    pub fn is_empty(&self) -> bool {
        self.boots.is_empty()
    }

    pub fn boot_mut(&mut self, id: &str) -> Option<&mut Boot> {
        self.boots.iter_mut().rfind(|boot| *boot.id == *id)
    }

    pub fn boots_mut(&mut self) -> impl Iterator<Item = &mut Boot> {
        self.boots.iter_mut()
    }

    pub fn take(&mut self, id: &str) -> Option<Boot> {
        let index = self.boots.iter().rposition(|boot| *boot.id == *id)?;
        Some(self.boots.remove(index))
    }

    pub fn push(&mut self, mut boot: Boot, interner: &mut Interner) {
        if let Some(last) = self
            .boots
            .last()
            .filter(|last| last.identity == boot.identity)
        {
            boot.identity = last.identity.clone();
        }
        self.boots.reserve_exact(1);
        self.boots.push(boot);
        self.tidy(interner);
    }

    /// Takes the boots of a machine that has turned out to be this one.
    pub fn absorb(&mut self, other: Self, interner: &mut Interner) {
        self.boots.extend(other.boots);
        self.boots.sort_by_key(|boot| boot.heard);
        self.tidy(interner);
    }

    fn tidy(&mut self, interner: &mut Interner) {
        while self.boots.len() > BOOTS_KEPT {
            // No number of checks by hand pushes out the boot that they were run in.
            let current = self.current().id.clone();
            self.boots.remove(usize::from(self.boots[0].id == current));
        }
        let current = self.current().id.clone();
        if let [.., before, _] = &mut self.boots[..]
            && before.id != current
        {
            before.stages.compact(interner);
        }
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Boot) -> bool) {
        self.boots.retain(is_kept);
    }

    /// A straggler does not bring an old boot back, but one that plainly still runs was never over.
    pub fn is_back(&self, id: &str) -> bool {
        let (mut boots, newest) = (self.boots(), self.boots.last());
        let boot = boots.find(|boot| *boot.id == *id);
        boot.zip(newest)
            .is_some_and(|(boot, newest)| boot.outlasts(newest))
    }

    /// The boot that says how the machine stands. A boot that is known only from a log may be of any
    /// age, so it can bring a fault to a machine that has reported none, and nothing else.
    pub fn current(&self) -> &Boot {
        let runs = || (self.boots()).filter(|boot| boot.status().kind != StageKind::Trial);
        let reported = deciding_run(runs().filter(|boot| !boot.is_undated));
        let logged = deciding_run(runs().filter(|boot| boot.is_undated));
        match (reported, logged) {
            (Some(reported), Some(logged))
                if logged.is_faulty()
                    && !reported.is_faulty()
                    && logged.heard >= reported.heard =>
            {
                logged
            }
            _ => (reported.or(logged).or(self.boots.last())).expect("a machine has a boot"),
        }
    }

    /// The current boot and those before it, newest first, as far as they can be put in order.
    pub fn history(&self) -> impl Iterator<Item = &Boot> + Clone {
        let current = self.current();
        let boots = self.boots().skip_while(|boot| boot.id != current.id);
        boots.filter(|boot| boot.is_undated == current.is_undated)
    }

    /// The history back to the boot in which Ignition ran. An installer's boot stands alone.
    pub fn since_ignition(&self) -> Vec<&Boot> {
        let mut boots: Vec<&Boot> = Vec::new();
        for boot in self.history() {
            if boot.live && boots.iter().any(|later| !later.is_command()) {
                break;
            }
            boots.push(boot);
            let is_by_hand = boot.is_command() && self.boots().any(|other| boot.runs_within(other));
            if boot.live || (boot.stages.steps().any(Step::is_in_initramfs) && !is_by_hand) {
                break;
            }
        }
        boots
    }

    /// The newest of each name.
    pub fn identity(&self) -> Arc<Identity> {
        let newest = &self.boots.last().expect("a machine has a boot").identity;
        let others = self.boots().filter(|boot| boot.identity != *newest);
        let whole = others.fold(Identity::clone(newest), |whole, boot| {
            whole.completed_by(&boot.identity)
        });
        if whole == **newest {
            newest.clone()
        } else {
            whole.into()
        }
    }

    /// How surely `boot` is this machine's next.
    pub fn likeness(&self, boot: &Boot) -> Likeness {
        let is_another = |ours: &Boot| ours.identity.id != boot.identity.id && ours.overlaps(boot);
        if self.boots().any(is_another) {
            return Likeness::None;
        }
        let current = self.current();
        let goes_on_in_real_root = !boot.stages.steps().any(Step::is_in_initramfs);
        // The installer's name is DHCP's, and the config may give the real root yet another.
        let is_handed_over =
            (current.live && !boot.live) || (goes_on_in_real_root && !current.is_finished());
        let was_renamed = boot.rare().former_hostname.is_some()
            && self.boots().any(|ours| {
                [&ours.identity.hostname, &ours.rare().former_hostname]
                    .contains(&&boot.rare().former_hostname)
            });
        let may_change = MayChange {
            hostname: was_renamed || (is_handed_over && !current.is_faulty()),
            nics: boot.may_follow(current) && !current.is_faulty(),
        };
        let whole = self.identity().likeness(&boot.identity, may_change);
        // Each install goes by the installer's name again, and then by its own.
        let is_known = self
            .boots()
            .any(|ours| ours.identity == boot.identity && ours.identity.hostname.is_some());
        if is_known {
            whole.max(Likeness::SameHostname)
        } else {
            whole
        }
    }

    /// Whether what this boot has now told of itself sets it apart from the others.
    pub fn disowns(&self, id: &str) -> bool {
        let (ours, others): (Vec<_>, Vec<_>) =
            self.boots.iter().cloned().partition(|boot| *boot.id == *id);
        let others = Self { boots: others };
        let is_apart = |boot: &Boot| others.likeness(boot) == Likeness::None;
        !others.is_empty() && ours.iter().any(is_apart)
    }

    /// Whether nothing tells the two apart.
    pub fn may_be(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.identity(), other.identity());
        let at_once = self
            .boots()
            .any(|boot| other.boots().any(|other| boot.overlaps(other)));
        ours.id != theirs.id
            && !ours.contradicts(&theirs)
            && ours.hostname_agrees(&theirs) != Some(false)
            && !at_once
    }

    /// The boots to compare the current one with, newest first and itself included. A live boot runs
    /// every stage and still is not as far as a boot from disk, so each is compared with its own kind.
    pub fn unfinished_boots(&self) -> Vec<&Boot> {
        let current = self.current();
        if current.is_finished() {
            return Vec::new();
        }
        let (mut boots, mut later) = (vec![current], current);
        for boot in self.history().skip(1) {
            if !boot.has_steps() || boot.overlaps(later) || later.runs_within(boot) {
                continue;
            }
            let long_before = later.started - boot.last_event() > LONGEST_LOOP_GAP;
            if boot.is_finished() || long_before || (current.live && !boot.live) {
                break;
            }
            if boot.live == current.live {
                boots.push(boot);
            }
            later = boot;
        }
        boots
    }
}

/// The newest of these boots, unless that is only a command which leaves an earlier one's stage open.
fn deciding_run<'a>(mut newest_first: impl Iterator<Item = &'a Boot>) -> Option<&'a Boot> {
    let mut current = newest_first.next()?;
    let mut later = vec![current];
    for earlier in newest_first {
        let is_same_boot = later.iter().any(|run| run.runs_within(earlier));
        if !is_same_boot && later.iter().any(|run| run.has_steps() || !run.is_command()) {
            break;
        }
        let open = earlier.status();
        let mut later_stages = later.iter().flat_map(|run| run.stages.iter());
        let is_answered = later_stages.any(|stage| stage.status.stage == open.stage);
        let still_holds = earlier.is_faulty() || (is_same_boot && !earlier.is_finished());
        let is_worse =
            current.is_finished() || open.state.severity() < current.status().state.severity();
        if still_holds && !is_answered && is_worse {
            current = earlier;
        }
        later.push(earlier);
    }
    Some(current)
}

/// How many of these boots, newest first, have got no further than one before them, and were not due.
pub fn fruitless_reboots(boots: &[&Boot]) -> usize {
    let (mut best, mut fruitless, mut excused) = (None, 0, 0);
    for (age, boot) in boots.iter().enumerate().rev() {
        let reach = Some(boot.stages.reach());
        let may_catch_up = age == 0 && reach < best;
        let was_announced =
            (boots.get(age + 1)).is_some_and(|before| before.has_announced_reboot());
        if reach > best {
            (best, fruitless, excused) = (reach, 0, 0);
        } else if was_announced && excused < ANNOUNCED_REBOOTS {
            excused += 1;
        } else if !may_catch_up {
            fruitless += 1;
        }
    }
    fruitless
}
