//! Cuts a terminal's byte stream into lines of text, without escape sequences and control bytes.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// A longer line comes in parts.
pub const LONGEST_LINE: usize = 64 * 1024;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// The start of an overlong line.
    First,
    Later,
}

#[derive(Default)]
pub struct Lines {
    /// The start of a line whose end has not come yet.
    unfinished: Vec<u8>,
    is_overlong: bool,
    cleaned: Vec<u8>,
}

impl Lines {
    /// Takes the next bytes, cut anywhere, and gives each line that they end and that is not empty.
    pub fn push(&mut self, mut bytes: &[u8], on_line: &mut impl FnMut(&[u8], Part)) {
        loop {
            let room = LONGEST_LINE - self.unfinished.len();
            let fitting = &bytes[..room.min(bytes.len())];
            let (length, goes_on) = match memchr::memchr2(b'\n', b'\r', fitting) {
                Some(end) => (end, false),
                None if fitting.len() == room => (room, true),
                None => return self.unfinished.extend_from_slice(bytes),
            };
            let part = match (std::mem::replace(&mut self.is_overlong, goes_on), goes_on) {
                (true, _) => Part::Later,
                (false, true) => Part::First,
                (false, false) => Part::Whole,
            };
            let mut line = &bytes[..length];
            if !self.unfinished.is_empty() {
                self.unfinished.extend_from_slice(line);
                line = &self.unfinished;
            }
            let line = without_controls(line, &mut self.cleaned);
            if !line.is_empty() {
                on_line(line, part);
            }
            self.unfinished.clear();
            bytes = &bytes[length + usize::from(!goes_on)..];
        }
    }
}

/// Where in an ECMA-48 sequence a line is.
#[derive(Clone, Copy)]
enum Mode {
    Text,
    Escape,
    ControlSequence,
    /// A window title or the like.
    ControlString,
}

/// `line` itself if it has none. A sequence ends with its line, so a broken one swallows no more.
pub fn without_controls<'a>(line: &'a [u8], cleaned: &'a mut Vec<u8>) -> &'a [u8] {
    let is_control = |byte: u8| (byte < b' ' && byte != b'\t') || byte == 0x7f;
    // Unlike `any`, this has no early exit, and so is compiled to vector instructions.
    if !(line.iter()).fold(false, |found, &byte| found | is_control(byte)) {
        return line;
    }
    cleaned.clear();
    let mut mode = Mode::Text;
    for &byte in line {
        mode = match (mode, byte) {
            (_, ESCAPE) => Mode::Escape,
            (Mode::ControlString, BELL) => Mode::Text,
            _ if is_control(byte) => mode,
            (Mode::Text, _) => {
                cleaned.push(byte);
                Mode::Text
            }
            (Mode::Escape, b'[') => Mode::ControlSequence,
            (Mode::Escape, b']' | b'P' | b'X' | b'^' | b'_') => Mode::ControlString,
            (Mode::Escape, b' '..=b'/') | (Mode::ControlSequence, b' '..=b'?') => mode,
            (Mode::Escape | Mode::ControlSequence, _) => Mode::Text,
            (Mode::ControlString, _) => Mode::ControlString,
        };
    }
    cleaned
}
