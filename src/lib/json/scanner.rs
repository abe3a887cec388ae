//! Checks the whole grammar of RFC 8259 in fixed memory, however long a token is.
//!
//! Like Go, it lets any byte from 0x20 up stand in a string, valid UTF-8 or not.

use super::string::{SHORT, Short};
use super::{Event, Span, Token};

pub const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyntaxError {
    /// `line` and `column` count from 1; a column is a byte.
    Unexpected {
        line: u32,
        column: u32,
        expected: &'static str,
    },
    Unfinished {
        line: u32,
        column: u32,
    },
    TooDeep,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    Value,
    FirstElement,
    FirstKey,
    Key,
    Colon,
    CommaOrClose,
    Nothing,
    StringByte,
    Escape,
    HexDigits(u8),
    Number(Number),
    Letters(&'static [u8], Token<'static>),
}

/// The part of a number that was read last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    Minus,
    Zero,
    Integer,
    Point,
    Fraction,
    E,
    ExponentSign,
    Exponent,
}

impl Number {
    fn after(self, byte: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Minus, b'0') => Self::Zero,
            (Self::Minus | Self::Integer, b'0'..=b'9') => Self::Integer,
            (Self::Zero | Self::Integer, b'.') => Self::Point,
            (Self::Point | Self::Fraction, b'0'..=b'9') => Self::Fraction,
            (Self::Zero | Self::Integer | Self::Fraction, b'e' | b'E') => Self::E,
            (Self::E, b'+' | b'-') => Self::ExponentSign,
            (Self::E | Self::ExponentSign | Self::Exponent, b'0'..=b'9') => Self::Exponent,
            _ => return None,
        })
    }

    fn may_end(self) -> bool {
        matches!(
            self,
            Self::Zero | Self::Integer | Self::Fraction | Self::Exponent
        )
    }
}

