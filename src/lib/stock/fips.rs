//! Whether a config turns FIPS mode on. The machine then reboots, and ignfetch gives up its TLS.

use crate::failure::{Code, Failure};
use crate::host::Files;
use crate::json::{ELEMENT, Event, Scanner, Token, Trail};
use crate::spool::Extent;

/// RHCOS and the machine config daemon act on this file. An MCS never compresses it.
const MACHINE_CONFIG: &str = "/etc/ignition-machine-config-encapsulated.json";
const KEYS: &[&str] = &[
    "kernelArguments",
    "shouldExist",
    "storage",
    "files",
    "path",
    "contents",
    "source",
    "spec",
    "fips",
];

/// `cache` is the path of Ignition's cache, in which a file's `path` precedes its `contents`.
pub fn turns_fips_on(files: &dyn Files, cache: &str) -> bool {
    let Ok(file) = files.open(cache) else {
        return false;
    };
    let (mut is_on, mut is_machine_config, mut source) = (false, false, None);
    let (mut scanner, mut trail, mut buffer) = (Scanner::default(), Trail::new(KEYS), [0; 8192]);
    let visit = &mut |event: Event<'_>| match (trail.follow(&event), event.token) {
        (["storage", "files", ELEMENT, "path"], Token::String(path)) => {
            is_machine_config = path.text().is_some_and(|path| path == MACHINE_CONFIG);
        }
        (["storage", "files", ELEMENT, "contents", "source"], Token::String(_))
            if is_machine_config =>
        {
            source = Some(event.span.unquoted());
        }
        (path, token) => is_on |= asks_for_fips(path, token),
    };
    while let Ok(length @ 1..) = files.read(file, &mut buffer)
        && scanner.feed(&buffer[..length], visit).is_ok()
    {}
    let (mut scanner, mut trail) = (Scanner::default(), Trail::new(KEYS));
    let machine_config = Extent::new(files, file, source.unwrap_or_default());
    let _ = machine_config.read_data_url(&mut |bytes| {
        let visit =
            &mut |event: Event<'_>| is_on |= asks_for_fips(trail.follow(&event), event.token);
        (scanner.feed(bytes, visit)).map_err(|_| Failure::new(Code::BodyJsonSyntax))
    });
    files.close(file);
    is_on
}

/// In an Ignition config or a MachineConfig.
fn asks_for_fips(path: &[&str], token: Token<'_>) -> bool {
    match (path, token) {
        (["spec", "fips"], Token::Bool(is_on)) => is_on,
        (
            ["kernelArguments", "shouldExist", ELEMENT] | ["spec", "kernelArguments", ELEMENT],
            Token::String(words),
        ) => (words.text()).is_some_and(|words| words.split(' ').any(|word| word == "fips=1")),
        _ => false,
    }
}
