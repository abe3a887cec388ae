//! The ways in which a log is saved: compressed, as UTF-16, or inside the JSON of a cloud's tool.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde_json::Value;

use super::mcs;

/// The clouds keep a megabyte or so.
const LARGEST_JSON_MIB: u64 = 64;
const BUFFER: usize = 64 * 1024;
/// Enough of a file's start to tell its form.
const HEAD: u64 = 1024;
const HEAD_OF_GO: u64 = 256 * 1024;
const GZIP: &[u8] = b"\x1f\x8b";

/// Where a file has these bytes, and what to do with it.
const UNREAD: [(usize, &[u8], &str); 7] = [
    (
        0,
        b"LPKSHHRH",
        "it is a binary journal; give it as: journalctl --file FILE | ignfetch-collector decode",
    ),
    (
        0,
        b"\xfd7zXZ",
        "it is compressed with xz; unpack it with unxz",
    ),
    (
        0,
        b"\x28\xb5\x2f\xfd",
        "it is compressed with zstd; unpack it with unzstd",
    ),
    (
        4,
        b"1AY&SY",
        "it is compressed with bzip2; unpack it with bunzip2",
    ),
    (
        0,
        b"PK\x03\x04",
        "it is a zip archive; unpack it with unzip, and give the logs in it",
    ),
    (0, b"\x89PNG", "it is a picture; save the console's text"),
    (
        0,
        b"\xff\xd8\xff",
        "it is a picture; save the console's text",
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Of a console or of journalctl, whose JSON is lines too.
    Lines,
    Export,
    /// A bootstrap machine's records of one service.
    Records,
    /// These are no machine's log: tar, a cluster's objects in JSON or YAML, and the MCS's log.
    Archive,
    Objects,
    Requests,
}

/// One machine's log.
pub struct Saved<'a> {
    /// What the cloud calls the machine.
    pub name: Option<String>,
    pub form: Form,
    pub content: Box<dyn BufRead + 'a>,
}

/// Gives one log, or one for each answer in a file of several. Plain text is read no further than
/// its first line, so that it can be followed as it grows.
pub fn open<'a>(mut input: impl Read + 'a) -> io::Result<Vec<Saved<'a>>> {
    let mut magic = Vec::new();
    (&mut input).take(2).read_to_end(&mut magic)?;
    let (is_gzip, input) = (magic == GZIP, Cursor::new(magic).chain(input));
    let input: Box<dyn Read> = match is_gzip {
        true => Box::new(MultiGzDecoder::new(input)),
        false => Box::new(input),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    let text = decoder.strip_bom(true).utf8_passthru(true).build(input);
    let mut text = BufReader::with_capacity(BUFFER, text);

    let (mut head, mut start) = (Vec::new(), (&mut text).take(HEAD));
    while matches!(head.trim_ascii(), b"" | b"{" | b"[" | b"[{")
        && start.read_until(b'\n', &mut head)? > 0
    {}
    // JSON that is spread over lines tells its kind only by its keys.
    if head.trim_ascii().contains(&b'\n') {
        start.read_to_end(&mut head)?;
    }
    // A program in Go may log much before a line that tells which it is.
    if [".go:", "http: TLS"]
        .iter()
        .any(|it| memchr::memmem::find(&head, it.as_bytes()).is_some())
    {
        (&mut text).take(HEAD_OF_GO).read_to_end(&mut head)?;
    }
    let has_magic = |at, magic| {
        head.get(at..)
            .is_some_and(|rest: &[u8]| rest.starts_with(magic))
    };
    if let Some((.., why)) = UNREAD.iter().find(|(at, magic, _)| has_magic(*at, magic)) {
        return Err(io::Error::other(*why));
    }
    let is_archive = has_magic(257, b"ustar");
    let start = String::from_utf8_lossy(head.trim_ascii_start()).into_owned();
    let content = Box::new(Cursor::new(head).chain(text));
    if !is_archive && is_answer(&start) {
        return json_values(content)?
            .iter()
            .map(of_answer)
            .collect::<Result<_, _>>();
    }
    let form = match start.strip_prefix('[').map(str::trim_start) {
        _ if is_archive => Form::Archive,
        _ if are_objects(&start) => Form::Objects,
        _ if mcs::is_log(&start) => Form::Requests,
        Some(list) if list.starts_with('{') && list.contains("\"phase\"") => Form::Records,
        _ if start.starts_with("__CURSOR=") || start.starts_with("__REALTIME_") => Form::Export,
        _ => Form::Lines,
    };
    // `aws --output text` starts with the instance's id and a tab.
    let id = start.split_once('\t').map(|(id, _)| id);
    let is_id = |id: &&str| {
        (id.strip_prefix("i-")).is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let name = id.filter(is_id).map(String::from);
    Ok(vec![Saved {
        name,
        form,
        content,
    }])
}

pub fn json_values(input: impl Read) -> io::Result<Vec<Value>> {
    let mut input = input.take(LARGEST_JSON_MIB << 20);
    let values = serde_json::Deserializer::from_reader(&mut input).into_iter();
    let values: Result<_, _> = values.collect();
    if input.limit() == 0 {
        let why = format!("a log in JSON may have at most {LARGEST_JSON_MIB} MiB; save it as text");
        return Err(io::Error::other(why));
    }
    // serde's errors for a `Value` give only a place, and never the text there.
    values.map_err(|error| {
        io::Error::other(format!(
            "its JSON is cut or damaged ({error}); save it again"
        ))
    })
}

/// As `oc` writes them, whose first key is one of a few.
fn are_objects(start: &str) -> bool {
    let json = start
        .strip_prefix('{')
        .and_then(|it| it.trim_start().strip_prefix('"'));
    let key = json.unwrap_or(start).split(['"', ':']).next();
    matches!(key, Some("apiVersion" | "kind" | "items" | "metadata")) || start.trim_end() == "---"
}

/// Whether a file that starts so is the answer of a cloud's tool.
fn is_answer(start: &str) -> bool {
    const KEYS: [&str; 4] = [
        "\"InstanceId\"",
        "\"Output\"",
        "\"contents\"",
        "\"selfLink\"",
    ];
    if let Some(object) = start.strip_prefix('{') {
        let object = object.trim_start();
        return KEYS.iter().any(|key| object.starts_with(key))
            || object.contains(KEYS[0])
            || object.contains("compute#serialPortOutput");
    }
    // Azure's is one string. A log that was cut may begin with a quote too, but is no string.
    let mut strings = serde_json::Deserializer::from_str(start).into_iter::<String>();
    start.starts_with('"')
        && match strings.next() {
            Some(Ok(text)) => text.contains('\n') && strings.next().is_none(),
            Some(Err(error)) => error.is_eof() && (start.contains("\\n") || !start.contains(' ')),
            None => false,
        }
}

fn of_answer<'a>(answer: &Value) -> io::Result<Saved<'a>> {
    let field = |key| answer.get(key)?.as_str();
    let name = field("InstanceId").or_else(|| field("selfLink")?.rsplit('/').nth(1));
    // AWS gives no `Output` until the machine has printed something.
    let text = field("Output").or(field("contents")).or(answer.as_str());
    let text = text.unwrap_or("");
    if !text.is_empty() && !text.contains([' ', '\r']) && text.len() >= 16 {
        return Err(io::Error::other(
            "its log is in base64, as AWS's API gives it; decode it with: jq -r '.Output? // .' FILE | base64 -d",
        ));
    }
    Ok(Saved {
        name: name.map(String::from),
        form: Form::Lines,
        content: Box::new(Cursor::new(text.to_owned())),
    })
}
