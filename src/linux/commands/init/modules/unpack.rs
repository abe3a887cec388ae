//! Compressed modules. Few kernels unpack them, and those that do know one format.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use ignfetch::codec::gzip;
use ignfetch::failure::{Code, Failure};
use rustix::fs::{MemfdFlags, memfd_create};
use xz4rust::XzDecoder;
use zstd_zero::{DecoderBuffers, FseEntry, HeaderStatus, HuffmanEntry, StreamHeader};

use super::io_words;
use crate::host::error_words;
use crate::sys::memory::Scratch;

const CHUNK: usize = 8 * 1024;
/// That of `xz -9`. Pages are touched only up to the size of the module.
const LARGEST_WINDOW: usize = 64 << 20;
const DAMAGED: &str = "its compressed data is damaged, or uses an unsupported option";

type Unpacked<T = ()> = Result<T, &'static str>;

/// The module as the kernel wants it: `packed` itself, or a file in memory.
pub fn unpacked(packed: File) -> Unpacked<File> {
    let mut start = [0; zstd_zero::MAX_FRAME_HEADER_SIZE];
    packed.read_at(&mut start, 0).map_err(io_words)?;
    let unpack = match start {
        [0x1f, 0x8b, ..] => unpack_gzip,
        [0xfd, b'7', b'z', b'X', b'Z', ..] => unpack_xz,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => unpack_zstd,
        _ => return Ok(packed),
    };
    let module = File::from(memfd_create(c"module", MemfdFlags::CLOEXEC).map_err(error_words)?);
    unpack(&packed, &module)?;
    Ok(module)
}

fn unpack_gzip(packed: &File, mut module: &File) -> Unpacked {
    let mut window = [0; gzip::WINDOW];
    let mut decoder = gzip::Decoder::new(&mut window);
    let mut emit = |bytes: &[u8]| {
        let written = module.write_all(bytes);
        written.map_err(|_| Failure::new(Code::HostNoSpace))
    };
    let words = |failure: Failure| match failure.code() {
        Code::HostNoSpace => error_words(rustix::io::Errno::NOMEM),
        _ => DAMAGED,
    };
    for_each_chunk(packed, &mut |chunk| {
        decoder.feed(chunk, &mut emit).map_err(words)
    })?;
    decoder.finish().map_err(words)
}

fn unpack_xz(packed: &File, mut module: &File) -> Unpacked {
    let mut window = Scratch::new(LARGEST_WINDOW).map_err(error_words)?;
    let mut decoder = XzDecoder::with_fixed_size_dict(window.bytes());
    let (mut input, mut output) = ([0; CHUNK], [0; CHUNK]);
    let mut offset = 0;
    loop {
        let length = packed.read_at(&mut input, offset).map_err(io_words)?;
        let step = decoder
            .decode(&input[..length], &mut output)
            .or(Err(DAMAGED))?;
        let made = &output[..step.output_produced()];
        module.write_all(made).map_err(io_words)?;
        offset += step.input_consumed() as u64;
        if step.is_end_of_stream() {
            return Ok(());
        } else if !step.made_progress() {
            return Err(DAMAGED);
        }
    }
}

fn unpack_zstd(packed: &File, mut module: &File) -> Unpacked {
    let mut scratch =
        Scratch::new(2 * zstd_zero::MAX_BLOCK_SIZE + zstd_window(packed)?).map_err(error_words)?;
    let (block, rest) = scratch.bytes().split_at_mut(zstd_zero::MAX_BLOCK_SIZE);
    let (literals, history) = rest.split_at_mut(zstd_zero::MAX_BLOCK_SIZE);
    let buffers = DecoderBuffers {
        history,
        block,
        literals,
        fse_scratch: &mut [0; zstd_zero::FSE_SCRATCH_LEN],
        fse: &mut [FseEntry::new(); zstd_zero::FSE_ENTRIES],
        huffman: &mut [HuffmanEntry::new(); zstd_zero::HUFFMAN_ENTRIES],
    };
    let mut decoder = zstd_zero::Decoder::new(buffers).or(Err(DAMAGED))?;
    let mut emit = |bytes: &[u8]| module.write_all(bytes);
    let words = |error| match error {
        zstd_zero::StreamError::Output(error) => io_words(error),
        _ => DAMAGED,
    };
    for_each_chunk(packed, &mut |chunk| {
        decoder.push(chunk, &mut emit).map_err(words)
    })?;
    decoder.finish_with(&mut emit).map_err(words)
}

/// The decoder cycles through all the history it is given, so it gets no more than it needs.
fn zstd_window(packed: &File) -> Unpacked<usize> {
    let mut start = [0; zstd_zero::MAX_FRAME_HEADER_SIZE];
    packed.read_at(&mut start, 0).map_err(io_words)?;
    match zstd_zero::inspect_frame(&start) {
        Ok(HeaderStatus::Complete {
            header: StreamHeader::Zstandard(frame),
            ..
        }) if frame.window_size <= LARGEST_WINDOW as u64 => Ok(frame.window_size as usize),
        _ => Err(DAMAGED),
    }
}

fn for_each_chunk(file: &File, visit: &mut dyn FnMut(&[u8]) -> Unpacked) -> Unpacked {
    let mut chunk = [0; CHUNK];
    let mut offset = 0;
    while let length @ 1.. = file.read_at(&mut chunk, offset).map_err(io_words)? {
        visit(&chunk[..length])?;
        offset += length as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The kernel's build, the distributions' packaging, and the extremes.
    const COMPRESSORS: [&str; 7] = [
        "cat",
        "gzip -n",
        "xz --check=crc32 --lzma2=dict=64KiB",
        "xz",
        "zstd -q",
        "zstd -q --zstd=wlog=17",
        "zstd -q -19",
    ];

    fn compressed(compressor: &str, plain: &[u8]) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, plain).unwrap();
        let mut words = compressor.split(' ');
        let mut command = Command::new(words.next().unwrap());
        let output = command.args(words).stdin(file.reopen().unwrap()).output();
        let output = output.expect("the compressor is installed");
        assert!(output.status.success());
        output.stdout
    }

    fn unpack(packed: &[u8]) -> Unpacked<Vec<u8>> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(packed).unwrap();
        let module = unpacked(file)?;
        let mut bytes = vec![0; module.metadata().unwrap().len() as usize];
        module.read_exact_at(&mut bytes, 0).unwrap();
        Ok(bytes)
    }

    fn machine_code() -> Vec<u8> {
        let mut code = vec![0; 300_000];
        let program = File::open("/proc/self/exe").unwrap();
        program.read_exact_at(&mut code, 0).unwrap();
        code
    }

    #[test]
    fn every_format_gives_the_module_back() {
        let module = machine_code();
        for compressor in COMPRESSORS {
            let unpacked = unpack(&compressed(compressor, &module));
            assert!(unpacked.as_ref() == Ok(&module), "{compressor}");
        }
    }

    #[test]
    fn a_cut_or_damaged_module_is_refused() {
        for compressor in &COMPRESSORS[1..] {
            let mut packed = compressed(compressor, &machine_code());
            let middle = packed.len() / 2;
            assert_eq!(
                unpack(&packed[..middle]).err(),
                Some(DAMAGED),
                "{compressor}"
            );
            packed[middle] ^= 0x10;
            assert_eq!(unpack(&packed).err(), Some(DAMAGED), "{compressor}");
        }
    }
}
