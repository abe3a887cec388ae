//! Undoes what editors, shells and disks do to a file. Hashes have been checked by now.

use super::intake::Body;
use crate::codec::{gzip, utf16};
use crate::failure::Failure;
use crate::json::Span;
use crate::spool::{Spool, SpoolFile};

const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();
pub(super) const TRAILING_NULS: &str = "trailing NULs";

pub(super) type Repairs = heapless::Vec<&'static str, 4>;

/// Names the repairs that were made. Neither valid JSON nor valid PEM looks as if it needed one.
pub(super) fn repair<'a>(
    body: &mut Body<'a>,
    spool: &'a Spool<'a>,
    window: &mut gzip::Window,
) -> Result<Repairs, Failure> {
    let (file, mut repairs, mut start) = (&mut body.file, Repairs::new(), [0; 4]);
    if file
        .since(0)
        .read_start(&mut start)?
        .starts_with(gzip::MAGIC)
    {
        let (mut decoder, mut plain) = (gzip::Decoder::new(window), replacement(file, spool)?);
        decoder.allow_padding();
        file.since(0)
            .read(&mut |bytes| decoder.feed(bytes, &mut |bytes| plain.append(bytes)))?;
        decoder.finish()?;
        *file = plain;
        repairs.extend(["undeclared gzip"]);
    }
    let start = file.since(0).read_start(&mut start)?;
    if let Some(mut decoder) = utf16::Decoder::detect(start) {
        let mut text = replacement(file, spool)?;
        file.since(0)
            .read(&mut |bytes| decoder.feed(bytes, &mut |bytes| text.append(bytes)))?;
        *file = text;
        repairs.extend(["UTF-16"]);
    } else if start.starts_with(UTF8_MARK) {
        let mut text = replacement(file, spool)?;
        file.since(UTF8_MARK.len() as u32)
            .read(&mut |bytes| text.append(bytes))?;
        *file = text;
        repairs.extend(["byte-order mark"]);
    }
    if trim_nuls(file)? {
        repairs.extend([TRAILING_NULS]);
    }
    if !repairs.is_empty() {
        body.scan_again()?;
    }
    Ok(repairs)
}

fn replacement<'a>(
    old: &mut SpoolFile<'a>,
    spool: &'a Spool<'a>,
) -> Result<SpoolFile<'a>, Failure> {
    old.stop_counting();
    spool.create()
}

/// Says whether the file ended in NULs.
fn trim_nuls(file: &mut SpoolFile<'_>) -> Result<bool, Failure> {
    let (before, mut buffer) = (file.length(), [0; 4096]);
    loop {
        let end = file.length();
        let tail = file
            .extent(Span {
                start: end.saturating_sub(buffer.len() as u32),
                end,
            })
            .read_start(&mut buffer)?;
        match tail.iter().rev().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(end < before),
            nuls => file.truncate(end - nuls as u32),
        }
    }
}
