//! For each stage, a function from what is known of the boot to how the stage stands.
//!
//! | Module | Job |
//! |---|---|
//! | `verdict` | The result, and the wording that all policies share |
//! | `emergency`, `update`, `join` | Any stage's emergency; `firstboot`; a node's `join` |
//! | `jobs`, `bootstrap`, `ready` | `initramfs` and `install`; a bootstrap machine's `join`; `ready` |

mod bootstrap;
mod emergency;
mod jobs;
mod join;
mod ready;
mod update;
mod verdict;

use super::boot::Boot;
use crate::failure::Clue;
use crate::stage;
pub use verdict::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Initramfs,
    Install,
    Firstboot,
    Join,
    Ready,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Initramfs => stage::INITRAMFS,
            Self::Install => stage::INSTALL,
            Self::Firstboot => stage::FIRSTBOOT,
            Self::Join => stage::JOIN,
            Self::Ready => stage::READY,
        }
    }

    pub fn is_of_first_boot(self) -> bool {
        self >= Self::Firstboot
    }

    pub(super) fn verdict(self, boot: &Boot) -> Verdict {
        let mut verdict = emergency::verdict(boot).unwrap_or_else(|| self.verdict_of_units(boot));
        if let Verdict::Faulty(failure, _) = &mut verdict {
            failure.note(
                if self.is_of_first_boot() {
                    Clue::InRealRoot
                } else {
                    Clue::Watched
                },
                true,
            );
        }
        verdict
    }

    fn verdict_of_units(self, boot: &Boot) -> Verdict {
        match self {
            Self::Initramfs => jobs::initramfs(boot),
            Self::Install => jobs::install(boot),
            // A shutdown kills units, and the next boot tells the rest.
            _ if boot.is_leaving() && !boot.has_log_ended => Verdict::Unchanged,
            Self::Firstboot => update::verdict(boot),
            Self::Join if boot.signs.is_bootstrap => bootstrap::verdict(boot),
            Self::Join => join::verdict(boot),
            Self::Ready => ready::verdict(boot),
        }
    }

    /// What the same program follows once this stage has passed.
    pub(super) fn next(self, boot: &Boot) -> Option<Self> {
        match self {
            Self::Firstboot if boot.will_join() => Some(Self::Join),
            Self::Join if !boot.signs.is_bootstrap => Some(Self::Ready),
            _ => None,
        }
    }
}
