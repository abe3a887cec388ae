//! Response heads, as sloppy servers and proxies write them.

use fastrand::Rng;
use kit::Behaviour;

use super::{Case, Leeway, expect, pick, try_seeds};
use crate::world::{World, config, leaf, merge};

/// `$N` stands for the body's length, and `\n` for the line ending.
#[derive(Debug)]
struct Reply {
    head: String,
    line_end: &'static str,
    /// What follows each chunk's size, if the body is in chunks.
    chunk_suffix: Option<&'static str>,
}

impl Case for Reply {
    fn stage(&self, world: &World) -> String {
        let body = leaf("a");
        let head = format!("{}\n\n", self.head).replace('\n', self.line_end);
        let mut text = head.replace("$N", &body.len().to_string());
        match self.chunk_suffix {
            None => text += &body,
            Some(suffix) => {
                for chunk in [&body[..26], &body[26..], ""] {
                    text += &format!("{:X}{suffix}\r\n{chunk}\r\n", chunk.len());
                }
            }
        }
        let latin_1 = text.chars().map(|c| u8::try_from(c).unwrap());
        world.http.play(Behaviour::Raw(latin_1.collect()));
        world.expand(&config("x", "3.3.0", &merge(&["$HTTP/a"])))
    }

    fn leeway(&self) -> Leeway {
        Leeway {
            may_accept_more: true,
            ..Leeway::default()
        }
    }
}

const STATUS_LINES: &[&str] = &[
    "HTTP/1.1 200 OK",
    "HTTP/1.1 200",
    "HTTP/1.1   200   Quite  all right ",
    "HTTP/1.1 200 \u{e7}a va\u{1}",
    "HTTP/1.0 200 OK",
    "HTTP/1.2 200 OK",
    "HTTP/2.0 200 OK",
    "HTTP/1.1 100 Continue\n\nHTTP/1.1 200 OK",
    "HTTP/1.1 103 Early Hints\nContent-Length: 7\n\nHTTP/1.1 200 OK",
    "HTTP/1.1 200 OK",
    "HTTP/2 200",
    "HTTP/1.1 200OK",
];
const LENGTHS: &[&str] = &[
    "Content-Length: $N",
    "content-length:$N",
    "Content-Length: \t00$N ",
    "Content-Length:\n  $N",
    "Content-Length: $N\nCONTENT-LENGTH: $N",
    "Content-Length:",
    "Content-Length : 3",
    "Connection: close",
    "Content-Length: $N\nContent-Length: 3",
    "Content-Length: +$N",
];
const CODINGS: &[&str] = &[
    "Transfer-Encoding: chunked",
    "transfer-encoding:  Chunked ",
    "Transfer-Encoding:\n\tchunked",
    "Content-Length: 3\nTransfer-Encoding: chunked",
    "Transfer-Encoding: identity, chunked",
];
const OTHER_LINES: &[&str] = &[
    "Server: a\u{0}b",
    "X-Note: \u{1b}[0m\u{7f}\u{ff}",
    "X-Note: a\rb",
    "X Forwarded By: proxy",
    "X-(Odd)/Name\u{e9}: 1",
    ": no name",
    "X-Empty:",
    "X-Folded: one\n Content-Length: 3\n\tthree",
    "Content-Type: text/html",
    "Content-Encoding: identity",
    "Location: /elsewhere",
    "Transfer-Encoding : chunked",
    "Retry-After: soon",
    "no colon",
];

fn draw(rng: &mut Rng) -> Reply {
    let is_chunked = rng.u8(..3) == 0;
    let mut lines = vec![pick(rng, if is_chunked { CODINGS } else { LENGTHS })];
    for _ in 0..rng.u8(..4) {
        lines.push(pick(rng, OTHER_LINES));
    }
    rng.shuffle(&mut lines);
    lines.insert(0, pick(rng, STATUS_LINES));
    Reply {
        head: lines.join("\n"),
        line_end: pick(rng, &["\r\n", "\r\n", "\n"]),
        chunk_suffix: is_chunked.then(|| pick(rng, &["", " ", ";note=\"a;b\""])),
    }
}

#[test]
fn generated_heads_are_read_as_go_reads_them() {
    try_seeds(&World::new(), 0..60, draw);
}

#[test]
fn heads_that_only_a_lenient_parser_takes() {
    let world = World::new();
    for head in [
        "HTTP/2.0 200 OK",
        "HTTP/1.1 200 OK\nX Forwarded By: proxy\n: no name\nServer: a\u{0}b",
        "HTTP/1.1 200 OK\nContent-Length:",
        "HTTP/1.1 200 OK\nContent-Length : 3",
        "HTTP/1.0 200 OK\nTransfer-Encoding: chunked",
        &format!("HTTP/1.1 200 OK{}", "\nA: 1".repeat(2000)),
    ] {
        let reply = Reply {
            head: head.into(),
            line_end: "\r\n",
            chunk_suffix: None,
        };
        expect(&world, &reply, Ok("x a"));
    }
}
