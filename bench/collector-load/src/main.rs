//! Sends a fleet's reports to a collector as fast as it takes them, each on a new connection, while
//! a viewer loads the page. Prints lines of `NAME VALUE`.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

const SENDERS: usize = 64;
const PAUSE_BETWEEN_VIEWS: Duration = Duration::from_millis(250);

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((load, seconds)) = Load::from_arguments(&arguments) else {
        eprintln!("usage: collector-load IP:PORT MACHINES SECONDS");
        return ExitCode::from(2);
    };
    if let Err(error) = load.measure(Duration::from_secs(seconds)) {
        eprintln!("collector-load: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

struct Load {
    collector: SocketAddr,
    machines: u64,
    /// Counts through all machines, and then again for their next reports.
    next: AtomicU64,
}

impl Load {
    fn from_arguments(arguments: &[String]) -> Option<(Self, u64)> {
        let [collector, machines, seconds] = arguments else {
            return None;
        };
        let machines = machines.parse().ok().filter(|&machines| machines > 0)?;
        let load = Self {
            collector: collector.parse().ok()?,
            machines,
            next: AtomicU64::new(0),
        };
        Some((load, seconds.parse().ok().filter(|&seconds| seconds > 0)?))
    }

    fn measure(&self, duration: Duration) -> io::Result<()> {
        // Not timed, so that every page is that of the whole fleet.
        let warm_up = self.send_while(|| self.next.load(Relaxed) < 2 * self.machines)?;
        let began = Instant::now();
        let goes_on = || began.elapsed() < duration;
        let (reports, pages) = thread::scope(|scope| {
            let pages = scope.spawn(|| self.view_while(goes_on));
            (
                self.send_while(goes_on),
                pages.join().expect("the viewer does not panic"),
            )
        });
        let (reports, pages) = (reports?, pages?);
        println!("acknowledged {}", warm_up.len() + reports.len());
        println!(
            "reports_per_second {:.0}",
            reports.len() as f64 / began.elapsed().as_secs_f64()
        );
        print_times("report", reports);
        print_times("page", pages);
        Ok(())
    }

    fn send_while(&self, goes_on: impl Fn() -> bool + Sync) -> io::Result<Vec<Duration>> {
        let send = || {
            let turn = self.next.fetch_add(1, Relaxed);
            self.timed(
                "POST /v1/reports",
                &report(turn % self.machines, turn / self.machines),
                202,
            )
        };
        let sender = || std::iter::from_fn(|| goes_on().then(send)).collect::<io::Result<Vec<_>>>();
        thread::scope(|scope| {
            let senders: Vec<_> = (0..SENDERS).map(|_| scope.spawn(sender)).collect();
            let times = senders
                .into_iter()
                .map(|sender| sender.join().expect("senders do not panic"));
            Ok(times.collect::<io::Result<Vec<_>>>()?.concat())
        })
    }

    fn view_while(&self, goes_on: impl Fn() -> bool) -> io::Result<Vec<Duration>> {
        let mut times = Vec::new();
        while goes_on() {
            times.push(self.timed("GET /", "", 200)?);
            thread::sleep(PAUSE_BETWEEN_VIEWS);
        }
        Ok(times)
    }

    /// From connecting to the answer's last byte.
    fn timed(&self, line: &str, body: &str, status: u16) -> io::Result<Duration> {
        let (host, length) = (self.collector, body.len());
        let request = format!(
            "{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        let (began, mut answer) = (Instant::now(), String::new());
        let mut stream = TcpStream::connect(host)?;
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)?;
        if !answer.starts_with(&format!("HTTP/1.1 {status} ")) {
            return Err(io::Error::other(format!(
                "{line} was answered with: {answer}"
            )));
        }
        Ok(began.elapsed())
    }
}

fn print_times(name: &str, mut times: Vec<Duration>) {
    times.sort();
    for (label, percent) in [("median", 50), ("p99", 99), ("max", 100)] {
        if let Some(time) = times.get(times.len().saturating_sub(1) * percent / 100) {
            println!("{name}_{label}_ms {}", time.as_millis());
        }
    }
}

/// Half the fleet is stuck on one of three faults. The other half has its config, in one of two
/// renderings so that the collector has drift to work out, and is in a long `files` stage.
fn report(machine: u64, seq: u64) -> String {
    const FAULTS: [&str; 3] = ["TLS_CLOSED_EARLY", "HTTP_5XX", "CERT_UNKNOWN_CA"];
    let [.., a, b, c] = machine.to_be_bytes();
    let (mac, pool) = (
        format!("52:54:00:{a:02x}:{b:02x}:{c:02x}"),
        format!("pool-{}", machine % 5),
    );
    let target =
        format!(r#""url":"https://api-int.demo.test:22623/config/{pool}","pool":"{pool}""#);
    let news = match (seq, machine % 2) {
        (0, _) => r#""event":"start","state":"running","stage":"fetch""#.into(),
        (_, 0) => format!(
            r#""event":"{}","state":"stuck","stage":"fetch","code":"{}","attempt":{seq},"for_ms":{},{target},"evidence":{{"peer":"192.0.2.5:22623"}},"hint":"The load balancer may have no server behind it. Check its back ends.""#,
            if seq == 1 { "failure" } else { "heartbeat" },
            FAULTS[machine as usize % FAULTS.len()],
            (seq - 1) * 1000,
        ),
        (1, _) => format!(
            r#""event":"done","state":"ok","stage":"fetch",{target},"evidence":{{"bytes":570112,"sha512":"{machine:0128x}","spec":"3.5.0","inner_spec":"3.5.0","rendered":"rendered-{pool}-{:032x}"}}"#,
            machine / 2 % 2,
        ),
        _ => r#""event":"heartbeat","state":"running","stage":"files""#.into(),
    };
    // Scattered like real boot ids, which is the hard case for the database's index.
    let boot_id = u128::from(machine + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    format!(
        r#"{{"v":1,"boot_id":"{boot_id:032x}","seq":{seq},"uptime_ms":{},"heartbeat_s":30,"version":"0.1.0","machine":{{"id":"{mac}","arch":"x86_64","os":"rhcos 9.6","ignition":"2.21.0","hostname":"node-{machine}.demo.test","addresses":["10.{a}.{b}.{c}"],"macs":["{mac}"]}},{news}}}"#,
        5000 + seq * 1000,
    )
}
