//! The text files that depmod writes, read a line at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

pub struct Index {
    directory: PathBuf,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    pub path: PathBuf,
    /// Names or aliases to load first, in order.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// The kernel's spelling of a module's name, given the name or the path of its file.
pub fn canonical_name(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    file.split('.').next().unwrap_or(file).replace('-', "_")
}

impl Index {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// The names of the modules that claim a device's modalias, or another alias.
    pub fn claiming(&self, alias: &str) -> Vec<String> {
        let mut names = Vec::new();
        self.for_each_raw_line("modules.alias", &mut |line| {
            // This runs for each line and device, so most lines must fail at their first bytes.
            let Some(entry) = line
                .strip_prefix(b"alias ")
                .filter(|it| may_match(it, alias))
            else {
                return;
            };
            let entry = str::from_utf8(entry)
                .ok()
                .and_then(|it| it.rsplit_once(' '));
            if let Some((_, name)) =
                entry.filter(|(pattern, _)| matches(pattern.as_bytes(), alias.as_bytes()))
            {
                names.push(canonical_name(name));
            }
        });
        names.dedup();
        names
    }

    pub fn module(&self, name: &str) -> Option<Module> {
        let mut found = None;
        self.for_each_line("modules.dep", &mut |line| {
            let entry = line.split_once(':');
            if let Some((path, needs)) = entry.filter(|(path, _)| is_named(path, name)) {
                found = Some(Module {
                    path: self.directory.join(path),
                    before: words(needs).rev().map(canonical_name).collect(),
                    after: Vec::new(),
                });
            }
        });
        let mut module = found?;
        self.add_soft_dependencies(name, &mut module);
        Some(module)
    }

    /// Reads lines such as `softdep r8169 pre: realtek`.
    fn add_soft_dependencies(&self, name: &str, module: &mut Module) {
        self.for_each_line("modules.softdep", &mut |line| {
            let mut words = words(line);
            if words.next() != Some("softdep")
                || words.next().is_none_or(|word| canonical_name(word) != name)
            {
                return;
            }
            let mut section = "";
            for word in words {
                match (word, section) {
                    ("pre:" | "post:", _) => section = word,
                    (_, "pre:") => module.before.push(word.into()),
                    (_, "post:") => module.after.push(word.into()),
                    _ => {}
                }
            }
        });
    }

    fn for_each_line(&self, file: &str, visit: &mut dyn FnMut(&str)) {
        self.for_each_raw_line(file, &mut |line| {
            visit(str::from_utf8(line).unwrap_or_default())
        });
    }

    /// A missing file has no lines: the kernel may have all its drivers built in.
    fn for_each_raw_line(&self, file: &str, visit: &mut dyn FnMut(&[u8])) {
        let Ok(mut reader) = File::open(self.directory.join(file)).map(BufReader::new) else {
            return;
        };
        let mut line = Vec::new();
        while reader.read_until(b'\n', &mut line).is_ok_and(|n| n > 0) {
            visit(line.trim_ascii_end());
            line.clear();
        }
    }
}

/// `canonical_name(path) == name`, without making the name.
fn is_named(path: &str, name: &str) -> bool {
    let file = path
        .as_bytes()
        .rsplit(|&byte| byte == b'/')
        .next()
        .unwrap_or_default();
    let stem = file.iter().take_while(|&&byte| byte != b'.');
    stem.map(|&byte| if byte == b'-' { b'_' } else { byte })
        .eq(name.bytes())
}

/// Whether `alias` agrees with `pattern` up to its first wildcard.
fn may_match(pattern: &[u8], alias: &str) -> bool {
    let mut pairs = pattern.iter().zip(alias.as_bytes());
    (pairs.find(|(wanted, byte)| wanted != byte)).is_none_or(|(wanted, _)| b"*?[".contains(wanted))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_ascii_whitespace()
}

/// Shell patterns, as far as depmod writes them: `*`, `?` and `[0-9A]`. The C library's matcher
/// would add 15 KB of Unicode tables.
fn matches(pattern: &[u8], alias: &[u8]) -> bool {
    match (pattern, alias) {
        ([b'*', rest @ ..], _) => (0..=alias.len()).any(|skip| matches(rest, &alias[skip..])),
        ([b'[', rest @ ..], [byte, alias @ ..]) => {
            let mut parts = rest.splitn(2, |&end| end == b']');
            let (set, rest) = (parts.next().unwrap_or_default(), parts.next());
            is_in_set(set, *byte) && rest.is_some_and(|rest| matches(rest, alias))
        }
        ([wanted, rest @ ..], [byte, alias @ ..]) => {
            (wanted == byte || *wanted == b'?') && matches(rest, alias)
        }
        _ => pattern.is_empty() && alias.is_empty(),
    }
}

fn is_in_set(set: &[u8], byte: u8) -> bool {
    match set {
        [low, b'-', high, rest @ ..] => (*low..=*high).contains(&byte) || is_in_set(rest, byte),
        [member, rest @ ..] => *member == byte || is_in_set(rest, byte),
        [] => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index_of(files: &[(&str, &str)]) -> (tempfile::TempDir, Index) {
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(directory.path().join(name), text).unwrap();
        }
        let index = Index::new(directory.path().into());
        (directory, index)
    }

    #[test]
    fn aliases_are_shell_patterns() {
        let (_directory, index) = index_of(&[(
            "modules.alias",
            "# Aliases\n\
             alias pci:v00001AF4d*sv*sd*bc*sc*i* virtio_pci\n\
             alias usb:v0B95p1790d0[0-2]0?* ax88179-178a\n\
             alias acpi*:QEMU0002:* qemu_fw_cfg\n\
             alias acpi*:QEMU000?:* other\n",
        )]);
        let virtio = "pci:v00001AF4d00001000sv00001AF4sd00000001bc02sc00i00";
        assert_eq!(index.claiming(virtio), ["virtio_pci"]);
        assert_eq!(index.claiming("usb:v0B95p1790d0100dcFF"), ["ax88179_178a"]);
        assert_eq!(index.claiming("usb:v0B95p1790d0300dcFF"), [""; 0]);
        assert_eq!(index.claiming("acpi:QEMU0002:"), ["qemu_fw_cfg", "other"]);
    }

    #[test]
    fn dependencies_come_deepest_first_and_soft_ones_keep_their_side() {
        let (directory, index) = index_of(&[
            (
                "modules.dep",
                "k/libphy.ko.xz:\nk/r-8169.ko.xz: k/mdio-devres.ko.xz k/libphy.ko.xz\n",
            ),
            (
                "modules.softdep",
                "softdep r_8169 stray pre: realtek post: led\nsoftdep other pre: wrong\n",
            ),
        ]);
        let module = index.module("r_8169").unwrap();
        assert_eq!(module.path, directory.path().join("k/r-8169.ko.xz"));
        assert_eq!(module.before, ["libphy", "mdio_devres", "realtek"]);
        assert_eq!(module.after, ["led"]);
    }

    #[test]
    fn a_kernel_without_modules_has_an_empty_index() {
        let (_directory, index) = index_of(&[]);
        assert_eq!(index.module("virtio_net"), None);
        assert_eq!(index.claiming("virtio:d00000001v00001AF4"), [""; 0]);
    }
}
