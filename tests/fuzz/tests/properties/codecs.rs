use fuzz::codecs;
use kit::encode;

use crate::for_cases;
use crate::generate::{bytes, damaged, length, pick, text};

#[test]
fn a_data_url_gives_back_its_content_however_it_is_split() {
    for_cases(300, |random| {
        let length = length(random);
        let content = bytes(random, length);
        for url in [
            encode::data_url(&content),
            format!("data:text/plain;a=\"b,\",{}", encode::percent(&content)),
        ] {
            assert_eq!(codecs::data_url(url.as_bytes()).unwrap(), content);
            let _ = codecs::data_url(&damaged(random, url.as_bytes()));
        }
    });
}

#[test]
fn gzip_gives_back_its_content_or_fails_however_it_is_split() {
    for_cases(200, |random| {
        let members = (0..random.u8(1..4)).map(|_| {
            // The last is more than the window holds.
            let longest = pick(random, &[1, 100, 100, 3000, 3000, 80_000]);
            let length = random.usize(..longest);
            bytes(random, length)
        });
        let members: Vec<_> = members.collect();
        let stream: Vec<_> = members.iter().flat_map(encode::gzip).collect();
        assert_eq!(codecs::gzip(&stream).unwrap(), members.concat());
        // Damage may hit a field that nothing checks, or cut between two members.
        if let Ok(content) = codecs::gzip(&damaged(random, &stream)) {
            assert!((1..=members.len()).any(|whole| content == members[..whole].concat()));
        }
    });
}

#[test]
fn a_pem_bundle_gives_back_its_blocks_however_it_is_split() {
    for_cases(300, |random| {
        let (mut bundle, mut blocks) = (String::new(), Vec::new());
        for _ in 0..random.u8(1..4) {
            let length = length(random);
            let block = blocks.push_mut(bytes(random, length));
            let (base64, newline) = (encode::base64(block), pick(random, &["\n", "\r\n"]));
            let lines = base64
                .as_bytes()
                .chunks(pick(random, &[64, 76, 9999]))
                .map(|line| str::from_utf8(line).unwrap());
            let lines = ["# note", "-----BEGIN CERTIFICATE-----"]
                .into_iter()
                .chain(lines)
                .chain(["-----END CERTIFICATE-----"]);
            bundle.extend(lines.flat_map(|line| [line, newline]));
        }
        assert_eq!(codecs::pem(bundle.as_bytes()).unwrap(), blocks);
        let _ = codecs::pem(&damaged(random, bundle.as_bytes()));
    });
}

#[test]
fn utf_16_gives_back_its_text_however_it_is_split() {
    for_cases(300, |random| {
        let text = text(random).repeat(pick(random, &[1, 1, 20]));
        let order = pick(random, &[u16::to_le_bytes, u16::to_be_bytes]);
        let encoded: Vec<_> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(order)
            .collect();
        assert_eq!(codecs::utf16(&encoded), Some(text.into()));
        codecs::utf16(&damaged(random, &encoded));
    });
}

#[test]
fn a_console_log_gives_back_its_reports_however_it_is_split() {
    for_cases(200, |random| {
        let (mut log, mut reports) = (String::new(), Vec::new());
        for seq in 0..random.u8(1..5) {
            let json = reports.push_mut(format!(
                r#"{{"v":1,"seq":{seq},"hint":"{}"}}"#,
                encode::percent(text(random))
            ));
            log += &format!(
                "{}\r\n@ignfetch {:08x} {json}\r\n",
                text(random),
                crc32fast::hash(json.as_bytes())
            );
        }
        assert_eq!(fuzz::log(log.as_bytes()), reports);
        assert!(
            fuzz::log(&damaged(random, log.as_bytes()))
                .iter()
                .all(|found| reports.contains(found))
        );
    });
}
