//! `overlay`: writes what an operator adds to a PXE, ISO or z/VM install.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignfetch::url::Url;

use crate::arch::Arch;
use crate::host::files::{self, Scratch};
use crate::host::progress::say;
use crate::initrd;
use crate::overlay::{self, program, scripts, settings};

const WRAPPER: &str = "get-post-install";
const COMBINED: &str = "combined.img";

#[derive(clap::Args)]
pub struct Options {
    /// The directory to write to, created if missing
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The machines' architecture [default: that of --binary, or of this machine]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    settings: settings::Options,
    /// Also write get-post-install, for an ISO: it downloads post-install from here
    #[arg(long, value_name = "URL", value_parser = scripts::parse_url)]
    post_install_url: Option<String>,
    /// Also write combined.img: this initrd and the overlay as one, for z/VM
    #[arg(long, value_name = "FILE")]
    append_to: Option<PathBuf>,
    #[command(flatten)]
    program: program::Options,
    /// Do not list the files
    #[arg(long)]
    quiet: bool,
}

fn holds_secret(url: &str) -> bool {
    !Url::parse(url).is_ok_and(|parsed| parsed.redacted().to_string() == url)
}

pub fn run(options: &Options) -> Result<()> {
    let arch = (options.arch).map_or_else(|| options.program.default_arch(), Ok)?;
    let settings = options.settings.read()?;
    let overlay = overlay::build(&options.program.read(arch)?, &settings)?;
    let post_install = scripts::post_install(arch, &overlay, &settings);
    let wrapper = (options.post_install_url.as_deref())
        .map(|url| scripts::iso_wrapper(url, &post_install, &settings));

    let out = &options.out;
    fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    let scratch = Scratch::at(out);
    // All are made before any gets its name, so that a failure leaves the last set as it was.
    let mut outputs = vec![
        ("overlay.img", 0o666, scratch.file_with(&overlay)?),
        (
            "post-install",
            0o777,
            scratch.file_with(post_install.as_bytes())?,
        ),
    ];
    if let Some(wrapper) = &wrapper {
        outputs.push((WRAPPER, 0o777, scratch.file_with(wrapper.as_bytes())?));
    }
    if let Some(base) = &options.append_to {
        outputs.push((COMBINED, 0o666, combine(base, &overlay, &scratch)?));
    }

    let program = options.program.path(arch)?;
    for (name, ..) in &outputs {
        let inputs = options.settings.paths().chain(&options.append_to);
        files::spare_inputs(&out.join(name), inputs.chain([&program]))?;
    }

    // The files are as secret as what is in them.
    let is_private = settings.are_private
        || options.append_to.as_deref().is_some_and(files::is_private)
        || options
            .post_install_url
            .as_deref()
            .is_some_and(holds_secret);
    let mask = if is_private { 0o700 } else { 0o777 };
    let mut listing = format!("wrote to {}, for {arch}:", out.display());
    for (name, mode, file) in &outputs {
        scratch.publish(file, &out.join(name), mode & mask)?;
        listing += &format!("\n{:10}  {name}", file.metadata()?.len());
    }
    if !options.quiet {
        say(listing);
        if is_private {
            say(
                "only you can read these, since they hold a secret or a private file; whoever can download them gets it",
            );
        }
    }
    for name in [WRAPPER, COMBINED] {
        if outputs.iter().all(|(written, ..)| *written != name) && out.join(name).exists() {
            say(format_args!(
                "warning: {name} is left from an earlier run, and may not match"
            ));
        }
    }
    if settings.must_be_enforced() {
        say(
            "note: post-install takes the built-in 'hash' or 'ca' to the boot from disk, which reads another config",
        );
    }
    Ok(())
}

fn combine(base: &Path, overlay: &[u8], scratch: &Scratch) -> Result<File> {
    let (mut source, mut combined) = (files::open(base)?, scratch.file()?);
    let about = || format!("cannot append to {}", base.display());
    io::copy(&mut source, &mut combined).with_context(about)?;
    initrd::append(&combined, overlay).with_context(about)?;
    Ok(combined)
}
