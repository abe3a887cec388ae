//! Finds files in an initrd as the kernel would unpack them: a later one replaces an earlier.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use cpio::newc::Reader;
use flate2::bufread::GzDecoder;
use ruzstd::decoding::StreamingDecoder;
use xz4rust::XzDecoder;

/// That of `xz -9`. Pages are touched only as they are needed.
const LARGEST_WINDOW: usize = 64 << 20;
const HEADER: usize = 110;
const LONGEST_NAME: usize = 8192;

#[derive(Clone, Copy)]
enum Kind {
    Plain,
    Gzip,
    Xz,
    Zstd,
}

const MAGICS: [(&[u8], Kind); 5] = [
    (b"070701", Kind::Plain),
    (b"070702", Kind::Plain),
    (b"\x1f\x8b\x08", Kind::Gzip),
    (b"\xfd7zXZ\0", Kind::Xz),
    (b"\x28\xb5\x2f\xfd", Kind::Zstd),
];

#[derive(Default)]
pub struct Contents {
    pub files: BTreeMap<String, Vec<u8>>,
    pub archives: usize,
    /// The offset of the first part that is damaged, or compressed in a way not known here.
    pub unreadable_at: Option<u64>,
}

/// Keeps each file for which `size_limit` gives one.
pub fn read(initrd: &File, size_limit: fn(&str) -> Option<u64>) -> io::Result<Contents> {
    let mut input = BufReader::with_capacity(64 << 10, initrd);
    input.rewind()?;
    let mut contents = Contents::default();
    while skip_until(&mut input, |byte| byte != 0)? {
        let start = input.stream_position()?;
        // Nothing counts of a part that fails, if only at its checksum.
        let mut part = Part {
            size_limit,
            files: Vec::new(),
            archives: 0,
        };
        if peek_kind(&mut input)?.is_some_and(|kind| part.read(kind, &mut input).is_ok()) {
            contents.files.extend(part.files);
            contents.archives += part.archives;
            continue;
        }
        // The kernel may know a compression that we do not, so look for the next part.
        contents.unreadable_at.get_or_insert(start);
        if input.stream_position()? != start {
            input.seek(SeekFrom::Start(start))?;
        }
        input.seek_relative(1)?;
        skip_until(&mut input, |byte| matches!(byte, b'0' | 0x1f))?;
    }
    Ok(contents)
}

/// Gives `read` the content of one compressed stream.
fn unpack(
    kind: Kind,
    input: &mut impl BufRead,
    read: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>,
) -> io::Result<()> {
    match kind {
        Kind::Plain => read(input),
        Kind::Gzip => read(&mut GzDecoder::new(input)),
        Kind::Zstd => read(&mut StreamingDecoder::new(input).map_err(io::Error::other)?),
        Kind::Xz => {
            let mut window = vec![0; LARGEST_WINDOW];
            let decoder = Some(XzDecoder::with_fixed_size_dict(&mut window));
            read(&mut XzStream { decoder, input })
        }
    }
}

/// A file that may be compressed as the kernel's modules are.
pub fn unpacked(file: Vec<u8>) -> io::Result<Vec<u8>> {
    let Some((_, kind)) = MAGICS
        .into_iter()
        .find(|(magic, _)| file.starts_with(magic))
    else {
        return Ok(file);
    };
    let mut plain = Vec::new();
    unpack(kind, &mut &*file, &mut |stream| {
        stream.read_to_end(&mut plain).map(drop)
    })?;
    Ok(plain)
}

fn peek_kind(input: &mut BufReader<&File>) -> io::Result<Option<Kind>> {
    let mut start = Vec::new();
    let length = input.take(6).read_to_end(&mut start)?;
    input.seek_relative(-(length as i64))?;
    let mut magics = MAGICS.into_iter();
    Ok(magics.find_map(|(magic, kind)| start.starts_with(magic).then_some(kind)))
}

/// Returns whether there is such a byte.
fn skip_until(input: &mut impl BufRead, wanted: fn(u8) -> bool) -> io::Result<bool> {
    loop {
        let buffer = input.fill_buf()?;
        let (found, length) = (buffer.iter().position(|byte| wanted(*byte)), buffer.len());
        input.consume(found.unwrap_or(length));
        if found.is_some() || length == 0 {
            return Ok(found.is_some());
        }
    }
}

/// One uncompressed archive, or one compressed stream of them.
struct Part {
    size_limit: fn(&str) -> Option<u64>,
    files: Vec<(String, Vec<u8>)>,
    archives: usize,
}

impl Part {
    fn read(&mut self, kind: Kind, input: &mut impl BufRead) -> io::Result<()> {
        match kind {
            Kind::Plain => self.read_archive(input),
            _ => unpack(kind, input, &mut |stream| self.read_stream(stream)),
        }
    }

    fn read_stream(&mut self, stream: &mut dyn Read) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        while skip_until(&mut stream, |byte| byte != 0)? {
            self.read_archive(&mut stream)?;
        }
        Ok(())
    }

    fn read_archive(&mut self, input: &mut dyn Read) -> io::Result<()> {
        loop {
            let header = read_header(input)?;
            let mut member = Reader::new(header.chain(&mut *input))?;
            let entry = member.entry().clone();
            let name = entry
                .name()
                .trim_start_matches("./")
                .trim_start_matches('/');
            if let Some(limit) = (self.size_limit)(name) {
                let mut content = Vec::new();
                member.by_ref().take(limit).read_to_end(&mut content)?;
                self.files.retain(|(earlier, _)| earlier != name);
                self.files.push((name.to_owned(), content));
            }
            member.finish()?;
            if entry.is_trailer() {
                self.archives += 1;
                return Ok(());
            }
        }
    }
}

/// The cpio crate would allocate whatever length a damaged header gives for the name.
fn read_header(input: &mut dyn Read) -> io::Result<[u8; HEADER]> {
    let mut header = [0; HEADER];
    input.read_exact(&mut header)?;
    match usize::from_str_radix(&String::from_utf8_lossy(&header[94..102]), 16) {
        Ok(..=LONGEST_NAME) => Ok(header),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Reads no further than the end of one stream, which the xz tool would.
struct XzStream<'a, R> {
    decoder: Option<XzDecoder<'a>>,
    input: R,
}

impl<R: BufRead> Read for XzStream<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let step = decoder.decode(self.input.fill_buf()?, output);
            let step = step.or(Err(io::ErrorKind::InvalidData))?;
            self.input.consume(step.input_consumed());
            if step.is_end_of_stream() {
                self.decoder = None;
            } else if !step.made_progress() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if step.output_produced() > 0 {
                return Ok(step.output_produced());
            }
        }
        Ok(0)
    }
}
