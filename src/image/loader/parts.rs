//! The loader's files, with the operator's settings filled in.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use ignfetch::report::Sink;

use crate::arch::Arch;
use crate::overlay::scripts::{filled, sha256};
use crate::overlay::settings::SettingsFiles;

pub const UNIT_NAME: &str = "ignfetch-loader.service";
pub const SCRIPT: &str = "/usr/local/bin/ignfetch-loader";
pub const SETTINGS: &str = "/etc/ignfetch-loader/settings";
const REPORT_CA: &str = "/etc/ignfetch-loader/report-ca.pem";
const SCRIPT_TEXT: &str = include_str!("../../../initramfs/loader/ignfetch-loader");
const UNIT_TEXT: &str = include_str!("../../../initramfs/loader/ignfetch-loader.service");
const VERSION_LEAD: &str = "# ignfetch ";

pub struct File {
    pub path: String,
    pub mode: u32,
    pub content: Vec<u8>,
}

pub struct Loader<'a> {
    pub settings: &'a SettingsFiles,
    pub programs: &'a [(Arch, Vec<u8>)],
    /// Where `ARCH/ignfetch` is served, if not by the collector.
    pub program_url: Option<&'a str>,
}

impl Loader<'_> {
    /// The program for `inline` goes into the files, and needs no download.
    pub fn files(&self, inline: Option<Arch>) -> Result<Vec<File>> {
        let mut settings = self.settings.parsed();
        ensure!(
            !settings.report.is_empty(),
            "the settings have no 'report', so nobody would hear of the machine"
        );
        ensure!(
            settings.firstboot != Some(false),
            "the settings have firstboot=off, which leaves nothing to follow"
        );
        ensure!(
            settings.hash.is_none() && settings.ca.is_none(),
            "with a stock image Ignition does the fetch, and would not enforce 'hash' or 'ca'; put them into the pointer config"
        );
        let file = |path: &str, mode, content: String| File {
            path: path.into(),
            mode,
            content: content.into(),
        };
        let mut files = vec![file(SCRIPT, 0o700, self.script(inline.is_some())?)];
        if let Some(value) = settings.report_ca {
            let pem = self.settings.pem(value).context(
                "a config cannot hold the path in 'report-ca'; give the file with --report-ca",
            )?;
            files.push(file(REPORT_CA, 0o644, pem));
            settings.report_ca = Some(REPORT_CA);
        }
        files.push(file(SETTINGS, 0o600, settings.for_reports().to_string()));
        for (arch, program) in self
            .programs
            .iter()
            .filter(|(arch, _)| Some(*arch) == inline)
        {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
            gzip.write_all(program)?;
            files.push(File {
                path: inline_path(*arch),
                mode: 0o644,
                content: gzip.finish()?,
            });
        }
        Ok(files)
    }

    fn script(&self, has_program: bool) -> Result<String> {
        let settings = self.settings.parsed();
        let sink = settings.report.iter().find(|sink| sink.url.is_web());
        let url = self
            .program_url
            .map(|url| url.trim_end_matches('/').into())
            .or(sink.map(programs_beside));
        ensure!(
            url.is_some() || has_program,
            "no sink is a collector that could serve the program; name a web server with --program-url"
        );
        let proxy = settings.report_proxy.unwrap_or("");
        let digests = self
            .programs
            .iter()
            .map(|(arch, program)| format!("[{arch}]={}", sha256(program)));
        let text = without_comments(SCRIPT_TEXT)
            .replace("['@ARCH@']='@SHA256@'", &Vec::from_iter(digests).join(" "));
        let values = [
            ("'@PROGRAMS@'", url.as_deref().unwrap_or("")),
            ("'@SINK@'", sink.map_or("", |sink| sink.text)),
            (
                "'@TOKEN@'",
                settings
                    .report_token
                    .filter(|_| sink.is_some_and(|it| it.takes_token))
                    .unwrap_or(""),
            ),
            ("'@PROXY@'", proxy),
            (
                "'@PROGRAMS_PROXY@'",
                if self.program_url.is_some() {
                    ""
                } else {
                    proxy
                },
            ),
        ];
        Ok(filled(&text, &values) + VERSION_LEAD + env!("CARGO_PKG_VERSION") + "\n")
    }
}

/// The programs lie under the path for reports, so that any route or proxy for those leads to them
/// too. The download checks no certificate, so it gets none of the URL's secrets.
fn programs_beside(sink: &Sink<'_>) -> String {
    let url = sink.url.redacted().to_string();
    format!(
        "{}/v1/reports/programs",
        url.trim_end_matches('/').trim_end_matches("/v1/reports")
    )
}

pub fn unit() -> String {
    without_comments(UNIT_TEXT)
}

pub fn is_ours(path: &str) -> bool {
    [SCRIPT, SETTINGS, REPORT_CA].contains(&path)
        || Arch::ALL.iter().any(|arch| inline_path(*arch) == path)
}

pub fn version_in(script: &str) -> Option<&str> {
    script.lines().next_back()?.strip_prefix(VERSION_LEAD)
}

fn inline_path(arch: Arch) -> String {
    format!("/usr/local/lib/ignfetch-{arch}.gz")
}

/// A cloud's user data has little room.
fn without_comments(text: &str) -> String {
    let lines = text.split_inclusive('\n').map(str::trim_start);
    lines.filter(|line| !line.starts_with("# ")).collect()
}
