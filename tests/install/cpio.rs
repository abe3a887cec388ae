//! Reads a row of archives by the kernel's rules.

use std::collections::BTreeMap;

const HEADER: usize = 110;

/// The regular files in `initrd` from `start` on. Only NULs and aligned archives may be there.
pub fn files_from(initrd: &[u8], start: usize) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    let mut at = start;
    let mut ended = true;
    while let Some(padding) = initrd[at..].iter().position(|&byte| byte != 0) {
        at += padding;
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
