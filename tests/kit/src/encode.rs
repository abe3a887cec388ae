//! The encodings that configs use.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256, Sha512};

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn data_url(bytes: impl AsRef<[u8]>) -> String {
    format!("data:;base64,{}", base64(bytes))
}

pub fn decode_data_url(url: &str) -> Vec<u8> {
    let (head, payload) = url
        .strip_prefix("data:")
        .and_then(|url| url.split_once(','))
        .expect("a data: URL");
    if head.ends_with(";base64") {
        STANDARD.decode(payload).expect("valid base64")
    } else {
        percent_encoding::percent_decode_str(payload).collect()
    }
}

/// Escapes all but letters and digits.
pub fn percent(bytes: impl AsRef<[u8]>) -> String {
    let escape = |&byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    bytes.as_ref().iter().map(escape).collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
    let bytes = bytes.as_ref();
    let deflated = miniz_oxide::deflate::compress_to_vec(bytes, 6);
    let (crc, length) = (crc32fast::hash(bytes), bytes.len() as u32);
    [
        &HEADER[..],
        &deflated,
        &crc.to_le_bytes(),
        &length.to_le_bytes(),
    ]
    .concat()
}

/// `sha256-HEX`, as in `verification.hash`.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256-{}", hex(&Sha256::digest(bytes)))
}

/// `sha512-HEX`, as in `verification.hash`.
pub fn sha512(bytes: impl AsRef<[u8]>) -> String {
    format!("sha512-{}", hex(&Sha512::digest(bytes)))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A static program for that architecture, without a single segment.
pub fn elf_header(arch: &str) -> [u8; 64] {
    let (order, machine) = match arch {
        "x86_64" => (1, [62, 0]),
        "aarch64" => (1, [183, 0]),
        _ => (2, [0, 22]),
    };
    let mut elf = [0; 64];
    elf[..6].copy_from_slice(&[0x7f, b'E', b'L', b'F', 2, order]);
    elf[18..20].copy_from_slice(&machine);
    elf
}
