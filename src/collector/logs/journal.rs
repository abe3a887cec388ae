//! The journal's own forms, `journalctl -o json` and `-o export`.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use serde::Deserialize;

use super::entry::{Entry, KERNEL, Sink, Wall};
use super::lines::{LONGEST_LINE, without_controls};

/// The fields that matter, of one entry.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields<'a> {
    #[serde(borrow, rename = "MESSAGE")]
    message: Field<'a>,
    #[serde(borrow, rename = "SYSLOG_IDENTIFIER")]
    identifier: Field<'a>,
    #[serde(borrow, rename = "_COMM")]
    command: Field<'a>,
    #[serde(borrow, rename = "_PID")]
    pid: Field<'a>,
    /// A line that came by way of the kernel's log has only this one.
    #[serde(borrow, rename = "SYSLOG_PID")]
    claimed_pid: Field<'a>,
    #[serde(borrow, rename = "_SYSTEMD_UNIT")]
    unit: Field<'a>,
    #[serde(borrow, rename = "_HOSTNAME")]
    host: Field<'a>,
    #[serde(borrow, rename = "_BOOT_ID")]
    boot: Field<'a>,
    #[serde(borrow, rename = "__REALTIME_TIMESTAMP")]
    wall: Field<'a>,
    #[serde(borrow, rename = "__MONOTONIC_TIMESTAMP")]
    uptime: Field<'a>,
}

/// journalctl gives bytes for text with control characters, `null` for a long value, and a list
/// for a field that is repeated.
#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Field<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
    Bytes(Vec<u8>),
    Several(Vec<Field<'a>>),
    Number(u64),
    #[default]
    Absent,
}

impl Field<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
            Self::Several(all) => all.first().map_or(b"", Self::bytes),
            Self::Number(_) | Self::Absent => b"",
        }
    }

    fn text(&self) -> &str {
        str::from_utf8(self.bytes()).unwrap_or("")
    }

    fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => self.text().parse().ok(),
        }
    }
}

impl Fields<'_> {
    /// Gives an entry for each line of the message.
    pub fn entries(&self, sink: &mut Sink<'_>) {
        let program = [self.identifier.text(), self.command.text()];
        let program = program.into_iter().find(|name| !name.is_empty());
        let pid = self.pid.number().or(self.claimed_pid.number());
        let is_manager = pid == Some(1) || program == Some(KERNEL);
        let entry = Entry {
            uptime: self.uptime.number().map(|micros| micros / 1000),
            wall: self.wall.number().map(|micros| Wall {
                millis: (micros / 1000) as i64,
                is_date: true,
            }),
            boot: self.boot.text(),
            host: self.host.text(),
            unit: if is_manager { "" } else { self.unit.text() },
            program: program.unwrap_or(""),
            pid: pid.and_then(|pid| pid.try_into().ok()).unwrap_or(0),
            ..Entry::default()
        };
        let (message, mut cleaned, mut start) = (self.message.bytes(), Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', message).chain([message.len()]) {
            let line = without_controls(&message[start..end], &mut cleaned);
            let line =
                str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::from);
            sink(&Entry {
                message: line.trim_ascii_end(),
                is_continuation: start > 0,
                ..entry
            });
            start = end + 1;
        }
    }
}

/// Picks the JSON entries out of a log's lines, so that a prompt or a cut line among them does no harm.
#[derive(Default)]
pub struct Json {
    /// The lines so far of an entry that is spread over several, as by `-o json-pretty`.
    object: Vec<u8>,
}

impl Json {
    /// Says whether the line was part of an entry.
    pub fn push(&mut self, line: &[u8], sink: &mut Sink<'_>) -> bool {
        if line.starts_with(b"{") {
            self.object.clear();
            if line == b"{" {
                self.object.push(b'{');
            } else if starts_with_field(&line[1..]) {
                parse(line, sink);
                return true;
            }
            return false;
        }
        // Any other JSON, such as Ignition's dump of its config, has keys in small letters.
        if (self.object == b"{" && !starts_with_field(line)) || self.object.len() > LONGEST_LINE {
            self.object.clear();
        }
        if self.object.is_empty() {
            return false;
        }
        self.object.extend_from_slice(line);
        if line.starts_with(b"}") {
            parse(&self.object, sink);
            self.object.clear();
        }
        true
    }
}

fn starts_with_field(text: &[u8]) -> bool {
    let is_of_name = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    matches!(text.trim_ascii_start(), [b'"', a, b, ..] if is_of_name(a) && is_of_name(b))
}

fn parse(json: &[u8], sink: &mut Sink<'_>) {
    if let Ok(fields) = serde_json::from_slice::<Fields<'_>>(json) {
        fields.entries(sink);
    }
}

/// Reads one entry of the export form. `None` at the end of the input.
pub fn read_exported(input: &mut dyn BufRead) -> io::Result<Option<Fields<'static>>> {
    let (mut fields, mut line, mut is_empty) = (Fields::default(), Vec::new(), true);
    loop {
        line.clear();
        input
            .take(LONGEST_LINE as u64)
            .read_until(b'\n', &mut line)?;
        if line.len() == LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let text = line.trim_ascii_end();
        if line.is_empty() || (text.is_empty() && !is_empty) {
            return Ok((!is_empty).then_some(fields));
        }
        is_empty &= text.is_empty();
        let equals = memchr::memchr(b'=', text);
        let name = &text[..equals.unwrap_or(text.len())];
        let is_name = |byte: &u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        let binary = match equals {
            None if !name.is_empty() && name.iter().all(is_name) => read_binary(input)?,
            _ => Vec::new(),
        };
        let field = match name {
            b"MESSAGE" => &mut fields.message,
            b"SYSLOG_IDENTIFIER" => &mut fields.identifier,
            b"_COMM" => &mut fields.command,
            b"_PID" => &mut fields.pid,
            b"SYSLOG_PID" => &mut fields.claimed_pid,
            b"_SYSTEMD_UNIT" => &mut fields.unit,
            b"_HOSTNAME" => &mut fields.host,
            b"_BOOT_ID" => &mut fields.boot,
            b"__REALTIME_TIMESTAMP" => &mut fields.wall,
            b"__MONOTONIC_TIMESTAMP" => &mut fields.uptime,
            _ => continue,
        };
        *field = Field::Bytes(equals.map_or(binary, |at| text[at + 1..].into()));
    }
}

/// A value with control characters follows its name as a length, the bytes and a line feed.
fn read_binary(input: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    let (mut length, mut value) = (Vec::new(), Vec::new());
    input.take(8).read_to_end(&mut length)?;
    // A log may end anywhere.
    let length = length.try_into().map_or(0, u64::from_le_bytes);
    let kept = length.min(LONGEST_LINE as u64);
    input.take(kept).read_to_end(&mut value)?;
    io::copy(&mut input.take(length - kept), &mut io::sink())?;
    match input.bytes().next().transpose()? {
        Some(b'\n') => Ok(value),
        None if length == kept => Ok(value),
        _ => Err(io::Error::other(
            "a binary field is damaged, as by an editor; save the journal with journalctl -o json",
        )),
    }
}