type Visit<'a> = &'a mut dyn FnMut(Event<'_>);

pub struct Scanner {
    expect: Expect,
    /// One bit for each open container: set for an object.
    objects: [u8; MAX_DEPTH.div_ceil(8)],
    depth: usize,
    offset: u32,
    line: u32,
    line_start: u32,
    token_start: u32,
    in_key: bool,
    short: heapless::Vec<u8, SHORT>,
    is_long: bool,
}

impl Default for Scanner {
    fn default() -> Self {
        Self::starting_at(0)
    }
}

impl Scanner {
    /// Spans count from `offset`.
    pub fn starting_at(offset: u32) -> Self {
        Self {
            expect: Expect::Value,
            objects: [0; _],
            depth: 0,
            offset,
            line: 1,
            line_start: offset,
            token_start: offset,
            in_key: false,
            short: heapless::Vec::new(),
            is_long: false,
        }
    }

    /// After an error, feed no more.
    pub fn feed(&mut self, mut bytes: &[u8], visit: Visit<'_>) -> Result<(), SyntaxError> {
        loop {
            if self.expect == Expect::StringByte {
                let (plain, rest) = bytes.split_at(plain_length(bytes));
                self.keep(plain);
                self.offset = self.offset.saturating_add(plain.len() as u32);
                bytes = rest;
            }
            let Some(&byte) = bytes.split_off_first() else {
                return Ok(());
            };
            self.step(byte, visit)?;
            self.offset = self.offset.saturating_add(1);
        }
    }

    /// Whether the input so far is one whole value.
    pub fn finish(&self) -> Result<(), SyntaxError> {
        match self.expect {
            Expect::Nothing => Ok(()),
            Expect::Number(part) if self.depth == 0 && part.may_end() => Ok(()),
            _ => Err(SyntaxError::Unfinished {
                line: self.line,
                column: self.column(),
            }),
        }
    }

    fn step(&mut self, byte: u8, visit: Visit<'_>) -> Result<(), SyntaxError> {
        self.expect = match (self.expect, byte) {
            (Expect::StringByte, b'"') if self.in_key => {
                visit(self.event(Token::Key(self.short()), 1));
                Expect::Colon
            }
            (Expect::StringByte, b'"') => self.end_value(Token::String(self.short()), 1, visit),
            (Expect::StringByte, b'\\') => self.kept(byte, Expect::Escape),
            (Expect::Escape, b'u') => self.kept(byte, Expect::HexDigits(4)),
            (Expect::Escape, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => {
                self.kept(byte, Expect::StringByte)
            }
            (Expect::HexDigits(1), _) if byte.is_ascii_hexdigit() => {
                self.kept(byte, Expect::StringByte)
            }
            (Expect::HexDigits(due), _) if byte.is_ascii_hexdigit() => {
                self.kept(byte, Expect::HexDigits(due - 1))
            }
            (Expect::Letters(&[last], token), _) if byte == last => self.end_value(token, 1, visit),
            (Expect::Letters([next, rest @ ..], token), _) if byte == *next => {
                Expect::Letters(rest, token)
            }
            (Expect::Number(part), _) => match part.after(byte) {
                Some(part) => self.kept(byte, Expect::Number(part)),
                None if part.may_end() => {
                    self.expect = self.end_value(Token::Number(self.short()), 0, visit);
                    self.between_tokens(byte, visit)?
                }
                None => return Err(self.unexpected()),
            },
            (
                Expect::StringByte | Expect::Escape | Expect::HexDigits(_) | Expect::Letters(..),
                _,
            ) => {
                return Err(self.unexpected());
            }
            _ => self.between_tokens(byte, visit)?,
        };
        Ok(())
    }

    fn between_tokens(&mut self, byte: u8, visit: Visit<'_>) -> Result<Expect, SyntaxError> {
        self.token_start = self.offset;
        self.short.clear();
        self.is_long = false;
        self.in_key = matches!(self.expect, Expect::FirstKey | Expect::Key);
        let wants_value = matches!(self.expect, Expect::Value | Expect::FirstElement);
        Ok(match (self.expect, byte) {
            (same, b' ' | b'\t' | b'\r') => same,
            (same, b'\n') => {
                self.line = self.line.saturating_add(1);
                self.line_start = self.offset.saturating_add(1);
                same
            }
            (_, b'"') if wants_value || self.in_key => Expect::StringByte,
            (Expect::Colon, b':') => Expect::Value,
            (Expect::CommaOrClose, b',') if self.in_object() => Expect::Key,
            (Expect::CommaOrClose, b',') => Expect::Value,
            (Expect::FirstKey | Expect::FirstElement | Expect::CommaOrClose, b'}' | b']')
                if self.in_object() == (byte == b'}') =>
            {
                self.depth -= 1;
                self.end_value(Token::Close, 1, visit)
            }
            _ if !wants_value => return Err(self.unexpected()),
            (_, b'{') => self
                .open(Token::OpenObject, visit)
                .and(Ok(Expect::FirstKey))?,
            (_, b'[') => self
                .open(Token::OpenArray, visit)
                .and(Ok(Expect::FirstElement))?,
            (_, b't') => Expect::Letters(b"rue", Token::Bool(true)),
            (_, b'f') => Expect::Letters(b"alse", Token::Bool(false)),
            (_, b'n') => Expect::Letters(b"ull", Token::Null),
            (_, b'-') => self.kept(byte, Expect::Number(Number::Minus)),
            (_, b'0') => self.kept(byte, Expect::Number(Number::Zero)),
            (_, b'1'..=b'9') => self.kept(byte, Expect::Number(Number::Integer)),
            _ => return Err(self.unexpected()),
        })
    }

    fn open(&mut self, token: Token<'_>, visit: Visit<'_>) -> Result<(), SyntaxError> {
        if self.depth == MAX_DEPTH {
            return Err(SyntaxError::TooDeep);
        }
        visit(self.event(token, 1));
        let (bits, bit) = (&mut self.objects[self.depth / 8], self.depth % 8);
        *bits = *bits & !(1 << bit) | u8::from(token == Token::OpenObject) << bit;
        self.depth += 1;
        Ok(())
    }

    /// Call only inside a container.
    fn in_object(&self) -> bool {
        let level = self.depth - 1;
        self.objects[level / 8] >> (level % 8) & 1 == 1
    }

    fn end_value(&self, token: Token<'_>, last_byte: u32, visit: Visit<'_>) -> Expect {
        visit(self.event(token, last_byte));
        if self.depth == 0 {
            Expect::Nothing
        } else {
            Expect::CommaOrClose
        }
    }

    /// `last_byte` is 1 if the byte in hand belongs to the token, else 0.
    fn event<'a>(&self, token: Token<'a>, last_byte: u32) -> Event<'a> {
        Event {
            token,
            span: Span {
                start: self.token_start,
                end: self.offset.saturating_add(last_byte),
            },
            depth: self.depth,
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.is_long = self.is_long || self.short.extend_from_slice(bytes).is_err();
    }

    fn kept(&mut self, byte: u8, next: Expect) -> Expect {
        self.keep(&[byte]);
        next
    }

    fn short(&self) -> Short<'_> {
        Short((!self.is_long).then_some(&self.short))
    }

    fn column(&self) -> u32 {
        (self.offset - self.line_start).saturating_add(1)
    }

    fn unexpected(&self) -> SyntaxError {
        let expected = match self.expect {
            Expect::Value | Expect::FirstElement => "a value",
            Expect::FirstKey | Expect::Key => "a key in double quotes",
            Expect::Colon => "a colon",
            Expect::CommaOrClose if self.in_object() => "a comma or }",
            Expect::CommaOrClose => "a comma or ]",
            Expect::Nothing => "the end of the file",
            Expect::StringByte => "a closing quote, not a line break or control character",
            Expect::Escape | Expect::HexDigits(_) => "a valid escape",
            Expect::Number(_) => "a digit",
            Expect::Letters(..) => "true, false or null",
        };
        SyntaxError::Unexpected {
            line: self.line,
            column: self.column(),
            expected,
        }
    }
}

