//! The boot program: where it is found, and what it must be. A wrong one would show only at boot.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::arch::Arch;
use crate::host::files;

const DIRECTORY_VARIABLE: &str = "IGNFETCH_BOOT_PROGRAMS";
/// Leaves room for an unoptimised build.
pub const MOST_KIB: u64 = 64 << 10;

#[derive(clap::Args)]
#[group(id = "program")]
pub struct Options {
    /// Use this static ignfetch, not the one that came with this program
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

impl Options {
    pub fn is_given(&self) -> bool {
        self.binary.is_some()
    }

    /// The architecture of `--binary`, or else of this machine.
    pub fn default_arch(&self) -> Result<Arch> {
        let given = self.binary.as_deref();
        let program = given.map(|path| files::read(path, MOST_KIB)).transpose()?;
        (program.as_deref().and_then(Arch::of_program))
            .or_else(Arch::of_this_machine)
            .context("name the machines' architecture with --arch")
    }

    pub fn path(&self, arch: Arch) -> Result<PathBuf> {
        self.binary.clone().map_or_else(|| installed(arch), Ok)
    }

    pub fn read(&self, arch: Arch) -> Result<Vec<u8>> {
        let path = self.path(arch)?;
        let program = files::read(&path, MOST_KIB)?;
        let path = path.display();
        ensure!(
            Arch::of_program(&program) == Some(arch),
            "{path} is not a program for {arch}"
        );
        match is_static(&program, arch) {
            Some(true) => Ok(program),
            Some(false) => {
                bail!("{path} is linked dynamically, and a boot image needs a static one")
            }
            None => bail!("{path} is cut short"),
        }
    }
}

/// From the text that `--version` prints, since the program may not run here.
pub fn version(program: &[u8]) -> Option<&str> {
    const LEAD: &str = "ignfetch ";
    memchr::memmem::find_iter(program, LEAD).find_map(|at| {
        let rest = &program[at + LEAD.len()..];
        let length = rest
            .iter()
            .take(40)
            .position(|byte| !byte.is_ascii_graphic())?;
        let version = str::from_utf8(&rest[..length]).ok()?;
        let is_number = version.starts_with(|c: char| c.is_ascii_digit()) && version.contains('.');
        (is_number && rest[length] == b'\n').then_some(version)
    })
}

/// The bundle and the RPM have this program in `bin`, and the boot programs in `lib` beside it.
fn installed(arch: Arch) -> Result<PathBuf> {
    let directory = match env::var_os(DIRECTORY_VARIABLE) {
        Some(directory) => directory.into(),
        None => {
            let program = env::current_exe().context("/proc must be mounted")?;
            let prefix = program.ancestors().nth(2).unwrap_or(&program);
            prefix.join("lib/ignfetch")
        }
    };
    let path = directory.join(format!("{arch}/ignfetch"));
    ensure!(
        path.exists(),
        "the boot program {} is missing; run this from an unpacked release, \
         or name a static ignfetch for {arch} with --binary",
        path.display()
    );
    Ok(path)
}

/// Whether no segment names an interpreter. `None` if one lies past the end.
fn is_static(elf: &[u8], arch: Arch) -> Option<bool> {
    const INTERPRETER: usize = 3;
    let number = |at: usize, width: usize| {
        let bytes = elf.get(at..)?.get(..width)?.iter();
        let shift_in = |sum: usize, byte: &u8| sum << 8 | usize::from(*byte);
        Some(match arch {
            Arch::S390x => bytes.fold(0, shift_in),
            _ => bytes.rfold(0, shift_in),
        })
    };
    let (table, size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for index in 0..count {
        let header = table.checked_add(index * size)?;
        if number(header, 4)? == INTERPRETER {
            return Some(false);
        }
        let (offset, length) = (number(header + 8, 8)?, number(header + 32, 8)?);
        elf.get(offset..)?.get(..length)?;
    }
    Some(true)
}
