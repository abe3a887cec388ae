//! The settings that go into an image, checked by the parser that will read them at boot.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ignfetch::cmdline::Cmdline;
use ignfetch::codec::{data_url, pem};
use ignfetch::settings::{Complaint, Delegate, Name, Origin, Settings, Sources, file};
use ignfetch::tls::Certificate;
use ignfetch::url::{HIDDEN, Url, scheme_of};

use crate::host::files;
use crate::host::progress::say;

/// The boot program reads no longer file.
pub const MOST_KIB: u64 = 64;
pub const MOST_CA_KIB: u64 = 4096;
/// A file that is no settings file at all should not flood the terminal.
const MOST_COMPLAINTS: usize = 8;

#[derive(clap::Args)]
#[group(id = "settings-files")]
pub struct Options {
    /// Becomes /etc/ignfetch.conf
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// PEM certificates for the setting 'ca'
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// PEM certificates for the setting 'report-ca'
    #[arg(long, value_name = "FILE")]
    report_ca: Option<PathBuf>,
}

pub struct SettingsFiles {
    pub text: String,
    /// PEM text, by its absolute path in the image.
    pub authorities: BTreeMap<String, String>,
    /// They hold a secret, or others may not read their file. What holds them is for its owner alone.
    pub are_private: bool,
}

impl Options {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.settings, &self.ca, &self.report_ca]
            .into_iter()
            .flatten()
    }

    pub fn read(&self) -> Result<SettingsFiles> {
        let mut files = SettingsFiles {
            text: String::new(),
            authorities: BTreeMap::new(),
            are_private: false,
        };
        if let Some(path) = &self.settings {
            files.text = read_text(path, MOST_KIB)?;
            check(&files.text, path)?;
            files.are_private = holds_secret(&files.text) || files::is_private(path);
        }
        for (name, given) in [(Name::Ca, &self.ca), (Name::ReportCa, &self.report_ca)] {
            if let Some(path) = given {
                files.add_authority(name, path)?;
            }
        }
        ensure!(
            files.text.len() as u64 <= MOST_KIB << 10,
            "the settings come to more than {MOST_KIB} KiB"
        );
        let Settings {
            ca,
            report_ca,
            delegate,
            ..
        } = files.parsed();
        if delegate == Delegate::Always && files.must_be_enforced() {
            say(
                "warning: with delegate=always, Ignition's fetch stage fails if 'hash' or 'ca' is set",
            );
        }
        for (name, value) in [("ca", ca), ("report-ca", report_ca)] {
            if let Some(path) = value.filter(|value| files.pem(value).is_none()) {
                say(format_args!(
                    "warning: '{name}' names {path}, which the overlay does not hold; \
                     unless the boot image has that file, give it with --{name} instead"
                ));
            }
        }
        Ok(files)
    }
}

impl SettingsFiles {
    pub fn parsed(&self) -> Settings<'_> {
        Settings::load(sources(&self.text, ""), &mut |_| {})
    }

    /// Whether a machine must not boot without these settings.
    pub fn must_be_enforced(&self) -> bool {
        let settings = self.parsed();
        settings.hash.is_some() || settings.ca.is_some()
    }

    /// The certificates that the value of `ca` or `report-ca` leads to, if they are here.
    pub fn pem(&self, value: &str) -> Option<String> {
        (self.authorities.get(value).cloned()).or_else(|| inline_pem(value)?.ok())
    }

    fn add_authority(&mut self, name: Name, path: &Path) -> Result<()> {
        let option = name.text();
        ensure!(
            !(sources(&self.text, "").assignments()).any(|line| line.name() == Some(name)),
            "both --{option} and the settings file set {option}"
        );
        let pem = read_text(path, MOST_CA_KIB)?;
        check_pem(&pem).map_err(|why| anyhow!("--{option}: {} {why}", path.display()))?;
        let place = format!("/etc/ignfetch/{option}.pem");
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        writeln!(self.text, "{option}={place}")?;
        self.authorities.insert(place, pem);
        Ok(())
    }
}

pub fn sources<'a>(text: &'a str, kernel_arguments: &'a str) -> Sources<'a> {
    Sources {
        file: Ok(text),
        cmdline: Cmdline::new(kernel_arguments),
        flags: &[],
    }
}

pub fn read_text(path: &Path, most_kib: u64) -> Result<String> {
    Ok(file::decoded(&files::read(path, most_kib)?).to_string())
}