/// How many bytes come before the first quote, backslash or control character. Nearly all of a
/// config is such bytes, so they are passed eight at a time.
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the top bit of some byte if and only if some byte of `word` is below `bound`.
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word;
    let (words, _) = bytes.as_chunks::<8>();
    let is_special = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        let (quotes, backslashes) = (
            word ^ (ONES * u64::from(b'"')),
            word ^ (ONES * u64::from(b'\\')),
        );
        (below(word, 0x20) | below(quotes, 1) | below(backslashes, 1)) & (ONES * 0x80) != 0
    };
    let passed = 8 * words.iter().position(is_special).unwrap_or(words.len());
    passed
        + bytes[passed..]
            .iter()
            .take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\')
            .count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    fn scan(text: &[u8]) -> Result<Vec<(usize, String)>, SyntaxError> {
        let (mut scanner, mut tokens) = (Scanner::default(), Vec::new());
        scanner.feed(text, &mut |Event { span, depth, .. }| {
            tokens.push((
                depth,
                String::from_utf8_lossy(&text[span.start as usize..span.end as usize]).into(),
            ));
        })?;
        scanner.finish().map(|()| tokens)
    }

    #[test]
    fn tokens_come_with_their_place_and_depth() {
        let tokens = scan(br#" {"a\n" : [-1.5e+3,true, "0123456789\"b"]} "#).unwrap();
        let expected = [
            (0, "{"),
            (1, r#""a\n""#),
            (1, "["),
            (2, "-1.5e+3"),
            (2, "true"),
            (2, r#""0123456789\"b""#),
            (1, "]"),
            (0, "}"),
        ];
        assert_eq!(
            tokens,
            expected.map(|(depth, text)| (depth, text.to_string()))
        );
    }

    #[test]
    fn what_only_go_allows_passes() {
        assert!(scan(b"[\"\xff\xe2\x82\", \"\\ud800\", 1e999, -0]").is_ok());
    }

    #[test]
    fn an_error_has_its_line_and_column() {
        let expected = "a key in double quotes";
        assert_eq!(
            scan(b"{\r\n \"a\": 1,\n }"),
            Err(SyntaxError::Unexpected {
                line: 3,
                column: 2,
                expected
            })
        );
        assert_eq!(
            scan(b"[1,\n"),
            Err(SyntaxError::Unfinished { line: 2, column: 1 })
        );
    }

    #[test]
    fn broken_grammar_is_refused() {
        for text in [
            "",
            " ",
            "[1,]",
            "[01]",
            "[1.]",
            "-",
            "[1}",
            "{]",
            "{\"a\"}",
            "nul",
            "{} x",
            "{}\0",
            "\"0123456789\t\"",
            r#""\x""#,
            r#""\u12g4""#,
        ] {
            assert!(scan(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| scan(["[".repeat(depth), "]".repeat(depth)].concat().as_bytes());
        assert!(nested(MAX_DEPTH).is_ok());
        assert_eq!(nested(MAX_DEPTH + 1), Err(SyntaxError::TooDeep));
    }
}
