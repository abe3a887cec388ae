//! The system's trusted roots, looked for where Go, and so Ignition, looks.

use std::fs;
use std::path::Path;

use super::{entries, variable};

const BUNDLES: [&str; 6] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/tls/cacert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const DIRECTORIES: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// Visits the first bundle and then each file of the directories, until `visit` is `true`.
pub fn find(visit: &mut dyn FnMut(&str) -> bool) {
    let named = variable("SSL_CERT_FILE");
    let usual = BUNDLES.into_iter().find(|path| Path::new(path).is_file());
    let bundle = named.as_deref().or(usual);
    if bundle.is_some_and(&mut *visit) {
        return;
    }
    let directories = variable("SSL_CERT_DIR");
    let directories = directories.as_deref().unwrap_or(DIRECTORIES).split(':');
    for path in directories.flat_map(entries) {
        let is_new = path.to_str() != bundle && !is_alias(&path);
        if is_new && path.is_file() && path.to_str().is_some_and(&mut *visit) {
            return;
        }
    }
}

/// A link to a file beside it, as `openssl rehash` makes them.
fn is_alias(path: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target.components().count() == 1)
}
