//! `show`: says whether a file holds ignfetch, with its version and settings.

use std::env;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use ignfetch::settings::{Assignment, Name, Origin, Settings, file};
use ignfetch::url::HIDDEN;

use crate::arch::Arch;
use crate::boot::{self, entries};
use crate::disk::Image;
use crate::host::files::{self, Scratch};
use crate::host::progress::printable;
use crate::initrd::contents::{self, Contents};
use crate::loader::{config, objects, parts};
use crate::overlay::{PROGRAM, SETTINGS, program, scripts, settings};

const ABSENT: u8 = 3;
/// Kernel arguments that post-install has carried over from the installer's boot.
const CARRIED: &str = "etc/ignfetch.cmdline";
/// Anything larger is not searched for archives. A live system's, with its root, is about 1.3 GiB.
const LARGEST_INITRD: u64 = 4 << 30;
const LONGEST_SCRIPT: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// A disk image, an initrd, an overlay, a post-install script, or what `config` has written
    file: PathBuf,
}

pub fn run(Options { file }: &Options) -> Result<ExitCode> {
    let mut text = format!("{}: ", file.display());
    let holds =
        describe(files::open(file)?, &mut text).with_context(|| file.display().to_string())?;
    match io::stdout().write_all(printable(&text).as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(if holds { 0 } else { ABSENT })),
    }
}

/// Returns whether each initrd holds ignfetch.
fn describe(file: File, text: &mut String) -> Result<bool> {
    // /tmp is often in memory.
    let scratch = Scratch::at(env::var_os("TMPDIR").unwrap_or("/var/tmp".into()));
    if files::head(&file, 2)? == b"#!" {
        let script = files::head(&file, LONGEST_SCRIPT)?;
        let overlay = scripts::overlay_in(&String::from_utf8_lossy(&script))
            .context("it is a script, but not a whole post-install")?;
        return describe_initrd(&scratch.file_with(&overlay)?, text);
    } else if file::decoded(&files::head(&file, 64)?)
        .to_string()
        .trim_start()
        .starts_with('{')
    {
        return describe_config(&file, text);
    } else if !Image::recognises(&file)? {
        return describe_initrd(&file, text);
    }
    let disk = Image::open(file, &scratch)?;
    *text += &format!("{}\n", disk.description());
    let boot = boot::find(&disk.raw)?;
    let mut all_hold = true;
    for path in entries::read(&boot, &scratch)?.initrds {
        *text += &format!("{path}: ");
        all_hold &= describe_initrd(&boot.read(&path, &scratch)?, text).context(path)?;
    }
    Ok(all_hold)
}

fn describe_config(json: &File, text: &mut String) -> Result<bool> {
    let json = file::decoded(&files::head(json, config::MOST_KIB << 10)?).to_string();
    let config = objects::config_in(config::parse_json(&json)?)?;
    let Some(script) = config.text_of(parts::SCRIPT) else {
        *text += "holds no ignfetch\n";
        return Ok(false);
    };
    let version = parts::version_in(&script).unwrap_or("of an unknown version");
    *text += &format!("holds the loader of ignfetch {version}\n");
    for line in settings_lines(&config.text_of(parts::SETTINGS).unwrap_or_default(), "") {
        *text += &format!("  {line}\n");
    }
    Ok(true)
}

fn describe_initrd(initrd: &File, text: &mut String) -> Result<bool> {
    const NEITHER: &str = "it is no disk image, initrd or overlay that can be read here";
    ensure!(initrd.metadata()?.len() <= LARGEST_INITRD, NEITHER);
    let Contents {
        files,
        archives,
        unreadable_at,
    } = contents::read(initrd, |name| match name {
        PROGRAM => Some(program::MOST_KIB << 10),
        SETTINGS | CARRIED => Some(settings::MOST_KIB << 10),
        _ => None,
    })?;
    ensure!(archives > 0, NEITHER);
    let unreadable = unreadable_at.map(|at| {
        format!("the part at byte {at} is damaged, or is not compressed with gzip, xz or zstd")
    });
    let Some(binary) = files.get(PROGRAM) else {
        if let Some(unreadable) = unreadable {
            bail!("cannot tell whether it holds ignfetch: {unreadable}");
        }
        *text += "holds no ignfetch\n";
        return Ok(false);
    };
    let version = program::version(binary).unwrap_or("of an unknown version");
    let arch =
        Arch::of_program(binary).map_or("an unknown architecture".into(), |arch| arch.to_string());
    *text += &format!("holds ignfetch {version} for {arch}\n");

    let [conf, carried] = [SETTINGS, CARRIED]
        .map(|name| file::decoded(files.get(name).map_or(&[], Vec::as_slice)).to_string());
    let lines = settings_lines(&conf, &carried);
    let none = lines.is_empty().then(|| "(no settings)".to_owned());
    for line in lines
        .into_iter()
        .chain(none)
        .chain(unreadable.map(|why| format!("(warning: {why})")))
    {
        *text += &format!("  {line}\n");
    }
    Ok(true)
}

/// Without comments, or anything that the parser refuses: either may be a secret in the wrong place.
fn settings_lines(conf: &str, carried: &str) -> Vec<String> {
    let sources = settings::sources(conf, carried);
    let mut complaints = Vec::new();
    Settings::load(sources, &mut |complaint| complaints.push(complaint));
    let line = |assignment: Assignment| {
        let name = assignment.name().map(Name::text);
        let complaint = complaints.iter().find(|complaint| {
            complaint.origin == assignment.origin && (name.is_none() || complaint.setting == name)
        });
        let place = match assignment.origin {
            Origin::KernelArgument => "ignfetch.",
            _ => "",
        };
        match (assignment.name(), complaint) {
            (Some(name), None) => {
                format!(
                    "{place}{}={}",
                    name.text(),
                    settings::shown(name, assignment.value.unwrap_or("on"))
                )
            }
            (Some(name), Some(bad)) => {
                format!("{place}{}={HIDDEN} (bad: {})", name.text(), bad.rule)
            }
            (None, _) => format!("{place}{HIDDEN} (bad: there is no such setting)"),
        }
    };
    sources.assignments().map(line).collect()
}
