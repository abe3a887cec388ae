//! Picks facts out of an MCS's reply. Nothing here can fail a fetch: what cannot be read is left out.
//!
//! While the reply streams by, only the places of a few files are noted. They are decoded from
//! the spool once it is verified.

use sha2::{Digest, Sha256};

use crate::codec::{Emit, Hex, gzip, pem};
use crate::config::{LONGEST_LIST, Spec};
use crate::failure::{Code, Evidence, Failure};
use crate::json::{ELEMENT, Event, Scanner, Span, Token, Trail};
use crate::spool::Extent;
use crate::tls::{Certificate, Utc};

const KEYS: &[&str] = &[
    "storage",
    "files",
    "path",
    "contents",
    "source",
    "compression",
    "systemd",
    "units",
    "name",
    "enabled",
    "enable",
];
/// Bounds the work that a compressed file can cause.
const LONGEST_FILE: usize = 16 << 20;

#[derive(Clone, Copy, Default)]
struct File {
    source: Span,
    is_gzip: bool,
}

/// The file or unit that is streaming by. Its keys may come in any order.
#[derive(Default)]
struct Item {
    name: heapless::String<96>,
    file: File,
    is_enabled: Option<bool>,
}

pub struct Reply {
    trail: Trail,
    item: Item,
    found: Found,
}

#[derive(Default)]
struct Found {
    annotations: Option<File>,
    encapsulated: Option<File>,
    proxy_env: Option<File>,
    /// The installer's, in a bootstrap machine's config.
    certificates: heapless::Vec<File, 64>,
    has_pullspec: bool,
    starts_pivot: bool,
    starts_firstboot: bool,
}

impl Default for Reply {
    fn default() -> Self {
        Self {
            trail: Trail::new(KEYS),
            item: Item::default(),
            found: Found::default(),
        }
    }
}

impl Reply {
    pub fn visit(&mut self, event: &Event<'_>) {
        let (["storage", "files", ELEMENT, field @ ..] | ["systemd", "units", ELEMENT, field @ ..]) =
            self.trail.follow(event)
        else {
            return;
        };
        match (field, event.token) {
            ([], Token::Close) => self.found.add(&core::mem::take(&mut self.item)),
            (["path" | "name"], Token::String(name)) => {
                self.item.name = name
                    .text()
                    .and_then(|name| name.as_str().try_into().ok())
                    .unwrap_or_default();
            }
            (["contents", "source"], Token::String(_)) => {
                self.item.file.source = event.span.unquoted()
            }
            (["contents", "compression"], Token::String(name)) => {
                self.item.file.is_gzip = name.text().is_some_and(|name| name == "gzip")
            }
            (["enabled" | "enable"], Token::Bool(is_enabled)) => {
                self.item.is_enabled = Some(is_enabled)
            }
            _ => {}
        }
    }

    /// The warning for a bootstrap machine's config whose certificates are out of date at `now`.
    pub(crate) fn expired(
        &self,
        document: Extent<'_>,
        window: &mut gzip::Window,
        now: i64,
    ) -> Option<Failure> {
        let (mut files, now) = (Decoder { document, window }, Utc(now.try_into().ok()?));
        let ends = (self.found.certificates.iter()).filter_map(|file| files.first_expiry(*file));
        let first = ends.min().filter(|first| *first < now)?;
        Some(
            Failure::new(Code::ConfigCertsExpired)
                .text("not_after", first)
                .text("clock", now),
        )
    }

    /// Adds the facts to `evidence`, and passes on what deserves a warning.
    pub fn describe(
        &self,
        document: Extent<'_>,
        spec: Spec,
        window: &mut gzip::Window,
        evidence: &mut Evidence,
        warn: &dyn Fn(&Failure),
    ) {
        let (found, mut files) = (&self.found, Decoder { document, window });
        let rendered = files
            .string(
                found.annotations,
                &["machineconfiguration.openshift.io/currentConfig"],
            )
            .or_else(|| files.string(found.encapsulated, &["metadata", "name"]));
        if let Some(rendered) = rendered.filter(|name| is_rendered_name(name)) {
            evidence.text("rendered", &rendered);
        }
        let inner_spec = files.string(
            found.encapsulated,
            &["spec", "config", "ignition", "version"],
        );
        if let Some(inner_spec) = inner_spec.and_then(|version| Spec::parse(&version)) {
            evidence.text("inner_spec", &inner_spec);
            if inner_spec.major() > spec.major() {
                warn(
                    &Failure::new(Code::SpecInnerSkew)
                        .text("spec", spec)
                        .text("inner_spec", inner_spec),
                );
            }
        }
        if let Some(digest) = files.no_proxy_digest(found.proxy_env) {
            evidence.text("no_proxy_digest", &Hex(&digest[..8]));
        }
        if found.encapsulated.is_some() || found.has_pullspec {
            evidence.list("firstboot", found.mechanisms());
        }
        if found.mechanisms().count() > 1 {
            warn(&Failure::new(Code::FirstbootConflict).list("firstboot", found.mechanisms()));
        }
    }
}

