//! What the collector turns away, and how an operator hears of it.

use std::io::Write;
use std::net::{Shutdown, TcpStream};

use kit::json;

use crate::harness::*;
use crate::http::Answer;

#[test]
fn a_wrong_token_shows_on_the_page_and_in_status() {
    let site = Site::new();
    site.write("token", "secret");
    let _collector = site.serve(&["--write-token-file=token"]);
    site.post(report("m", 1, json!({})).to_string())
        .refuses(401, "write token");
    let page = site.get("/").body;
    assert!(page.contains("without the right token") && !page.contains("No machine has reported"));
    assert_fails(
        &site.status(&[]),
        0,
        "Reports come without the right token: 127.",
    );
    assert_eq!(
        site.get("/healthz").status,
        200,
        "no stranger can make it unhealthy"
    );
}

#[test]
fn at_the_machine_limit_all_is_not_well() {
    let site = Site::new();
    let _collector = site.serve(&["--max-machines=1"]);
    site.send(&report("a", 1, reached_real_root()));
    assert!(site.get("/").body.contains("All is well"));
    assert_eq!(site.post(report("b", 1, json!({})).to_string()).status, 429);
    let page = site.get("/").body;
    assert!(page.contains("New machines are turned away") && !page.contains("All is well"));
    site.get("/healthz").refuses(503, "--max-machines");
}

#[test]
fn a_machine_that_floods_is_held_back_and_others_at_its_address_are_not() {
    let site = Site::new();
    let _collector = site.serve(&["--max-reports-per-minute=3"]);
    // It does not wait for one answer before it sends the next report.
    let answers: Vec<_> = std::thread::scope(|scope| {
        let post = |seq| site.post(report("loud", seq, json!({})).to_string());
        let posts: Vec<_> = (1..60).map(|seq| scope.spawn(move || post(seq))).collect();
        posts.into_iter().map(|post| post.join().unwrap()).collect()
    });
    let refused = answers.into_iter().find(|answer| answer.status != 202);
    refused.unwrap().refuses(429, "3 reports a minute");
    (0..10).for_each(|n| site.send(&report(&n.to_string(), 1, json!({}))));
    assert!(site.get("/").body.contains("loud keeps sending"));
}

#[test]
fn a_bad_address_gets_a_page_that_says_why() {
    let site = Site::new();
    let _collector = site.serve(&[]);
    site.send(&report("m", 1, done("files")));
    for (path, status, text) in [
        ("/?from=x", 400, "From must be a whole number"),
        ("/?state=stuk", 400, "State must be one of"),
        ("/?pool=a&pool=b", 400, "Pool is given twice"),
        ("/machine", 400, "names no machine"),
        ("/machine?id=x", 404, "No report from x"),
        ("/remove?id=m", 403, "--admin-token-file"),
        ("/?cause=TCP_REFUSED", 200, "They have got past it"),
    ] {
        let answer = site.get(path);
        assert!(
            answer.status == status && answer.body.contains(text) && answer.body.contains("<h1"),
            "{path}: {answer:?}"
        );
    }
    site.get("/v1/machines/%ff").refuses(400, "UTF-8");
}

#[test]
fn a_request_whose_reader_has_left_while_it_waited_is_dropped() {
    let site = Site::new();
    let names: String = (0..20_000).map(|n| format!("node-{n}\n")).collect();
    let _collector = site.serve(&["--expect", &site.write("expect", names)]);
    let ask = |_| {
        let mut stream = TcpStream::connect(&site.address).unwrap();
        stream
            .write_all(b"GET /?q=node HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream
    };
    let streams: Vec<_> = (0..20).map(ask).collect();
    let statuses: Vec<_> = streams
        .iter()
        .map(|stream| Answer::read(stream).unwrap().status)
        .collect();
    assert!(
        statuses.contains(&200) && statuses.contains(&408),
        "{statuses:?}"
    );
}
