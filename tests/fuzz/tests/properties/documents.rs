//! The whole intake: HTTP framing, gunzip, hash, repair, scan, the `ignition` section and the hand-off.

use fastrand::Rng;
use fuzz::SEPARATOR;
use ignfetch::failure::Code;
use kit::{encode, json};

use crate::for_cases;
use crate::generate::{damaged, pick, text};

fn config(random: &mut Rng) -> String {
    let files: Vec<_> = (0..random.u8(..6))
        .map(|_| json!({"path": text(random)}))
        .collect();
    json!({"ignition": {"version": "3.3.0"}, "storage": {"files": files}}).to_string()
}

#[test]
fn a_pinned_document_is_published_whole_or_not_at_all_however_it_is_split() {
    for_cases(200, |random| {
        let config = config(random);
        let saved = match random.u8(..5) {
            0 => format!("\u{feff}{config}\0\0").into(),
            1 => config.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            2 => encode::gzip(&config),
            _ => config.clone().into_bytes(),
        };
        let (hash, is_gzip) = (
            if random.bool() {
                encode::sha256(&saved)
            } else {
                encode::sha512(&saved)
            },
            random.bool(),
        );
        let served = if is_gzip { encode::gzip(&saved) } else { saved };
        let is_embedded = random.bool();
        let fetch = |served: &[u8]| {
            let source = if is_embedded {
                encode::data_url(served)
            } else {
                "http://192.0.2.1/".into()
            };
            let reference = json!({"source": source, "compression": is_gzip.then_some("gzip"), "verification": {"hash": hash}});
            let pointer =
                json!({"ignition": {"version": "3.3.0", "config": {"replace": reference}}})
                    .to_string();
            fuzz::fetch::config(&[pointer.as_bytes(), served].join(SEPARATOR)).published
        };
        assert_eq!(fetch(&served).unwrap(), config.as_bytes());
        match fetch(&damaged(random, &served)) {
            Ok(published) => assert_eq!(published, config.as_bytes()),
            Err(failure) => assert!(
                matches!(failure.code(), Code::HashMismatch | Code::BodyGzipCorrupt),
                "{failure}"
            ),
        }
    });
}

/// Adds the documents of a tree to `served` in the order of their fetching.
fn tree(random: &mut Rng, depth: u8, served: &mut Vec<String>) {
    let (index, count) = (served.len(), random.u8(..4 - depth));
    let references: Vec<_> = (0..count)
        .map(|nth| json!({"source": format!("http://192.0.2.1/{index}/{nth}")}))
        .collect();
    let section =
        json!({"version": pick(random, &["3.0.0", "3.3.0"]), "config": {"merge": references}});
    served.push(
        json!({"ignition": section, "note": random.bool().then(|| text(random))}).to_string(),
    );
    (0..count).for_each(|_| tree(random, depth + 1, served));
}

#[test]
fn a_tree_gives_one_self_contained_result_however_it_is_split() {
    for_cases(100, |random| {
        let mut served = Vec::new();
        tree(random, 0, &mut served);
        let input = served
            .iter()
            .map(String::as_bytes)
            .collect::<Vec<_>>()
            .join(SEPARATOR);
        fuzz::fetch::config(&input).published.unwrap();
        fuzz::fetch::config(&damaged(random, &input));
    });
}

#[test]
fn a_reply_gives_its_body_and_a_cut_one_nothing_however_it_is_split() {
    for_cases(200, |random| {
        let config = config(random).into_bytes();
        let (headers, body) = match random.u8(..3) {
            0 => (
                format!("Content-Length: {}\r\n", config.len()),
                config.clone(),
            ),
            1 => (String::new(), config.clone()),
            _ => {
                let chunks = config.chunks(random.usize(1..300)).chain([&[][..]]);
                let chunks = chunks.flat_map(|chunk| {
                    [
                        format!("{:x};a\r\n", chunk.len()).as_bytes(),
                        chunk,
                        b"\r\n",
                    ]
                    .concat()
                });
                ("Transfer-Encoding: chunked\r\n".into(), chunks.collect())
            }
        };
        let interim = pick(
            random,
            &["", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"],
        );
        let reply = [
            format!("{interim}HTTP/1.1 200 OK\r\n{headers}\r\n").into(),
            body,
        ]
        .concat();
        assert_eq!(fuzz::fetch::http(&reply), Ok(config));
        assert_eq!(
            fuzz::fetch::http(&reply[..random.usize(..reply.len())]),
            Err(Code::BodyTruncated)
        );
        let _ = fuzz::fetch::http(&damaged(random, &reply));
    });
}
