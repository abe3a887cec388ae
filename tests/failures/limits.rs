//! Each stated limit, just under and far over, in a process whose memory and CPU time are capped.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;
use std::thread;

use kit::encode::{data_url, gzip};
use kit::pki::{Authority, Template};
use kit::{Behaviour, Response, Run, Sandbox, Server, Value, binary, json, pointer};

use crate::{PLAIN, config, merging, pointing_at};

/// Heap and static data within 8 MiB, and a minute of CPU, in an unoptimised build.
fn capped(sandbox: &Sandbox, pointer: &str, flags: &[&str]) -> Run {
    let launch = sandbox.fetch_pointer(pointer).once().args(flags);
    launch
        .with(|command| {
            let mut limited = Command::new("prlimit");
            limited
                .args(["--data=8388608", "--cpu=60"])
                .arg(binary("ignfetch"))
                .args(command.get_args());
            *command = limited;
        })
        .run()
}

/// `pointer_for` makes a pointer, and whatever it needs on the server, for a size.
#[track_caller]
fn holds_at(
    limit: &str,
    [under, over, far_over]: [usize; 3],
    pointer_for: impl Fn(&Server, usize) -> String,
) {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    capped(&sandbox, &pointer_for(&server, under), &[]).success();
    for size in [over, far_over] {
        capped(&sandbox, &pointer_for(&server, size), &[])
            .fails_with("CONFIG_LIMIT", json!({ "limit": limit }));
    }
}

#[test]
fn references_go_eight_levels_deep() {
    holds_at("8 levels of references", [8, 9, 500], |server, levels| {
        let leaf = server.file("/0", PLAIN);
        pointing_at(&(1..levels).fold(leaf, |child, level| {
            server.file(&format!("/{level}"), pointing_at(&child))
        }))
    });
}

#[test]
fn a_tree_has_64_documents() {
    holds_at("64 documents", [64, 65, 20_000], |server, documents| {
        let url = server.file("/leaf", PLAIN);
        let children: Vec<_> = (1..documents)
            .map(|nth| json!({"source": format!("{url}?{nth}")}))
            .collect();
        config(json!({"config": {"merge": children}}))
    });
}

#[test]
fn json_nests_1000_deep() {
    holds_at(
        "JSON depth 1,000",
        [1000, 1001, 1_000_000],
        |server, depth| {
            let nested = format!(
                r#"{{"ignition":{{"version":"3.3.0"}},"x":{}{}}}"#,
                "[".repeat(depth - 1),
                "]".repeat(depth - 1)
            );
            pointing_at(&server.file("/deep", nested))
        },
    );
}

#[test]
fn a_url_takes_8_kib() {
    holds_at(
        "8 KiB for a URL",
        [8192, 8193, 5_000_000],
        |server, length| {
            let url = server.file("/leaf", PLAIN) + "?";
            pointing_at(&(url.clone() + &"x".repeat(length - url.len())))
        },
    );
}

#[test]
fn a_response_head_takes_32_kib() {
    holds_at(
        "32 KiB for a response head",
        [32_768, 32_769, 5_000_000],
        |server, length| {
            let start = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nX-Fill: ",
                PLAIN.len()
            );
            server.play(Behaviour::Raw(
                format!(
                    "{start}{}\r\n\r\n{PLAIN}",
                    "x".repeat(length - start.len() - 4)
                )
                .into(),
            ));
            pointing_at(&server.url("/"))
        },
    );
}

#[test]
fn endless_headers_and_chunk_extensions_are_cut_off() {
    let sandbox = Sandbox::new();
    for (start, repeated) in [
        ("HTTP/1.1 200 OK\r\n", "X: y\r\n"),
        (
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;",
            "xxxxxxxx",
        ),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let flooding = thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            client.write_all(start.as_bytes()).unwrap();
            (0..1_000_000)
                .take_while(|_| client.write_all(repeated.repeat(1000).as_bytes()).is_ok())
                .count()
        });
        capped(&sandbox, &pointing_at(&url), &[])
            .fails_with("CONFIG_LIMIT", json!({"limit": "*head*"}));
        assert!(flooding.join().unwrap() < 1_000_000);
    }
}

#[test]
fn a_references_headers_take_16_kib() {
    holds_at(
        "16 KiB for a reference's headers",
        [16_384, 16_385, 5_000_000],
        |server, length| {
            let header = json!({"name": "X", "value": "x".repeat(length - "X: \r\n".len())});
            merging(json!({"source": server.file("/leaf", PLAIN), "httpHeaders": [header]}))
        },
    );
}

#[test]
fn a_no_proxy_list_takes_16_kib() {
    holds_at(
        "16 KiB for a noProxy list",
        [1024, 1025, 100_000],
        |_, items| {
            let sixteen_bytes_each: Vec<_> =
                (0..items).map(|nth| format!("{nth:010}.test")).collect();
            config(json!({"proxy": {"noProxy": sixteen_bytes_each}}))
        },
    );
}

fn trusting(pem: &str) -> String {
    config(json!({"security": {"tls": {"certificateAuthorities": [{"source": data_url(pem)}]}}}))
}

/// Each name adds 64 bytes to a certificate.
fn names_filling(bytes: usize) -> Vec<String> {
    (0..bytes / 64)
        .map(|nth| format!("{nth:057}.test"))
        .chain(["127.0.0.1".to_owned()])
        .collect()
}

