//! What a stage's name means to the collector. Reports may name any stage.

use ignfetch::stage;

/// The stages that an install goes through, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Fetch,
    Kargs,
    Disks,
    Mount,
    Files,
    Firstboot,
    Join,
    Ready,
}

impl Step {
    pub const ALL: [Self; 8] = [
        Self::Fetch,
        Self::Kargs,
        Self::Disks,
        Self::Mount,
        Self::Files,
        Self::Firstboot,
        Self::Join,
        Self::Ready,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Fetch => stage::FETCH,
            Self::Kargs => stage::KARGS,
            Self::Disks => stage::DISKS,
            Self::Mount => stage::MOUNT,
            Self::Files => stage::FILES,
            Self::Firstboot => stage::FIRSTBOOT,
            Self::Join => stage::JOIN,
            Self::Ready => stage::READY,
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|step| step.name() == name)
    }

    pub fn is_in_initramfs(self) -> bool {
        self <= Self::Files
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageKind {
    Step(Step),
    /// The firmware, the boot loader and the kernel, of which only a log tells.
    Kernel,
    /// The initramfs's other units, which run before, between and after Ignition's steps.
    Initramfs,
    /// The units of a live system.
    Install,
    /// `ignfetch check` and `verify`, which say nothing of how provisioning goes.
    Trial,
    /// A site's own unit, through `ignfetch report`, or a stage of a newer release.
    Custom,
}

impl StageKind {
    pub fn of(name: &str) -> Self {
        match name {
            "boot" => Self::Kernel,
            stage::INITRAMFS => Self::Initramfs,
            stage::INSTALL => Self::Install,
            stage::CHECK | stage::VERIFY => Self::Trial,
            _ => Step::from_name(name).map_or(Self::Custom, Self::Step),
        }
    }

    pub fn step(self) -> Option<Step> {
        match self {
            Self::Step(step) => Some(step),
            _ => None,
        }
    }

    /// Whether it reports on the units around the steps.
    pub fn is_of_units(self) -> bool {
        matches!(self, Self::Initramfs | Self::Install)
    }
}
