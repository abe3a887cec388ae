//! Cuts a terminal's byte stream into lines of text, without escape sequences and control bytes.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// A longer line is cut in two, which the search for a report's pieces undoes like any other wrap.
const LONGEST_LINE: usize = 16 * 1024;

/// Where in an ECMA-48 sequence the stream is.
#[derive(Clone, Copy, Default)]
enum Mode {
    #[default]
    Text,
    Escape,
    ControlSequence,
    /// A window title or the like.
    ControlString,
}

#[derive(Default)]
pub struct Lines {
    mode: Mode,
    line: Vec<u8>,
}

impl Lines {
    /// Gives the line that this byte ends, unless it is empty.
    pub fn push(&mut self, byte: u8) -> Option<Vec<u8>> {
        self.mode = match (self.mode, byte) {
            // Also inside a sequence, so that a broken one cannot swallow the log.
            (_, b'\r' | b'\n') => {
                self.mode = Mode::Text;
                return self.take();
            }
            (_, ESCAPE) => Mode::Escape,
            (Mode::ControlString, BELL) => Mode::Text,
            (mode, ..b' ' | 0x7f) if byte != b'\t' => mode,
            (Mode::Text, _) => {
                self.line.push(byte);
                Mode::Text
            }
            (Mode::Escape, b'[') => Mode::ControlSequence,
            (Mode::Escape, b']' | b'P' | b'X' | b'^' | b'_') => Mode::ControlString,
            (mode @ Mode::Escape, b' '..=b'/') | (mode @ Mode::ControlSequence, b' '..=b'?') => {
                mode
            }
            (Mode::Escape | Mode::ControlSequence, _) => Mode::Text,
            (Mode::ControlString, _) => Mode::ControlString,
        };
        if self.line.len() < LONGEST_LINE {
            None
        } else {
            self.take()
        }
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        (!self.line.is_empty()).then(|| std::mem::take(&mut self.line))
    }
}