fn server_with(names: &[String]) -> Template {
    Template::server(&names.iter().map(String::as_str).collect::<Vec<_>>())
}

#[test]
fn a_trusted_certificate_takes_16_kib() {
    holds_at(
        "16 KiB for a certificate",
        [15_700, 16_400, 1_000_000],
        |_, bytes| trusting(server_with(&names_filling(bytes)).self_signed().pem()),
    );
}

#[test]
fn there_can_be_256_trusted_roots() {
    let authority = Authority::new("root-ca");
    holds_at("256 trusted roots", [256, 257, 5000], |_, roots| {
        trusting(&authority.pem().repeat(roots))
    });
}

#[test]
fn a_certificate_chain_takes_64_kib() {
    let sandbox = Sandbox::new();
    let authority = Authority::new("root-ca");
    let fetch_with_chain_of = |bytes| {
        let server = sandbox.https(&authority.issue(server_with(&names_filling(bytes))));
        capped(
            &sandbox,
            &pointer("3.2.0", &server.file("/leaf", PLAIN), &authority),
            &[],
        )
    };
    fetch_with_chain_of(64_800).success();
    for bytes in [65_600, 1_000_000] {
        fetch_with_chain_of(bytes).fails_with(
            "CONFIG_LIMIT",
            json!({"limit": "64 KiB for a certificate chain"}),
        );
    }
}

#[test]
fn ten_redirects_are_followed() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    server.file("/0", PLAIN);
    for hop in 1..=100 {
        server.route(
            &format!("/{hop}"),
            Response::redirect(307, &(hop - 1).to_string()),
        );
    }
    capped(&sandbox, &pointing_at(&server.url("/10")), &[]).success();
    for start in ["/11", "/100"] {
        let run = capped(&sandbox, &pointing_at(&server.url(start)), &[]);
        run.fails_with(
            "HTTP_REDIRECT_REFUSED",
            json!({"reason": "more than 10 redirects"}),
        );
    }
}

#[test]
fn max_size_holds_for_a_declared_length_a_stream_and_a_gzip_bomb() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let padded = |bytes: usize| PLAIN.to_owned() + &" ".repeat(bytes);
    let bomb = gzip(" ".repeat(1 << 20)).repeat(4096);
    let fetch = |response, compression: Value| {
        let pointer = merging(
            json!({"source": server.route("/large", response), "compression": compression}),
        );
        capped(&sandbox, &pointer, &["--max-size", "1MiB"])
    };
    fetch(Response::ok(padded((1 << 20) - 1024)), Value::Null).success();
    for (response, compression) in [
        (Response::ok(padded(1 << 20)), Value::Null),
        (Response::ok(padded(20 << 20)).chunked(9000), Value::Null),
        (Response::ok(&bomb), json!("gzip")),
        (Response::ok(&bomb[..bomb.len() / 8]), Value::Null),
    ] {
        fetch(response, compression).fails_with("BODY_TOO_LARGE", json!({"limit": 1 << 20}));
    }
    let running = sandbox
        .fetch(&server.url("/large"))
        .args(&["--max-size", "1MiB"])
        .start();
    running.wait_for_code("BODY_TOO_LARGE").expect(
        "BODY_TOO_LARGE",
        "stuck",
        json!({"limit": 1 << 20}),
    );
}

#[test]
fn our_own_copies_do_not_count_against_max_size() {
    let sandbox = Sandbox::new();
    let server = sandbox.http();
    let of_kib = |kib: usize| {
        json!({"ignition": {"version": "3.3.0"}, "x": "y".repeat(kib << 10)}).to_string()
    };
    let merging_all = |sources: &[String]| {
        let references: Vec<_> = sources
            .iter()
            .map(|source| json!({"source": source}))
            .collect();
        crate::config(json!({"config": {"merge": references}}))
    };
    let (small, large) = (
        server.file("/small", PLAIN),
        server.file("/large", of_kib(1000)),
    );
    let middle = server.file("/middle", merging_all(&[large.clone(), small.clone()]));
    let marked = server.file("/marked", format!("\u{feff}{}", of_kib(1000)));
    let options = ["--max-size", "1MiB"];
    for source in [&large, &middle, &marked, &data_url(of_kib(740))] {
        capped(
            &sandbox,
            &merging_all(&[source.clone(), small.clone()]),
            &options,
        )
        .success();
        assert!(sandbox.out().unwrap().len() > 1 << 20);
    }
    let bomb = json!({"source": data_url(gzip(of_kib(1100))), "compression": "gzip"});
    for pointer in [merging_all(&[large, marked]), merging(bomb)] {
        capped(&sandbox, &pointer, &options).fails_with("BODY_TOO_LARGE", json!({}));
    }
}

#[test]
fn a_string_or_data_url_may_be_larger_than_all_the_memory() {
    let sandbox = Sandbox::new();
    let child = json!({"ignition": {"version": "3.3.0"}, "x": "y".repeat(9 << 20)}).to_string();
    capped(&sandbox, &pointing_at(&data_url(&child)), &[]).success();
    assert!(
        sandbox
            .out()
            .unwrap()
            .starts_with(&child.as_bytes()[..child.len() - 1])
    );
}
