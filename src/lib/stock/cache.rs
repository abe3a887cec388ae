//! Ignition's cache is the merged config, so it holds the files of the MCS's reply.

use crate::codec::gzip;
use crate::config::Spec;
use crate::failure::{Evidence, Failure, Value};
use crate::host::Files;
use crate::json::{Scanner, Span};
use crate::mcs::Reply;
use crate::spool::Extent;

/// Adds the facts that a fetch of our own would have given, as far as they can be read. `asked` is
/// the spec in Ignition's `Accept`: the cache is always in the newest that Ignition knows.
pub fn cached_facts(
    files: &dyn Files,
    path: &str,
    asked: Spec,
    window: &mut gzip::Window,
    evidence: &mut Evidence,
    warn: &dyn Fn(&Failure),
) {
    let Ok(file) = files.open(path) else { return };
    let (mut scanner, mut reply, mut buffer) = (Scanner::default(), Reply::default(), [0; 8192]);
    while let Ok(length @ 1..) = files.read(file, &mut buffer)
        && (scanner.feed(&buffer[..length], &mut |event| reply.visit(&event))).is_ok()
    {}
    let cache = Extent::new(files, file, Span::default());
    reply.describe(cache, asked, window, evidence, warn);
    files.close(file);
    // An MCS answers in the spec asked for, or in its own if that is older.
    if let Some(Value::Text(own)) = evidence.get("inner_spec") {
        let served = Spec::parse(own).filter(|own| asked.accepts(*own));
        evidence.text("spec", &served.unwrap_or(asked));
    }
}
