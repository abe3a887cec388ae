//! `standalone`: writes an initramfs with ignfetch as `/init`, for a kernel of any distribution.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::arch::Arch;
use crate::host::files::{self, Scratch};
use crate::host::progress::say;
use crate::overlay::{program, settings};
use crate::standalone::modules::Kernel;
use crate::standalone::tree::Tree;

const IMAGE: &str = "standalone.img";
const MOST_POINTER_KIB: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// The directory to write standalone.img to, created if missing
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The kernel's modules, such as /lib/modules/RELEASE; without them, its drivers must be built in
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,
    /// One more module, by name or as a .ko file; may be repeated
    #[arg(long, value_name = "NAME", requires = "modules")]
    module: Vec<String>,
    /// Leave out the network drivers that --module does not name
    #[arg(long)]
    no_nic_drivers: bool,
    /// The pointer config; becomes /config.ign
    #[arg(long, value_name = "FILE")]
    pointer: Option<PathBuf>,
    /// Copy this tree over the image, for firmware or a program for 'exec'; may be repeated
    #[arg(long, value_name = "DIR")]
    include: Vec<PathBuf>,
    /// The machines' architecture [default: that of the modules, of --binary, or of this machine]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    settings: settings::Options,
    #[command(flatten)]
    program: program::Options,
    /// Do not say what was written
    #[arg(long)]
    quiet: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let kernel = options.modules.as_deref().map(Kernel::read).transpose()?;
    let of_kernel = kernel.as_ref().and_then(Kernel::arch);
    let arch = (options.arch.or(of_kernel)).map_or_else(|| options.program.default_arch(), Ok)?;
    if let Some(other) = of_kernel {
        ensure!(other == arch, "the modules are for {other}, not {arch}");
    }
    let settings = options.settings.read()?;
    let mut tree = Tree::new(&options.program.read(arch)?, &settings)?;
    let drivers = match kernel {
        Some(kernel) => {
            let release = kernel.release.clone();
            let count = kernel.install(&options.module, !options.no_nic_drivers, &mut tree)?;
            format!("with {count} modules of kernel {release}")
        }
        None => "with no modules, so the kernel must have its drivers built in".into(),
    };
    if let Some(pointer) = &options.pointer {
        tree.add_file("config.ign", 0o600, files::read(pointer, MOST_POINTER_KIB)?)?;
    }
    for directory in &options.include {
        (tree.include(directory, ""))
            .with_context(|| format!("cannot add {} to the image", directory.display()))?;
    }
    let image = tree.pack()?;

    let (out, program) = (options.out.join(IMAGE), options.program.path(arch)?);
    files::spare_inputs(
        &out,
        options
            .settings
            .paths()
            .chain(&options.pointer)
            .chain([&program]),
    )?;
    fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot make {}", options.out.display()))?;
    // A pointer may hold a token, and leads to a cluster's secrets.
    let is_private = settings.are_private || options.pointer.is_some() || tree.is_private;
    let scratch = Scratch::at(&options.out);
    scratch.publish(
        &scratch.file_with(&image)?,
        &out,
        if is_private { 0o600 } else { 0o666 },
    )?;
    if !options.quiet {
        say(format_args!(
            "wrote {}, for {arch}, {drivers}",
            out.display()
        ));
        if is_private {
            say("only you can read it, since it holds a pointer, a secret or a private file");
        }
    }
    Ok(())
}
