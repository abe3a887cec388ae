//! Places for reports to arrive. When dropped, each checks all that it received.

use std::net::UdpSocket;
use std::ops::Deref;
use std::thread;

use crate::pki::Identity;
use crate::{Behaviour, PATIENCE, Report, Request, Response, Sandbox, Server, Tls, assert_clean};

/// Answers 202. Also a [`Server`], so that it can be scripted to misbehave.
pub struct HttpSink(Server);

/// Receives RFC 5424 messages over UDP.
pub struct SyslogSink {
    socket: UdpSocket,
    messages: Vec<String>,
}

impl Sandbox {
    pub fn sink(&self) -> HttpSink {
        self.sink_at("127.0.0.1:0", None)
    }

    /// Speaks HTTPS if given an identity.
    pub fn sink_at(&self, address: &str, identity: Option<&Identity>) -> HttpSink {
        let tls = identity.map(|identity| Tls::new(identity).expect("a usable key"));
        let accept = |_: &Request| Response::status(202);
        let server = Server::start(self.claim(address), tls, Behaviour::Serve, accept);
        HttpSink(server.expect("the port is free"))
    }

    pub fn syslog_sink(&self) -> SyslogSink {
        let socket = UdpSocket::bind("127.0.0.1:0").expect("loopback is up");
        socket
            .set_read_timeout(Some(PATIENCE))
            .expect("a valid timeout");
        SyslogSink {
            socket,
            messages: Vec::new(),
        }
    }
}

impl HttpSink {
    /// The value for `--report`.
    pub fn url(&self) -> String {
        self.0.url("/v1/reports")
    }

    /// Those that it accepted.
    pub fn reports(&self) -> Vec<Report> {
        accepted(&self.0.requests()).collect()
    }

    /// A sender that missed an answer sends again, and the two copies may arrive far apart.
    pub fn reports_without_repeats(&self) -> Vec<Report> {
        let mut first = Vec::new();
        for report in self.reports() {
            if !first.contains(&report) {
                first.push(report);
            }
        }
        first
    }

    #[track_caller]
    pub fn wait_for_report(&self, wanted: impl Fn(&Report) -> bool) -> Report {
        match self
            .0
            .wait_for(PATIENCE, |requests| accepted(requests).find(&wanted))
        {
            Some(report) => report,
            None => panic!(
                "the sink never got the report wanted, only {:#?}",
                self.reports()
            ),
        }
    }

    #[track_caller]
    pub fn wait_for_code(&self, code: &str) -> Report {
        self.wait_for_report(|report| report.code() == code)
    }
}

impl Deref for HttpSink {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

impl Drop for HttpSink {
    fn drop(&mut self) {
        if !thread::panicking() {
            for request in self.0.requests() {
                report_in(&request);
            }
        }
    }
}

impl SyslogSink {
    /// The value for `--report`.
    pub fn url(&self) -> String {
        format!(
            "syslog://{}",
            self.socket.local_addr().expect("it is bound")
        )
    }

    /// Every message so far, whole.
    pub fn messages(&mut self) -> &[String] {
        self.socket.set_nonblocking(true).expect("a socket");
        while self.receive() {}
        self.socket.set_nonblocking(false).expect("a socket");
        &self.messages
    }

    pub fn reports(&mut self) -> Vec<Report> {
        let json = |message: &String| Some(Report::parse(&message[message.find('{')?..]));
        self.messages().iter().filter_map(json).collect()
    }

    #[track_caller]
    pub fn wait_for_report(&mut self, wanted: impl Fn(&Report) -> bool) -> Report {
        loop {
            if let Some(report) = self.reports().into_iter().find(&wanted) {
                return report;
            }
            assert!(
                self.receive(),
                "syslog never got the report wanted: {:#?}",
                self.messages
            );
        }
    }

    fn receive(&mut self) -> bool {
        let mut datagram = vec![0; 64 << 10];
        let Ok(length) = self.socket.recv(&mut datagram) else {
            return false;
        };
        let message = String::from_utf8_lossy(&datagram[..length]).into_owned();
        assert_clean(&message);
        self.messages.push(message);
        true
    }
}

impl Drop for SyslogSink {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.reports();
        }
    }
}

fn accepted(requests: &[Request]) -> impl Iterator<Item = Report> {
    requests
        .iter()
        .filter(|request| matches!(request.status, Some(200..300)))
        .map(report_in)
}

fn report_in(request: &Request) -> Report {
    Report::parse(String::from_utf8_lossy(&request.body).trim_end())
}
