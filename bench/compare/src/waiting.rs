//! Behaviour while the MCS is away or failing.

use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use kit::{Behaviour, Response, Server, Tls, mcs_reply};

use crate::rig::{Rig, SERVER, Words, ignfetch, ignition, on_server, spawn};
use crate::table::{Table, median, milliseconds};

const TRIALS: usize = 20;
const FLEET: usize = 10;
const OUTAGE: Duration = Duration::from_secs(600);

fn start_mcs(
    rig: &Rig,
    behaviour: Behaviour,
    answer: impl Fn() -> Response + Send + Sync + 'static,
) -> (Server, String) {
    let (address, tls) = (
        format!("{SERVER}:0").parse().unwrap(),
        Tls::new(&rig.identity).unwrap(),
    );
    let server =
        on_server(|| Server::start(address, Some(tls), behaviour, move |_| answer())).unwrap();
    let pointer = rig.pointer_to(&server.url("/config/worker"));
    (server, pointer)
}

/// The trials run at once, each with a server of its own. Both programs get the same outages.
pub fn recovery(table: &mut Table) {
    let rig = Rig::new();
    // Spread evenly over two of Ignition's pauses, so that its median owes nothing to chance.
    let outages: Vec<_> = (0..TRIALS)
        .map(|trial| Duration::from_millis((15_000 + 10_000 * trial / TRIALS) as u64))
        .collect();
    let median_of = |command: &dyn Fn(&str) -> Words| {
        thread::scope(|scope| {
            let trial = |&outage| {
                let reply = Response::ok(mcs_reply("master-3.3.0.ign"));
                let (server, pointer) = start_mcs(&rig, Behaviour::Absent, move || reply.clone());
                let mut client = spawn(&command(&pointer));
                scope.spawn(move || {
                    thread::sleep(outage);
                    server.play(Behaviour::Serve);
                    let back = Instant::now();
                    assert!(client.wait().unwrap().success());
                    back.elapsed().as_secs_f64()
                })
            };
            let trials: Vec<_> = outages.iter().map(trial).collect();
            median(
                trials
                    .into_iter()
                    .map(|trial| trial.join().unwrap())
                    .collect(),
            )
        })
    };
    let (ours, stock) = (
        median_of(&|pointer| ignfetch(pointer, "kernel")),
        median_of(&ignition),
    );
    let beside = format!("Ignition {}", milliseconds(stock));
    table.row(
        "From the MCS's return to config in hand",
        &format!("{}: {:.2} times", milliseconds(ours), ours / stock),
        &beside,
        "0.12 times Ignition's",
        ours <= 0.12 * stock,
    );
}

/// A client that is retrying, and the times of its requests.
struct Machine {
    client: Child,
    requests: Arc<Mutex<Vec<Instant>>>,
    _server: Server,
}

impl Machine {
    fn start(rig: &Rig, behaviour: Behaviour, command: impl Fn(&str) -> Words) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let (server, pointer) = start_mcs(rig, behaviour, move || {
            log.lock().unwrap().push(Instant::now());
            Response::status(500)
        });
        Self {
            client: spawn(&command(&pointer)),
            requests,
            _server: server,
        }
    }

    fn cpu_percent(&mut self) -> f64 {
        assert!(
            self.client.try_wait().unwrap().is_none(),
            "it should still be retrying"
        );
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.client.id())).unwrap();
        let ticks: f64 = stat
            .split(' ')
            .skip(13)
            .take(2)
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum();
        100.0 * ticks / rustix::param::clock_ticks_per_second() as f64 / OUTAGE.as_secs_f64()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.client
            .kill()
            .and_then(|()| self.client.wait())
            .unwrap();
    }
}

pub fn load(table: &mut Table) {
    let rig = Rig::new();
    let fleet_of = |command: &dyn Fn(&str) -> Words| -> Vec<_> {
        (0..FLEET)
            .map(|_| Machine::start(&rig, Behaviour::Serve, command))
            .collect()
    };
    let on_kernel = |pointer: &str| ignfetch(pointer, "kernel");
    let (mut ours, mut stock) = (fleet_of(&on_kernel), fleet_of(&ignition));
    let mut refused = Machine::start(&rig, Behaviour::Absent, on_kernel);
    let mut on_smoltcp = Machine::start(&rig, Behaviour::Absent, |pointer| {
        ignfetch(pointer, "smoltcp")
    });
    thread::sleep(OUTAGE);

    let ([most, spread], [stock_most, stock_spread]) = (requests_of(&ours), requests_of(&stock));
    table.row(
        "Requests in 10 minutes of 500s, from the busiest of 10 machines",
        &format!("{most}; the machines' 100th requests span {spread:.1} s"),
        &format!("Ignition {stock_most}; {stock_spread:.1} s"),
        "no more than Ignition, and not in step",
        most <= stock_most && spread > 2.5,
    );
    let shares = [&mut ours[0], &mut refused, &mut on_smoltcp].map(Machine::cpu_percent);
    table.row(
        "CPU while waiting: on 500s; refused; refused through smoltcp",
        &shares.map(|share| format!("{share:.2}%")).join("; "),
        &format!("Ignition {:.2}% on 500s", stock[0].cpu_percent()),
        "under 1%",
        shares.iter().all(|&share| share < 1.0),
    );
}

/// The most requests of one machine, and how far the fleet has drifted apart by its hundredth.
fn requests_of(fleet: &[Machine]) -> [f64; 2] {
    let logs: Vec<_> = fleet
        .iter()
        .map(|machine| machine.requests.lock().unwrap().clone())
        .collect();
    let hundredths = || logs.iter().map(|log| log[99] - log[0]);
    let spread = hundredths().max().unwrap() - hundredths().min().unwrap();
    [
        logs.iter().map(Vec::len).max().unwrap() as f64,
        spread.as_secs_f64(),
    ]
}