/// As at boot, no complaint repeats a value, since any may be secret.
fn check(text: &str, path: &Path) -> Result<()> {
    let mut complaints = Vec::new();
    Settings::load(
        sources(text, ""),
        &mut |Complaint {
                  origin,
                  setting,
                  rule,
              }| {
            complaints.push((origin, setting, rule.to_owned()));
        },
    );
    for line in sources(text, "").assignments() {
        if let Some(name @ (Name::Ca | Name::ReportCa)) = line.name()
            && let Some(pem) = line.value.and_then(inline_pem)
            && let Err(why) = pem.and_then(|pem| check_pem(&pem))
        {
            complaints.push((
                line.origin,
                Some(name.text()),
                format!("its data: URL {why}"),
            ));
        }
    }
    if complaints.is_empty() {
        return Ok(());
    }
    let number = |origin: &Origin| match origin {
        Origin::File { line } => *line,
        _ => 0,
    };
    complaints.sort_by_key(|(origin, ..)| number(origin));
    let mut message = format!("{} has bad settings", path.display());
    for (origin, setting, rule) in complaints.iter().take(MOST_COMPLAINTS) {
        let setting = setting.map_or(String::new(), |name| format!("{name}: "));
        write!(message, "\n  line {}: {setting}{rule}", number(origin))?;
    }
    if complaints.len() > MOST_COMPLAINTS {
        write!(
            message,
            "\n  and {} more",
            complaints.len() - MOST_COMPLAINTS
        )?;
    }
    bail!(message)
}

/// `None` unless `value` is a `data:` URL.
fn inline_pem(value: &str) -> Option<Result<String>> {
    data_url::is_data_url(value.as_bytes()).then(|| {
        let mut pem = Vec::new();
        let decoded = data_url::decode(value, &mut |bytes| {
            pem.extend(bytes);
            Ok(())
        });
        decoded.ok().context("cannot be decoded")?;
        Ok(String::from_utf8_lossy(&pem).into_owned())
    })
}

/// The error continues a sentence about where `text` came from.
fn check_pem(text: &str) -> Result<()> {
    ensure!(
        !text.contains("PRIVATE KEY-----"),
        "holds a private key, which must not go into an image"
    );
    let (mut decoder, mut blocks) = (pem::Decoder::default(), Vec::new());
    let mut note = |der: &[u8]| {
        blocks.push(Certificate::parse(der).is_some());
        Ok(())
    };
    let decoded =
        (decoder.feed(text.as_bytes(), &mut note)).and_then(|()| decoder.finish(&mut note));
    ensure!(
        decoded.is_ok() && !blocks.contains(&false),
        "holds a PEM block that is damaged or not a certificate"
    );
    ensure!(
        !blocks.is_empty(),
        "holds no PEM certificate; 'openssl x509 -inform der' converts a binary one"
    );
    Ok(())
}

/// Each name is listed, so that a new setting cannot be shown before someone has thought about it.
pub fn shown(name: Name, value: &str) -> String {
    use Name::*;
    match name {
        _ if value.is_empty() => String::new(),
        ReportToken => HIDDEN.into(),
        Report | ReportProxy | Proxy => {
            Url::parse(value).map_or(HIDDEN.into(), |url| url.redacted().to_string())
        }
        Ca | ReportCa if scheme_of(value).is_some() => format!("data:{HIDDEN}"),
        Exec => match value.split_once(char::is_whitespace) {
            Some((program, _)) => format!("{program} {HIDDEN}"),
            None => value.into(),
        },
        Out | Spec | Hash | Ca | ReportCa | NoProxy | Delegate | Firstboot | Net | Deadline
        | Attempts | Heartbeat | StuckAfter | MaxSize | Ntp | Console | Json | Logs => value.into(),
    }
}

/// A setting that is commented out goes into the image too.
fn holds_secret(text: &str) -> bool {
    let uncommented = text.replace(['#', ';'], " ");
    let is_hidden = |name: Name, value: &str| {
        !matches!(name, Name::Ca | Name::ReportCa) && shown(name, value) != value
    };
    [text, &uncommented].into_iter().any(|text| {
        (sources(text, "").assignments()).any(|it| {
            it.name()
                .zip(it.value)
                .is_some_and(|(name, value)| is_hidden(name, value))
        })
    })
}
