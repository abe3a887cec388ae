//! The streaming decoders, and certificates.

use ignfetch::codec::{Emit, base64, data_url, gzip, pem, utf16};
use ignfetch::failure::{Code, Failure};
use ignfetch::tls::Certificate;

use crate::split::however_split;

pub type Decoded = Result<Vec<u8>, Failure>;

pub(crate) fn collect(decode: impl FnOnce(Emit<'_>) -> Result<(), Failure>) -> Decoded {
    const MOST: usize = 1 << 20;
    let mut output = Vec::new();
    decode(&mut |bytes| {
        output.extend_from_slice(bytes);
        (output.len() <= MOST)
            .then_some(())
            .ok_or_else(|| Failure::new(Code::BodyTooLarge))
    })?;
    Ok(output)
}

/// Also checks that the input itself comes back from base64.
pub fn data_url(input: &[u8]) -> Decoded {
    let encoded = however_split(input, |split| {
        collect(|emit| {
            let mut encoder = base64::Encoder::default();
            emit(b"data:;base64,")?;
            split
                .apply(input)
                .into_iter()
                .try_for_each(|piece| encoder.feed(piece, emit))?;
            encoder.finish(emit)
        })
    });
    assert_eq!(
        encoded.and_then(|url| decode_data_url(&url)).as_deref(),
        Ok(input)
    );
    decode_data_url(input)
}

fn decode_data_url(url: &[u8]) -> Decoded {
    however_split(url, |split| {
        collect(|emit| {
            let mut decoder = data_url::Decoder::default();
            split
                .apply(url)
                .into_iter()
                .try_for_each(|piece| decoder.feed(piece, emit))?;
            decoder.finish(emit)
        })
    })
}

pub fn gzip(input: &[u8]) -> Decoded {
    let inflate = |allows_padding| {
        however_split(input, |split| {
            let mut window = [0xaa; gzip::WINDOW];
            let mut decoder = gzip::Decoder::new(&mut window);
            if allows_padding {
                decoder.allow_padding();
            }
            collect(|emit| {
                split
                    .apply(input)
                    .into_iter()
                    .try_for_each(|piece| decoder.feed(piece, emit))?;
                decoder.finish()
            })
        })
    };
    let (strict, lenient) = (inflate(false), inflate(true));
    assert!(strict.is_err() || strict == lenient);
    strict
}

/// `None` if the input does not look like UTF-16. The fuzzer reaches this decoder through `config`.
pub fn utf16(input: &[u8]) -> Option<Vec<u8>> {
    however_split(input, |split| {
        let mut decoder = utf16::Decoder::detect(input)?;
        collect(|emit| {
            split
                .apply(input)
                .into_iter()
                .try_for_each(|piece| decoder.feed(piece, emit))
        })
        .ok()
    })
}

/// Gives the content of each block.
pub fn pem(input: &[u8]) -> Result<Vec<Vec<u8>>, Failure> {
    let decoded = however_split(input, |split| {
        let (mut decoder, mut blocks) = (pem::Decoder::default(), Vec::new());
        let emit: Emit<'_> = &mut |block| {
            blocks.push(block.to_vec());
            Ok(())
        };
        split
            .apply(input)
            .into_iter()
            .try_for_each(|piece| decoder.feed(piece, emit))?;
        let ending = decoder.finish(emit)?;
        assert!(ending.end_of_blocks as usize <= input.len());
        Ok((blocks, ending.end_of_blocks, ending.text_follows))
    });
    decoded.map(|(blocks, ..)| blocks)
}

/// Reads every field that a report can show.
pub fn certificate(input: &[u8]) {
    let Some(certificate) = Certificate::parse(input) else {
        return;
    };
    crate::assert_printable(
        Failure::new(Code::CertInvalid)
            .text("issuer", certificate.issuer)
            .text("subject", certificate.subject)
            .text("not_before", certificate.not_before)
            .text("not_after", certificate.not_after)
            .list("sans", certificate.names())
            .flag("may_issue", certificate.may_issue()),
    );
}