impl Found {
    fn add(&mut self, item: &Item) {
        match item.name.as_str() {
            "/etc/machine-config-daemon/node-annotations.json" => {
                self.annotations = Some(item.file)
            }
            "/etc/ignition-machine-config-encapsulated.json" => self.encapsulated = Some(item.file),
            "/etc/mco/proxy.env" => self.proxy_env = Some(item.file),
            "/etc/pivot/image-pullspec" => self.has_pullspec = true,
            "machine-config-daemon-host.service" | "pivot.service" => {
                self.starts_pivot |= item.is_enabled == Some(true)
            }
            "machine-config-daemon-firstboot.service"
            | "machine-config-daemon-firstboot-v42.service" => {
                self.starts_firstboot |= item.is_enabled != Some(false);
            }
            path if path.starts_with("/opt/openshift/tls/") && path.ends_with(".crt") => {
                let _ = self.certificates.push(item.file);
            }
            _ => {}
        }
    }

    /// A mechanism counts when the config holds both its file and its unit.
    fn mechanisms(&self) -> impl Iterator<Item = &'static str> {
        let encapsulated =
            (self.encapsulated.is_some() && self.starts_firstboot).then_some("encapsulated");
        encapsulated
            .into_iter()
            .chain((self.has_pullspec && self.starts_pivot).then_some("pivot"))
    }
}

/// Anything else in its place is config content, which no report may hold.
fn is_rendered_name(name: &str) -> bool {
    name.starts_with("rendered-")
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

struct Decoder<'a> {
    document: Extent<'a>,
    window: &'a mut gzip::Window,
}

impl Decoder<'_> {
    fn read(&mut self, file: Option<File>, emit: Emit<'_>) -> Option<()> {
        let (file, mut room) = (file?, LONGEST_FILE);
        let bounded = &mut |bytes: &[u8]| {
            room = room
                .checked_sub(bytes.len())
                .ok_or_else(|| Failure::new(Code::BodyTooLarge))?;
            emit(bytes)
        };
        let source = self.document.at(file.source);
        if !file.is_gzip {
            return source.read_data_url(bounded).ok();
        }
        let mut gzip = gzip::Decoder::new(self.window);
        source
            .read_data_url(&mut |bytes| gzip.feed(bytes, bounded))
            .and_then(|()| gzip.finish())
            .ok()
    }

    /// Of the certificates in a PEM file.
    #[inline(never)]
    fn first_expiry(&mut self, file: File) -> Option<Utc> {
        let (mut pem, mut first) = (pem::Decoder::skipping_bad_blocks(), None);
        let keep_earliest = &mut |der: &[u8]| {
            let end = Certificate::parse(der).map(|certificate| certificate.not_after);
            first = first.into_iter().chain(end).min();
            Ok(())
        };
        self.read(Some(file), &mut |text| pem.feed(text, keep_earliest))?;
        pem.finish(keep_earliest).ok()?;
        first
    }

    /// The string at `path` in a JSON file.
    fn string(
        &mut self,
        file: Option<File>,
        path: &'static [&'static str],
    ) -> Option<heapless::String<192>> {
        let (mut scanner, mut trail, mut found) = (Scanner::default(), Trail::new(path), None);
        self.read(file, &mut |bytes| {
            let scanned = scanner.feed(bytes, &mut |event| {
                if let (true, Token::String(text)) = (trail.follow(&event) == path, event.token) {
                    found = text.text();
                }
            });
            scanned.map_err(|_| Failure::new(Code::BodyJsonSyntax))
        })?;
        found
    }

    /// The SHA-256 of the sorted, distinct entries, each on a line of its own.
    fn no_proxy_digest(&mut self, file: Option<File>) -> Option<[u8; 32]> {
        const PREFIX: &[u8] = b"NO_PROXY=";
        let (mut line, mut is_whole) = (
            heapless::Vec::<u8, { LONGEST_LIST + PREFIX.len() }>::new(),
            false,
        );
        self.read(file, &mut |bytes| {
            for &byte in bytes {
                match (line.starts_with(PREFIX), byte) {
                    _ if is_whole => break,
                    (true, b'\n') => is_whole = true,
                    (false, b'\n') => line.clear(),
                    (false, _) if line.len() >= PREFIX.len() => {}
                    _ => line
                        .push(byte)
                        .map_err(|_| Failure::new(Code::BodyTooLarge))?,
                }
            }
            Ok(())
        })?;
        let list = str::from_utf8(line.strip_prefix(PREFIX)?)
            .ok()?
            .trim()
            .trim_matches(['"', '\'']);
        let (mut hasher, mut previous) = (Sha256::new(), "");
        // Taking the next smallest each time sorts the list without a second copy of it.
        while let Some(entry) = list
            .split(',')
            .map(str::trim)
            .filter(|&entry| entry > previous)
            .min()
        {
            hasher.update(entry);
            hasher.update("\n");
            previous = entry;
        }
        Some(hasher.finalize().into())
    }
}
