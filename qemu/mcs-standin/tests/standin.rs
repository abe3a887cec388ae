//! The stand-in, as seen by a plain socket and by curl.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mcs_standin::{Behaviour, Mcs, Release, Script, Server};

const SPEC_2: &str = r#"{"ignition":{"version":"2.2.0"}}"#;
const SPEC_3: &str = r#"{"ignition":{"version":"3.3.0"}}"#;

fn serve(mcs: Mcs, script: &str) -> Server {
    mcs.add_rendering("worker", SPEC_2);
    mcs.add_rendering("worker", SPEC_3);
    let script: Script = script.parse().unwrap();
    Server::start("127.0.0.1:0".parse().unwrap(), None, script, mcs.handler()).unwrap()
}

fn ask(server: &Server, line: &str, accept: &str) -> Result<String, ErrorKind> {
    let exchange = || {
        let mut stream = TcpStream::connect(server.address())?;
        let request = format!("{line} HTTP/1.1\r\nAccept: {accept}\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes())?;
        std::io::read_to_string(stream)
    };
    exchange().map_err(|error| error.kind())
}

fn get(server: &Server) -> Result<String, ErrorKind> {
    ask(server, "GET /config/worker", "*/*")
}

/// The spec served, or else the status.
fn outcome(reply: Result<String, ErrorKind>) -> String {
    let reply = reply.unwrap();
    reply.split('"').nth(5).unwrap_or(&reply[9..12]).to_owned()
}

#[test]
fn each_release_negotiates_as_the_real_one_does() {
    let asked = [
        "2.1.0",
        "2.4.0",
        "3.0.0",
        "3.1.0",
        "3.3.0",
        "3.6.0",
        "4.0.0",
        "3.2",
        "\"3.2.0\"",
    ];
    for (release, expected) in [
        (5, "2.2.0 2.2.0 2.2.0 2.2.0 2.2.0 2.2.0 2.2.0 2.2.0 2.2.0"),
        (6, "400 2.2.0 400 3.1.0 3.1.0 3.1.0 400 2.2.0 2.2.0"),
        (12, "400 2.2.0 400 3.1.0 3.2.0 3.2.0 400 2.2.0 2.2.0"),
        (18, "400 2.2.0 400 3.1.0 3.3.0 3.4.0 400 2.2.0 2.2.0"),
        (19, "400 2.2.0 400 3.1.0 3.3.0 3.5.0 400 2.2.0 2.2.0"),
        (20, "400 2.2.0 400 3.1.0 3.3.0 400 400 2.2.0 2.2.0"),
        (21, "400 2.2.0 500 3.1.0 3.3.0 3.5.0 400 2.2.0 2.2.0"),
    ] {
        let server = serve(Mcs::new(Release(release)), "");
        let served = asked.map(|spec| {
            let accept = format!("application/vnd.coreos.ignition+json;version={spec}, */*;q=0.1");
            outcome(ask(&server, "GET /config/worker", &accept))
        });
        assert_eq!(served.join(" "), expected, "4.{release}");
    }
}

#[test]
fn the_entry_of_highest_quality_decides() {
    let server = serve(Mcs::new(Release::LATEST), "");
    let accept = "application/vnd.coreos.ignition+json; version=3.1.0; q=0.5, \
                  application/vnd.coreos.ignition+json; version=3.4.0";
    assert_eq!(outcome(ask(&server, "GET /config/worker", accept)), "3.4.0");
}

#[test]
fn routes_and_methods_get_the_real_statuses() {
    let cluster = serve(Mcs::new(Release::LATEST), "");
    let bootstrap = serve(Mcs::bootstrap(Release::LATEST), "");
    for (server, line, expected) in [
        (&cluster, "GET /config/a/worker?b=c", "2.2.0"),
        (&cluster, "HEAD /config/worker", "200"),
        (&cluster, "POST /config/worker", "405"),
        (&cluster, "GET /config/wroker", "500"),
        (&cluster, "GET /healthz", "200"),
        (&cluster, "GET /worker", "404"),
        (&bootstrap, "GET /config/worker", "500"),
        (&bootstrap, "GET /config/master", "404"),
    ] {
        assert_eq!(outcome(ask(server, line, "*/*")), expected, "{line}");
    }
}

#[test]
fn a_script_plays_in_order_and_then_serves() {
    let script = "close-early@1 reset-early@1 status=503@2 cut-after=3@1 chunked=30@1 \
                  close-delimited@1 trickle=8/1ms@1 redirect=/there@1";
    let server = serve(Mcs::new(Release::LATEST), script);
    assert_eq!(get(&server), Ok(String::new()));
    assert_eq!(get(&server), Err(ErrorKind::ConnectionReset));
    assert_eq!(
        [outcome(get(&server)), outcome(get(&server))],
        ["503", "503"]
    );
    assert!(get(&server).unwrap().ends_with("\r\n\r\n{\"i"));
    assert!(get(&server).unwrap().ends_with("\r\n2\r\n}}\r\n0\r\n\r\n"));
    assert!(!get(&server).unwrap().contains("Content-Length"));
    assert!(get(&server).unwrap().ends_with(SPEC_2));
    assert!(get(&server).unwrap().contains("Location: /there\r\n"));
    assert!(
        get(&server)
            .unwrap()
            .contains("Content-Type: application/json\r\nContent-Length: 32")
    );
    assert_eq!((server.connections(), server.requests().len()), (10, 8));
}

#[test]
fn an_absent_server_refuses_and_comes_back_on_its_port() {
    let server = serve(Mcs::new(Release::LATEST), "absent");
    assert_eq!(get(&server), Err(ErrorKind::ConnectionRefused));
    server.play(Behaviour::Serve);
    let mut slow = TcpStream::connect(server.address()).unwrap();
    std::thread::sleep(Duration::from_millis(100));
    slow.write_all(b"GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        .unwrap();
    assert!(std::io::read_to_string(slow).unwrap().contains(" 200 "));
    assert_eq!(outcome(get(&server)), "2.2.0");
    server.play(Behaviour::Absent);
    assert_eq!(get(&server), Err(ErrorKind::ConnectionRefused));
    server.play("absent@50ms status=500".parse::<Script>().unwrap());
    let reply = (0..6000).find_map(|_| {
        std::thread::sleep(Duration::from_millis(20));
        get(&server).ok()
    });
    assert_eq!(outcome(Ok(reply.unwrap())), "500");
}

#[test]
fn a_stalling_server_reads_the_request_and_says_nothing() {
    let server = serve(Mcs::new(Release::LATEST), "stall");
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream
        .write_all(b"GET /config/worker HTTP/1.1\r\n\r\n")
        .unwrap();
    let request = server.wait_for(Duration::from_secs(120), |all| all.first().cloned());
    assert_eq!(request.unwrap().status, None);
    stream
        .set_read_timeout(Some(Duration::from_millis(100)))
        .unwrap();
    assert_eq!(
        stream.read(&mut [0]).unwrap_err().kind(),
        ErrorKind::WouldBlock
    );
}

#[test]
fn a_bad_script_is_refused_with_its_reason() {
    for (script, reason) in [
        ("absent@3", "a time"),
        ("nap", "nap"),
        ("stall@soon", "soon"),
    ] {
        assert!(
            script.parse::<Script>().unwrap_err().contains(reason),
            "{script}"
        );
    }
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn curl_verifies_the_commands_certificate_over_both_tls_versions() {
    let directory = tempfile::tempdir().unwrap();
    let command = |program: &str, words: &str| {
        let mut command = Command::new(program);
        command.args(words.split(' ')).current_dir(directory.path());
        command
    };
    let standin = env!("CARGO_BIN_EXE_mcs-standin");
    let pki = command(
        standin,
        "pki --dir . --name 127.0.0.1 --url https://127.0.0.1/",
    )
    .status();
    assert!(pki.unwrap().success());
    let mut serve = command(
        standin,
        "serve --listen 127.0.0.1:0 --pki . --pool p=pointer.ign",
    );
    let piped = serve
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut daemon = Daemon(piped.spawn().unwrap());
    let listening = BufReader::new(daemon.0.stderr.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let address = listening.strip_prefix("listening ").unwrap();
    let mut log = BufReader::new(daemon.0.stdout.take().unwrap()).lines();
    for version in ["--tls-max 1.2", "--tlsv1.3"] {
        let words = format!("-s --noproxy * --cacert ca.pem {version} https://{address}/config/p");
        let body = String::from_utf8(command("curl", &words).output().unwrap().stdout).unwrap();
        assert!(body.starts_with(r#"{"ignition":{"config":{"merge":[{"source":"https://"#));
        assert!(
            log.next()
                .unwrap()
                .unwrap()
                .contains(" GET /config/p 200 curl/")
        );
    }
}
