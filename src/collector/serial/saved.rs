//! The clouds' tools can save a console log inside JSON.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

/// The clouds keep a megabyte or so.
const LARGEST_MIB: u64 = 64;

/// One machine's console.
pub struct Saved<'a> {
    /// What the cloud calls the machine.
    pub name: Option<String>,
    pub text: Box<dyn Read + 'a>,
}

/// Gives one log, or one for each answer in a file of several. Plain text is not read ahead, so
/// that it can be followed as it grows.
pub fn open<'a>(input: impl Read + 'a) -> io::Result<Vec<Saved<'a>>> {
    let mut input = BufReader::new(input);
    let mut start = Vec::new();
    if matches!(
        input.fill_buf()?.trim_ascii_start().first(),
        Some(b'{' | b'"')
    ) {
        let mut copy = Copying((&mut input).take(LARGEST_MIB << 20), &mut start);
        let first = Value::deserialize(&mut serde_json::Deserializer::from_reader(&mut copy));
        match first.as_ref().map(of_answer) {
            Ok(Some(first)) => return with_the_rest(first, copy.0),
            Ok(None) => {}
            Err(_) if copy.0.limit() == 0 => return Err(too_large()),
            Err(error) if is_an_answer(&start) => return Err(damaged(error)),
            // A log that was cut may begin with any byte.
            Err(_) => {}
        }
    }
    let text = Box::new(Cursor::new(start).chain(input));
    Ok(vec![Saved { name: None, text }])
}

fn with_the_rest<'a>(
    first: Saved<'a>,
    mut rest: io::Take<impl Read>,
) -> io::Result<Vec<Saved<'a>>> {
    let answers = serde_json::Deserializer::from_reader(&mut rest).into_iter();
    let answers = answers.collect::<Result<Vec<Value>, _>>();
    if rest.limit() == 0 {
        return Err(too_large());
    }
    let answers = answers.map_err(|error| damaged(&error))?;
    let others = answers.iter().filter_map(of_answer);
    Ok([first].into_iter().chain(others).collect())
}

fn of_answer<'a>(answer: &Value) -> Option<Saved<'a>> {
    let field = |key| answer.get(key)?.as_str();
    let (name, text) = if let Some(id) = field("InstanceId") {
        // There is none until the machine has printed something.
        (Some(id), field("Output").unwrap_or(""))
    } else if let Some(link) = field("selfLink") {
        (link.rsplit('/').nth(1), field("contents")?)
    } else {
        // Azure's whole answer, or what `--query Output` leaves of AWS's.
        (None, answer.as_str().filter(|text| text.contains('\n'))?)
    };
    // AWS's API gives base64, which only its command decodes.
    let bytes = BASE64_STANDARD.decode(text).unwrap_or_else(|_| text.into());
    Some(Saved {
        name: name.map(String::from),
        text: Box::new(Cursor::new(bytes)),
    })
}

fn is_an_answer(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&start[..start.len().min(200)]);
    let has_field =
        ["\"InstanceId\":", "\"Output\":", "\"contents\": \""].map(|key| start.contains(key));
    let is_one_long_string = start.starts_with('"') && start.contains("\\r\\n");
    (start.trim_start().starts_with('{') && has_field.contains(&true)) || is_one_long_string
}

/// serde's errors for a `Value` give only a place, and never the text there.
fn damaged(error: &serde_json::Error) -> io::Error {
    io::Error::other(format!(
        "its JSON is cut or damaged ({error}); save it again"
    ))
}

fn too_large() -> io::Error {
    io::Error::other(format!(
        "a log in JSON may have at most {LARGEST_MIB} MiB; save it as text"
    ))
}

/// Keeps what is read through it.
struct Copying<'a, R>(R, &'a mut Vec<u8>);

impl<R: Read> Read for Copying<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
