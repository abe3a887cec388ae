//! Reads a row of archives by the kernel's rules.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::bufread::GzDecoder;

const HEADER: usize = 110;

/// The regular files in `initrd` from `start` on. Only NULs, aligned archives and gzip-compressed
/// ones may be there.
pub fn files_from(initrd: &[u8], start: usize) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut at = start;
    let mut ended = true;
    while let Some(padding) = initrd[at..].iter().position(|&byte| byte != 0) {
        at += padding;
        if initrd[at..].starts_with(b"\x1f\x8b") {
            let (mut decoder, mut archive) = (GzDecoder::new(&initrd[at..]), Vec::new());
            decoder.read_to_end(&mut archive).unwrap();
            files.extend(files_from(&archive, 0));
            at = initrd.len() - decoder.into_inner().len();
            continue;
        }
        assert_eq!((at % 4, &initrd[at..at + 6]), (0, &b"070701"[..]));
        let field = |index: usize| {
            let digits = str::from_utf8(&initrd[at + 6 + 8 * index..][..8]).unwrap();
            usize::from_str_radix(digits, 16).unwrap()
        };
        let (mode, size, name_size) = (field(1), field(6), field(11));
        let name = str::from_utf8(&initrd[at + HEADER..][..name_size - 1]).unwrap();
        let data = (at + HEADER + name_size).next_multiple_of(4);
        if mode & 0o170000 == 0o100000 {
            files.insert(name.to_owned(), initrd[data..data + size].to_vec());
        }
        ended = name == "TRAILER!!!";
        at = data + size;
    }
    assert!(ended, "the last archive has no trailer");
    files
}
