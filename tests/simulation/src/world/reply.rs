//! HTTP: what the server and the sink answer, and at what pace.

use std::net::Ipv4Addr;

use super::{SINK, Surroundings};
use crate::fault::{Fault, Millis, Outage};
use crate::scenario::{Answer, Framing, Request};

const TRICKLE_PIECES: usize = 100;
const TRICKLE_GAP: Millis = 100;

pub enum Action {
    Send(Vec<u8>),
    SendTampered(Vec<u8>),
    EndTls,
    Close,
    Reset,
}

pub type Actions = Vec<(Millis, Action)>;

/// `None` until the request is whole.
pub fn to(host: Ipv4Addr, request: &[u8], around: &mut Surroundings<'_>) -> Option<Actions> {
    let (path, body) = parse(request)?;
    let refusal = around.outages(host).find_map(|outage| match outage {
        Outage::Status(status) => Some(bare(status, "")),
        Outage::Busy(seconds) => Some(bare(503, &format!("Retry-After: {seconds}\r\n"))),
        _ => None,
    });
    let whole = |bytes| {
        vec![
            (0, Action::Send(bytes)),
            (0, Action::EndTls),
            (0, Action::Close),
        ]
    };
    if host == SINK {
        around.log.delivered.extend(
            refusal
                .is_none()
                .then(|| String::from_utf8_lossy(body).into()),
        );
        return Some(whole(refusal.unwrap_or_else(|| bare(202, ""))));
    }
    let previous = around
        .log
        .requests
        .iter()
        .rfind(|earlier| earlier.path == path);
    let request = Request {
        at: around.now,
        path: path.into(),
        earlier: previous.map_or(0, |previous| previous.earlier + 1),
    };
    let answer = (around.scenario.serve)(&request);
    around.log.requests.push(request);
    Some(match refusal {
        None if answer.status == 200 => document(answer, around),
        _ => whole(refusal.unwrap_or_else(|| bare(answer.status, ""))),
    })
}

fn parse(request: &[u8]) -> Option<(&str, &[u8])> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) =
        head.parse(request).expect("the machine speaks valid HTTP")
    else {
        return None;
    };
    let promised = head
        .headers
        .iter()
        .find(|header| header.name == "Content-Length");
    let promised = promised.map_or(0, |header| {
        String::from_utf8_lossy(header.value).parse().unwrap()
    });
    Some((
        head.path?.split('?').next()?,
        request[length..].get(..promised)?,
    ))
}

fn bare(status: u16, headers: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status} \r\n{headers}Content-Length: 0\r\n\r\n").into()
}

fn document(answer: Answer, around: &mut Surroundings<'_>) -> Actions {
    let body = match answer.forgery {
        Some(forgery) if around.has(Fault::Corrupt) => forgery,
        None if around.has(Fault::Portal) => b"<html>Please log in</html>".into(),
        _ => answer.body,
    };
    let (head, mut first) = framed(body, around);
    // Inside the content, wherever the chunks' framing falls.
    let second = first.split_off(around.random.usize(..first.len().saturating_sub(10).max(1)));
    let (mut at, mut pause) = (around.now, 0);
    for fault in around.faults() {
        match fault {
            Fault::SlowHead(delay) => at = around.now + delay,
            Fault::SlowBody(delay) => pause = delay,
            _ => {}
        }
    }
    let mut actions = vec![(at, Action::Send([head.as_bytes(), &first].concat()))];
    at += pause;
    if around.has(Fault::Reset) {
        actions.push((at, Action::Reset));
        return actions;
    }
    match () {
        () if around.has(Fault::Cut) => {}
        () if around.has(Fault::Tamper) => actions.push((at, Action::SendTampered(second))),
        () if around.has(Fault::Trickle) => {
            let pieces = second
                .chunks(second.len().div_ceil(TRICKLE_PIECES))
                .zip(1..);
            actions.extend(
                pieces.map(|(piece, nth)| (at + nth * TRICKLE_GAP, Action::Send(piece.into()))),
            );
        }
        () => actions.push((at, Action::Send(second))),
    }
    // Many servers do not bother to end TLS.
    actions.extend(around.random.bool().then_some((at, Action::EndTls)));
    actions.push((at, Action::Close));
    actions
}

fn framed(body: Vec<u8>, around: &mut Surroundings<'_>) -> (String, Vec<u8>) {
    let head = |headers: &str| format!("HTTP/1.1 200 OK\r\n{headers}\r\n");
    match around.scenario.framing {
        Framing::Length => (head(&format!("Content-Length: {}\r\n", body.len())), body),
        Framing::UntilClose => (head(""), body),
        Framing::Chunked => {
            let chunks = body.chunks(around.random.usize(20..3000)).chain([&[][..]]);
            let chunks = chunks.map(|chunk| {
                [format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
            });
            (
                head("Transfer-Encoding: chunked\r\n"),
                chunks.collect::<Vec<_>>().concat(),
            )
        }
    }
}
