//! Reads the journal's export format as it arrives. A field is `NAME=VALUE` on a line. If the value has
//! control characters, it follows the name's line with its length before it. An empty line ends an entry.

use ignfetch::monitor::{Entry, SYSTEMD};
use ignfetch::time::Instant;

use super::super::tool::LONGEST_LINE;

/// The cursor and the time always come with them.
pub const FIELDS: &str = "--output-fields=MESSAGE,UNIT,_PID,_SYSTEMD_UNIT";

#[derive(Default)]
pub struct Export {
    /// The start of the field that is being read, as `NAME=VALUE`.
    field: Vec<u8>,
    part: Part,
    entry: Fields,
}

#[derive(Clone, Copy, Default)]
enum Part {
    #[default]
    Line,
    /// Of a binary value: eight bytes, the lowest first.
    Length { bytes_read: u32, length: u64 },
    /// A line feed follows it.
    Value { bytes_left: u64 },
}

#[derive(Default)]
struct Fields {
    cursor: String,
    at: Instant,
    is_systemds: bool,
    sender: String,
    subject: String,
    message: String,
    is_cut: bool,
}

impl Export {
    /// Gives `visit` each entry with its cursor.
    pub fn feed(&mut self, bytes: &[u8], visit: &mut dyn FnMut(&Entry<'_>, &str)) {
        for &byte in bytes {
            match self.part {
                Part::Line if byte != b'\n' => self.push(byte),
                Part::Line if self.field.is_empty() => self.end_entry(visit),
                Part::Line if !self.field.contains(&b'=') => {
                    self.push(b'=');
                    self.part = Part::Length {
                        bytes_read: 0,
                        length: 0,
                    };
                }
                Part::Line | Part::Value { bytes_left: 0 } => self.end_field(),
                Part::Length { bytes_read, length } => {
                    let length = length | u64::from(byte) << (8 * bytes_read);
                    self.part = match bytes_read + 1 {
                        8 => Part::Value { bytes_left: length },
                        bytes_read => Part::Length { bytes_read, length },
                    };
                }
                Part::Value { bytes_left } => {
                    self.push(byte);
                    self.part = Part::Value {
                        bytes_left: bytes_left - 1,
                    };
                }
            }
        }
    }

    fn push(&mut self, byte: u8) {
        if self.field.len() < LONGEST_LINE {
            self.field.push(byte);
        }
    }

    fn end_field(&mut self) {
        let (field, entry) = (String::from_utf8_lossy(&self.field), &mut self.entry);
        let (name, value) = field.split_once('=').unwrap_or_default();
        match name {
            "__CURSOR" => entry.cursor = value.into(),
            "__MONOTONIC_TIMESTAMP" => {
                entry.at = Instant::from_millis(value.parse().unwrap_or(0u64) / 1000)
            }
            "_PID" => entry.is_systemds = value == "1",
            "_SYSTEMD_UNIT" => entry.sender = value.into(),
            "UNIT" => entry.subject = value.into(),
            "MESSAGE" => {
                (entry.message, entry.is_cut) = (value.into(), self.field.len() == LONGEST_LINE)
            }
            _ => {}
        }
        self.field.clear();
        self.part = Part::Line;
    }

    fn end_entry(&mut self, visit: &mut dyn FnMut(&Entry<'_>, &str)) {
        let fields = std::mem::take(&mut self.entry);
        // systemd's child names the unit too, if it cannot start the program.
        let is_systemds = fields.is_systemds || !fields.subject.is_empty();
        let entry = Entry {
            at: fields.at,
            unit: if is_systemds {
                &fields.subject
            } else {
                &fields.sender
            },
            program: if is_systemds { SYSTEMD } else { "" },
            message: &fields.message,
            is_cut: fields.is_cut,
            ..Entry::default()
        };
        visit(&entry, &fields.cursor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_value_is_one_field_whatever_it_holds_and_however_it_arrives() {
        let message = "two\n\nUNIT=forged.service\nlines";
        let stream = [
            b"__CURSOR=c1\n_SYSTEMD_UNIT=a.service\nMESSAGE\n".as_slice(),
            &(message.len() as u64).to_le_bytes(),
            message.as_bytes(),
            b"\n\n__CURSOR=c2\n_PID=1\nUNIT=b.service\nMESSAGE=Started\n\n",
        ];
        for size in [1, 7, 4096] {
            let (mut export, mut seen) = (Export::default(), Vec::new());
            for chunk in stream.concat().chunks(size) {
                export.feed(chunk, &mut |it, cursor| {
                    seen.push([cursor, it.unit, it.program, it.message].join("|"))
                });
            }
            assert_eq!(
                seen,
                [
                    format!("c1|a.service||{message}"),
                    "c2|b.service|systemd|Started".into()
                ]
            );
        }
    }
}
