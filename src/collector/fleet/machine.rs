//! One machine's recent boots, and which of them says how it stands.

use std::sync::Arc;

use ignfetch::stage;

use super::boot::Boot;
use super::identity::{Identity, Likeness, MayChange};
use super::status::Interner;
use crate::report::stage_rank;
use crate::time::{HOUR, Millis};

const BOOTS_KEPT: usize = 16;
/// Boots further apart than this are separate tries, not a loop.
const LONGEST_LOOP_GAP: Millis = 2 * HOUR;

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
            before.compact(interner);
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

    /// The newest boot, unless that is only a command which leaves an earlier one's stage open.
    pub fn current(&self) -> &Boot {
        let mut runs = self
            .boots()
            .filter(|boot| !boot.deciding().status.is_trial());
        let Some(newest) = runs.next() else {
            return self.boots.last().expect("a machine has a boot");
        };
        let (mut current, mut later) = (newest, vec![newest]);
        for earlier in runs {
            let is_same_boot = later.iter().any(|run| run.runs_within(earlier));
            if !is_same_boot && later.iter().any(|run| run.has_usual_stage()) {
                break;
            }
            let open = &earlier.deciding().status;
            let is_answered = later.iter().any(|run| run.stage(&open.stage).is_some());
            let still_holds = earlier.is_faulty() || (is_same_boot && !earlier.is_finished());
            let is_worse = current.is_finished()
                || open.state.severity() < current.deciding().status.state.severity();
            if still_holds && !is_answered && is_worse {
                current = earlier;
            }
            later.push(earlier);
        }
        current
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
        let goes_on_in_real_root = boot
            .stages()
            .iter()
            .all(|ours| ours.status.rank.is_none() || ours.status.rank > stage_rank(stage::FILES));
        // The installer's name is DHCP's, and the config may give the real root yet another.
        let is_handed_over =
            (current.live && !boot.live) || (goes_on_in_real_root && !current.is_finished());
        let was_renamed = boot.former_hostname.is_some()
            && self.boots().any(|ours| {
                [&ours.identity.hostname, &ours.former_hostname].contains(&&boot.former_hostname)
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

    /// The boot that fetched the config the machine now has.
    pub fn fetching_boot(&self) -> Option<&Boot> {
        self.boots().find(|boot| boot.stage(stage::FETCH).is_some())
    }

    /// The boots to compare the current one with, newest first and itself included. A live boot runs
    /// every stage and still is not as far as a boot from disk, so each is compared with its own kind.
    pub fn unfinished_boots(&self) -> Vec<&Boot> {
        let current = self.current();
        if current.is_finished() {
            return Vec::new();
        }
        let (mut boots, mut later) = (vec![current], current);
        for boot in self
            .boots()
            .skip_while(|boot| boot.id != current.id)
            .skip(1)
        {
            if !boot.has_usual_stage() || boot.overlaps(later) || later.runs_within(boot) {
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

/// How many of these boots, newest first, have got no further than one before them.
pub fn fruitless_reboots(boots: &[&Boot]) -> usize {
    let (mut best, mut fruitless) = (None, 0);
    for (age, boot) in boots.iter().enumerate().rev() {
        let progress = Some(boot.progress());
        let may_catch_up = age == 0 && progress < best;
        if progress > best {
            (best, fruitless) = (progress, 0);
        } else if !may_catch_up {
            fruitless += 1;
        }
    }
    fruitless
}
