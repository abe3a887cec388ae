//! The architectures that ignfetch boots on, and how a file tells its own.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Arch {
    #[value(name = "x86_64", alias = "amd64")]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
    S390x,
}

impl Arch {
    pub const ALL: [Self; 3] = [Self::X86_64, Self::Aarch64, Self::S390x];

    pub fn of_this_machine() -> Option<Self> {
        clap::ValueEnum::from_str(std::env::consts::ARCH, false).ok()
    }

    /// By the same marks as in post-install's `kernel_architecture`.
    pub fn of_kernel(kernel: &[u8]) -> Option<Self> {
        let marks: [(usize, &[u8], Self); 5] = [
            (0x202, b"HdrS", Self::X86_64),
            (0x10008, b"S390EP", Self::S390x),
            (0x38, b"ARMd", Self::Aarch64),
            (4, b"zimg", Self::Aarch64),
            // No other architecture's kernel is a gzip file.
            (0, b"\x1f\x8b\x08", Self::Aarch64),
        ];
        let has = |at: usize, mark| kernel.get(at..).is_some_and(|rest| rest.starts_with(mark));
        marks
            .into_iter()
            .find_map(|(at, mark, arch)| has(at, mark).then_some(arch))
    }

    /// By the class, byte order and machine in the ELF header.
    pub fn of_program(elf: &[u8]) -> Option<Self> {
        match (elf.get(..6)?, elf.get(18..20)?) {
            (b"\x7fELF\x02\x01", [62, 0]) => Some(Self::X86_64),
            (b"\x7fELF\x02\x01", [183, 0]) => Some(Self::Aarch64),
            (b"\x7fELF\x02\x02", [0, 22]) => Some(Self::S390x),
            _ => None,
        }
    }
}

impl Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
            Self::S390x => "s390x",
        })
    }
}
