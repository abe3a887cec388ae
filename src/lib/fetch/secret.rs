//! Takes a pointer out of the forms in which a cluster hands it to an operator.

use super::intake::Body;
use crate::codec::base64;
use crate::config::sniff;
use crate::failure::{Clue, Code, Failure};
use crate::json::{Scanner, Token, Trail};
use crate::spool::{Extent, Spool, SpoolFile};

/// The machine API calls it `userData`, and Cluster API and HyperShift `value`.
const KEYS: &[&str] = &["data", "stringData", "userData", "value"];

/// Replaces a Secret's JSON with its user data, or base64 with what it stands for. Says whether it
/// was either.
pub(super) fn unwrap<'a>(body: &mut Body<'a>, spool: &'a Spool<'a>) -> Result<bool, Failure> {
    let Some((inside, is_encoded)) = find(&body.file)? else {
        return Ok(false);
    };
    body.file.stop_counting();
    let mut plain = spool.create()?;
    let store = &mut |bytes: &[u8]| plain.append(bytes);
    if is_encoded {
        let mut decoder = base64::Decoder::new(damaged);
        inside.read_string(&mut |text| {
            (text.split(u8::is_ascii_whitespace)).try_for_each(|word| decoder.feed(word, store))
        })?;
        decoder.finish(store)?;
    } else {
        inside.read_string(store)?;
    }
    if plain.length() == 0 {
        return Err(Failure::new(Code::BodyEmpty));
    }
    body.file = plain;
    body.scan_again()?;
    Ok(true)
}

fn damaged() -> Failure {
    Failure::new(Code::BodyBase64).noting(Clue::DamagedBase64)
}

/// The place of the pointer, and whether it is in base64 there.
fn find<'a>(file: &SpoolFile<'a>) -> Result<Option<(Extent<'a>, bool)>, Failure> {
    let (mut scanner, mut trail) = (Scanner::default(), Trail::new(KEYS));
    let (whole, mut found) = (file.since(0), None);
    // With its quotes, as `jq` prints a field.
    let mut bare = whole;
    let _not_json = whole.read(&mut |bytes| {
        let scanned = scanner.feed(
            bytes,
            &mut |event| match (trail.follow(&event), event.token) {
                (&[kind @ ("data" | "stringData"), "userData" | "value"], Token::String(_)) => {
                    found = Some((whole.at(event.span.unquoted()), kind == "data"));
                }
                ([], Token::String(_)) => bare = whole.at(event.span.unquoted()),
                _ => {}
            },
        );
        scanned.map_err(|_| damaged())
    });
    let kind = sniff::recognise(bare.read_start(&mut [0; sniff::START])?);
    let is_base64 = matches!(kind, Some((Code::BodyBase64, _)));
    Ok(found.or(is_base64.then_some((bare, true))))
}
