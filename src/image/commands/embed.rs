//! `embed`: copies a disk image, with the overlay added to its initrd.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ignfetch::cmdline::Cmdline;
use ignfetch::settings::Delegate;

use crate::arch::Arch;
use crate::boot::entries::{self, Entries};
use crate::boot::{self, ext4::Ext4};
use crate::disk::Image;
use crate::disk::compression::Compression;
use crate::host::files::{self, Scratch};
use crate::host::progress::say;
use crate::host::tool::{DEBUGFS, E2FSCK};
use crate::initrd::undo;
use crate::overlay::settings::SettingsFiles;
use crate::overlay::{self, program, settings};

/// As post-install leaves it, since the settings may hold a token.
const INITRD_PERMISSIONS: u32 = 0o600;
/// Reaches the mark of an s390x kernel.
const KERNEL_HEADER: u64 = 65 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// Raw, qcow2, fixed VHD, VMDK, OVA or GCP's tar; perhaps compressed with gzip or xz
    image: PathBuf,
    /// The copy, in the same format. An ending such as .gz, .xz or .vhd chooses its compression
    #[arg(long, value_name = "OUT")]
    out: PathBuf,
    /// The architecture, for a kernel that does not tell
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    settings: settings::Options,
    #[command(flatten)]
    program: program::Options,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { image, out, .. } = options;
    // All that can be refused is refused before the slow steps.
    let settings = options.settings.read()?;
    let input = files::open(image)?;
    files::spare_inputs(out, options.settings.paths().chain([image]))?;
    let scratch = scratch_for(out)?;
    let compression = Compression::named_by(out);
    compression.map_or(Ok(()), Compression::check_tool)?;
    DEBUGFS.command().and(E2FSCK.command())?;

    let about = || image.display().to_string();
    let mut disk = Image::open(input, &scratch).with_context(about)?;
    // Without its last sector, a fixed VHD is a sound raw disk.
    ensure!(
        named_format(image) != Some("vhd") || disk.is_vhd(),
        "{} is named as a VHD but has no footer, so it is cut short or misnamed",
        about()
    );
    let arch = add_overlay(&mut disk, options, &settings, &scratch).with_context(about)?;
    disk.compression = compression.unwrap_or(disk.compression);
    let description = disk.description();
    warn_of_surprises(out, &description, &settings);
    let result = disk.pack(&scratch)?;

    let is_private = settings.are_private || files::is_private(image);
    scratch.publish(&result, out, if is_private { 0o600 } else { 0o666 })?;
    say(format_args!(
        "wrote {}: {description}, for {arch}",
        out.display()
    ));
    Ok(())
}

/// The format that the endings of a file's name claim.
fn named_format(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let formats = ["raw", "qcow2", "vhd", "vmdk", "ova"];
    (name.rsplit('.')).find_map(|ending| formats.into_iter().find(|format| *format == ending))
}

/// Both would otherwise show only after an upload and a boot.
fn warn_of_surprises(out: &Path, description: &str, settings: &SettingsFiles) {
    if named_format(out).is_some_and(|format| !description.to_lowercase().contains(format)) {
        say(format_args!(
            "warning: despite its name, the copy is {description} as the input was; 'qemu-img convert' changes the format"
        ));
    }
    if settings.parsed().report.is_empty() {
        say("warning: the settings have no 'report', so this image reports only on its console");
    }
}

/// The directory of `out`, which has room for images where /tmp often has not.
fn scratch_for(out: &Path) -> Result<Scratch> {
    let names_directory = out.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(
        !names_directory && fs::metadata(out).ok().is_none_or(|there| there.is_file()),
        "--out must name a regular file, and {} is none",
        out.display()
    );
    let directory = out.parent().filter(|parent| !parent.as_os_str().is_empty());
    let scratch = Scratch::at(directory.unwrap_or(Path::new(".")));
    scratch.file()?;
    Ok(scratch)
}

fn add_overlay(
    disk: &mut Image,
    options: &Options,
    settings: &SettingsFiles,
    scratch: &Scratch,
) -> Result<Arch> {
    let boot = boot::find(&disk.raw)?;
    boot.check_tools()?;
    let entries = entries::read(&boot, scratch)?;
    let arch = architecture(&boot, &entries, options.arch, scratch)?;
    ensure!(
        arch != Arch::S390x,
        "an s390x disk boots the blocks that zipl has recorded, and zipl cannot run on an image; \
         install it with coreos-installer and post-install, which runs zipl"
    );
    check_delegation(settings, &entries)?;
    files::spare_inputs(&options.out, [options.program.path(arch)?].iter())?;
    let overlay = overlay::build(&options.program.read(arch)?, settings)?;
    boot.check()
        .context("the boot file system must be repaired first")?;

    disk.make_writable(scratch)?;
    let mut boot = boot::find(&disk.raw)?;
    for path in &entries.initrds {
        let (initrd, permissions) = (boot.read(path, scratch)?, boot.inode(path)?.permissions()?);
        let replaced = undo::add_overlay(&initrd, permissions, &overlay)
            .with_context(|| format!("cannot append to {path}"))?;
        boot.replace(&disk.raw, path, &initrd, INITRD_PERMISSIONS, scratch)?;
        match replaced {
            true => say(format_args!("replaced the earlier overlay in {path}")),
            false => say(format_args!("added the overlay to {path}")),
        }
    }
    boot.check()
        .context("the change has damaged the copy's boot file system")?;
    Ok(arch)
}

/// Where the fetch is left to Ignition, settings that forbid that fail every boot.
fn check_delegation(settings: &SettingsFiles, entries: &Entries) -> Result<()> {
    for options in entries.options.iter().map(|text| Cmdline::new(text)) {
        let platform = options.value("ignition.platform.id").unwrap_or("metal");
        let is_fetched_by_us = matches!(platform, "metal" | "qemu" | "file")
            || options.value("ignition.config.url").is_some();
        if is_fetched_by_us {
            continue;
        }
        ensure!(
            !settings.must_be_enforced(),
            "on {platform}, Ignition itself fetches the config and would not enforce 'hash' or 'ca', \
             so every boot would fail; put them in the pointer config instead"
        );
        ensure!(
            settings.parsed().delegate != Delegate::Never,
            "on {platform}, only Ignition itself can fetch the config, so with delegate=never every boot would fail"
        );
    }
    Ok(())
}

fn architecture(
    boot: &Ext4,
    entries: &Entries,
    given: Option<Arch>,
    scratch: &Scratch,
) -> Result<Arch> {
    let mut known = given;
    for path in &entries.kernels {
        let header = files::head(&boot.read(path, scratch)?, KERNEL_HEADER)?;
        match (Arch::of_kernel(&header), known) {
            (Some(found), Some(other)) if found != other => {
                bail!("the kernel {path} is for {found}, not for {other}")
            }
            (found, _) => known = known.or(found),
        }
    }
    known.context("its kernel is not recognised as one for x86_64 or aarch64; if it is, say which with --arch")
}
