//! The text of JSON strings that the scanner has already checked.

use crate::codec::Emit;
use crate::codec::utf16::Surrogates;
use crate::failure::Failure;

/// Fits the longest key of interest with every letter escaped.
pub(super) const SHORT: usize = 192;

/// A string or number as written, without quotes; or nothing, if it is longer than [`SHORT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Short<'a>(pub(super) Option<&'a [u8]>);

impl Short<'_> {
    /// `None` for a long string, or one that is not UTF-8.
    pub fn text(self) -> Option<heapless::String<SHORT>> {
        let mut bytes = heapless::Vec::new();
        // No escape is shorter than what it stands for, so the text always fits.
        let emit = &mut |piece: &[u8]| {
            let _ = bytes.extend_from_slice(piece);
            Ok(())
        };
        let mut unescape = Unescape::default();
        unescape
            .feed(self.0?, emit)
            .and_then(|()| unescape.finish(emit))
            .ok()?;
        heapless::String::from_utf8(bytes).ok()
    }

    /// Finds the name that Go would match this key to: letter case is folded, and two letters
    /// outside ASCII fold into it.
    pub fn find_key<T>(self, candidates: &[T], name_of: fn(&T) -> &str) -> Option<&T> {
        let find = |key: &[u8]| {
            candidates
                .iter()
                .find(|candidate| name_of(candidate).as_bytes().eq_ignore_ascii_case(key))
        };
        let raw = self.0?;
        if raw.iter().all(|&byte| byte.is_ascii() && byte != b'\\') {
            return find(raw);
        }
        let fold = |letter| match letter {
            '\u{17f}' => b's',
            '\u{212a}' => b'k',
            _ => u8::try_from(letter).unwrap_or(0),
        };
        find(
            &self
                .text()?
                .chars()
                .map(fold)
                .collect::<heapless::Vec<u8, SHORT>>(),
        )
    }
}

/// Undoes escapes in a string that arrives in pieces.
#[derive(Default)]
pub struct Unescape {
    escape: Option<Escape>,
    surrogates: Surrogates,
}

#[derive(Clone, Copy)]
enum Escape {
    Begun,
    Unicode { digits: u8, unit: u16 },
}

impl Unescape {
    pub fn feed(&mut self, mut bytes: &[u8], emit: Emit<'_>) -> Result<(), Failure> {
        while let Some(&byte) = bytes.first() {
            let mut taken = 1;
            match (self.escape.take(), byte) {
                (None, b'\\') => self.escape = Some(Escape::Begun),
                (None, _) => {
                    taken = bytes
                        .iter()
                        .position(|&byte| byte == b'\\')
                        .unwrap_or(bytes.len());
                    self.finish(emit)?;
                    emit(&bytes[..taken])?;
                }
                (Some(Escape::Begun), b'u') => {
                    self.escape = Some(Escape::Unicode { digits: 0, unit: 0 })
                }
                (Some(Escape::Begun), _) => self.unit(escaped(byte).into(), emit)?,
                (Some(Escape::Unicode { digits, unit }), _) => {
                    let unit = unit << 4 | char::from(byte).to_digit(16).unwrap_or(0) as u16;
                    match digits {
                        3 => self.unit(unit, emit)?,
                        _ => {
                            self.escape = Some(Escape::Unicode {
                                digits: digits + 1,
                                unit,
                            })
                        }
                    }
                }
            }
            bytes = &bytes[taken..];
        }
        Ok(())
    }

    pub fn finish(&mut self, emit: Emit<'_>) -> Result<(), Failure> {
        self.surrogates
            .flush()
            .map_or(Ok(()), |character| emit_character(character, emit))
    }

    fn unit(&mut self, unit: u16, emit: Emit<'_>) -> Result<(), Failure> {
        self.surrogates
            .push(unit)
            .try_for_each(|character| emit_character(character, emit))
    }
}

fn escaped(letter: u8) -> u8 {
    match letter {
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        itself => itself,
    }
}

fn emit_character(character: char, emit: Emit<'_>) -> Result<(), Failure> {
    emit(character.encode_utf8(&mut [0; 4]).as_bytes())
}

/// Appends bytes to a string, turning each one that is not valid UTF-8 into U+FFFD, as Go does.
pub struct Utf8Repair<'a> {
    text: &'a mut heapless::string::StringView,
    unfinished: heapless::Vec<u8, 4>,
}

impl<'a> Utf8Repair<'a> {
    pub fn appending_to(text: &'a mut heapless::string::StringView) -> Self {
        Self {
            text,
            unfinished: heapless::Vec::new(),
        }
    }

    pub fn push(&mut self, byte: u8) -> Result<(), heapless::CapacityError> {
        let _ = self.unfinished.push(byte);
        match str::from_utf8(&self.unfinished) {
            Ok(character) => self.text.push_str(character)?,
            Err(error) if error.error_len().is_none() => return Ok(()),
            Err(_) if self.unfinished.len() == 1 => return self.finish(),
            Err(_) => {
                self.unfinished.pop();
                self.finish()?;
                return self.push(byte);
            }
        }
        self.unfinished.clear();
        Ok(())
    }

    pub fn finish(&mut self) -> Result<(), heapless::CapacityError> {
        self.unfinished
            .drain(..)
            .try_for_each(|_| self.text.push(char::REPLACEMENT_CHARACTER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_undone_as_in_go() {
        let text = Short(Some(br"a\/\n\u00e9\ud83e\udd80\ud800x\udc00\ud800\n\ud800"))
            .text()
            .unwrap();
        assert_eq!(text, "a/\né🦀\u{fffd}x\u{fffd}\u{fffd}\n\u{fffd}");
    }

    #[test]
    fn keys_fold_as_in_go() {
        let matches = |key: &str| {
            Short(Some(key.as_bytes()))
                .find_key(&["version"], |name| name)
                .is_some()
        };
        assert!(
            ["VERSION", r"ver\u0053ion", "ver\u{17f}ion"]
                .into_iter()
                .all(matches)
        );
        assert!(!["vers\u{130}on", "version ", ""].into_iter().any(matches));
    }

    #[test]
    fn each_bad_byte_becomes_one_replacement() {
        let mut text = heapless::String::<32>::new();
        let mut repair = Utf8Repair::appending_to(&mut text);
        b"\xe2\x82a\xc3\xa9\xff\xe2"
            .iter()
            .try_for_each(|&byte| repair.push(byte))
            .unwrap();
        repair.finish().unwrap();
        assert_eq!(text, "\u{fffd}\u{fffd}aé\u{fffd}\u{fffd}");
    }
}
