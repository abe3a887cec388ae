//! A report as one line whose checksum shows whether a serial cable or a crash has damaged it.

use core::fmt::{self, Display};

use crate::failure::MARK;

pub(super) fn framed(json: &str) -> impl Display {
    fmt::from_fn(move |f| writeln!(f, "{MARK}{:08x} {json}", crc32fast::hash(json.as_bytes())))
}

/// The JSON of an undamaged line.
pub(super) fn unframed(line: &str) -> Option<&str> {
    let (crc, json) = line.strip_prefix(MARK)?.split_once(' ')?;
    (u32::from_str_radix(crc, 16) == Ok(crc32fast::hash(json.as_bytes()))).then_some(json)
}
