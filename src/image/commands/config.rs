//! `config`: adds the loader to a config, so that a machine with a stock image reports.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::arch::Arch;
use crate::host::files::{self, Scratch};
use crate::host::progress::say;
use crate::loader::config::{Config, MOST_KIB, parse_json};
use crate::loader::objects::{self, Secret};
use crate::loader::parts::Loader;
use crate::overlay::{program, scripts, settings};

/// AWS takes 16 KB of user data, in base64.
const LARGEST_POINTER: usize = 12 << 10;
/// An agent-based install puts its manifests into an ISO's 256 KiB.
const LARGEST_MACHINE_CONFIG: usize = 32 << 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").required(true).args(["file", "machine_config", "node_pool"]))]
pub struct Options {
    /// A pointer, bootstrap.ign, a single node's config, or the JSON of a user data Secret
    file: Option<PathBuf>,
    /// Write a MachineConfig for this role, for the installer's manifests
    #[arg(long, value_name = "ROLE", value_parser = parse_label)]
    machine_config: Option<String>,
    /// Write a ConfigMap for the NodePools in this namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_label)]
    node_pool: Option<String>,
    /// The file to write
    #[arg(long, value_name = "OUT")]
    out: PathBuf,
    #[command(flatten)]
    settings: settings::Options,
    /// Download URL/ARCH/ignfetch, and not the collector's program
    #[arg(long, value_name = "URL", value_parser = parse_directory)]
    program_url: Option<String>,
    /// The machines' architecture [default: any; in bootstrap.ign, that of this machine is inline]
    #[arg(long)]
    arch: Option<Arch>,
    #[command(flatten)]
    program: program::Options,
}

fn parse_label(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = (1..=63).contains(&text.len())
        && text.chars().all(is_allowed)
        && text.trim_matches('-') == text;
    is_label
        .then(|| text.into())
        .ok_or("it must be up to 63 small letters, digits and inner dashes")
}

fn parse_directory(text: &str) -> Result<String, &'static str> {
    match text.contains(['?', '#']) {
        true => Err("it must be a directory, with no query"),
        false => scripts::parse_url(text),
    }
}

pub fn run(options: &Options) -> Result<()> {
    let settings = options.settings.read()?;
    let archs = match options.arch {
        Some(arch) => vec![arch],
        None if options.program.is_given() => vec![options.program.default_arch()?],
        None => Arch::ALL.into(),
    };
    let programs = archs
        .iter()
        .map(|&arch| Ok((arch, options.program.read(arch)?)));
    let programs = programs.collect::<Result<Vec<_>>>()?;
    let loader = Loader {
        settings: &settings,
        programs: &programs,
        program_url: options.program_url.as_deref(),
    };
    let text = match &options.file {
        Some(file) => edited(file, options, &loader).with_context(|| file.display().to_string())?,
        None => manifest(options, &loader)?,
    };

    // FILE may be edited in place, since nothing of it is lost.
    let programs = archs
        .iter()
        .map(|&arch| options.program.path(arch))
        .collect::<Result<Vec<_>>>()?;
    files::spare_inputs(&options.out, options.settings.paths().chain(&programs))?;
    let scratch = Scratch::at(
        options
            .out
            .parent()
            .filter(|it| *it != Path::new(""))
            .unwrap_or(Path::new(".")),
    );
    scratch.publish(&scratch.file_with(text.as_bytes())?, &options.out, 0o600)?;
    say(format_args!(
        "wrote {} bytes to {}",
        text.len(),
        options.out.display()
    ));
    Ok(())
}

fn edited(file: &Path, options: &Options, loader: &Loader<'_>) -> Result<String> {
    let saved = parse_json(&settings::read_text(file, MOST_KIB)?)?;
    let (secret, mut config) = match saved["kind"].as_str() {
        None => (None, Config::new(saved)?),
        Some("Secret") => Secret::open(&saved).map(|(secret, config)| (Some(secret), config))?,
        Some(_) => bail!("it is neither an Ignition config nor one Secret"),
    };
    config.set_loader(&[])?;
    let was_small_pointer =
        config.is_pointer() && config.json.to_string().len() < LARGEST_POINTER / 3;
    let inline = config.is_bootstraps().then(|| {
        options
            .arch
            .map_or_else(|| options.program.default_arch(), Ok)
    });
    config.set_loader(&loader.files(inline.transpose()?)?)?;
    let text = config.json.to_string();
    if was_small_pointer {
        ensure_fits(&text, LARGEST_POINTER)?;
    }
    Ok(secret.map_or(text, |secret| pretty(&secret.holding(&config))))
}

fn manifest(options: &Options, loader: &Loader<'_>) -> Result<String> {
    let mut config = Config::empty();
    config.set_loader(&loader.files(None)?)?;
    let text = pretty(&match (&options.machine_config, &options.node_pool) {
        (Some(role), _) => objects::machine_config(role, &config),
        (_, namespace) => objects::config_map(namespace.as_deref().unwrap_or_default(), &config),
    });
    ensure_fits(&text, LARGEST_MACHINE_CONFIG)?;
    Ok(text)
}

fn ensure_fits(text: &str, limit: usize) -> Result<()> {
    ensure!(
        text.len() < limit,
        "the result would take {} bytes, and must stay under {} KiB; give only the collector's own CA as report-ca",
        text.len(),
        limit >> 10
    );
    Ok(())
}

fn pretty(object: &Value) -> String {
    format!("{object:#}\n")
}
