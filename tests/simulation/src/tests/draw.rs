//! From a seed to a scenario.

use fastrand::Rng;
use kit::{encode, json};

use crate::fault::{Episode, Fault, Millis, Outage, SECOND};
use crate::scenario::{
    Answer, CA_PATH, Framing, SECRET, Scenario, document, forged, pinned, referring, url,
};
use crate::world::{ROUTER, SINK};

const PATH: &str = "/config/worker";

/// How the machine comes to its config.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Its URL is the source.
    Direct,
    /// A pointer merges it.
    Merge,
    /// A pointer leads to a document on the server, which is replaced by it.
    Chain,
}

pub struct Drawn {
    pub scenario: Scenario,
    pub shape: Shape,
    pub config: String,
}

pub fn draw(seed: u64) -> Drawn {
    let random = &mut Rng::with_seed(seed);
    let shape = pick(random, &[Shape::Direct, Shape::Merge, Shape::Chain]);
    let longest = pick(random, &[1000, 1000, 5000, 5000, 40_000]);
    let config = document(random.usize(..longest));
    let (is_tls, by_name, has_hash) = (random.u8(..4) == 0, random.u8(..4) > 0, random.u8(..3) > 0);
    let is_gzip = shape != Shape::Direct && random.u8(..4) == 0;

    let address = url(is_tls, by_name, PATH);
    let mut reference = if has_hash {
        pinned(&address, &config)
    } else {
        json!({"source": address})
    };
    reference["compression"] = json!(is_gzip.then_some("gzip"));
    let packed = |text: &str| {
        if is_gzip {
            encode::gzip(text)
        } else {
            text.into()
        }
    };
    // A portal's page in place of gzip is BODY_GZIP_CORRUPT, so such a document counts as checked.
    let forgery = (has_hash || is_gzip).then(|| {
        packed(&if has_hash {
            forged(&config)
        } else {
            config.clone()
        })
    });
    let answer = Answer {
        forgery,
        ..Answer::ok(packed(&config))
    };

    let mut scenario = Scenario {
        seed,
        cmdline: cmdline(random),
        ..Scenario::of_pool("worker")
    };
    let parent = Answer::ok(referring("replace", reference.clone()));
    scenario.serve = Box::new(move |request| {
        if request.path == PATH {
            &answer
        } else {
            &parent
        }
        .clone()
    });
    match shape {
        Shape::Merge => scenario.pointer = referring("merge", json!([reference])),
        Shape::Chain => {
            scenario.pointer = referring(
                "replace",
                json!({"source": url(is_tls, by_name, "/parent.ign")}),
            )
        }
        Shape::Direct => {
            scenario.source = address;
            scenario.cmdline += &format!(" ignfetch.ca={CA_PATH}");
            scenario
                .cmdline
                .extend(has_hash.then(|| format!(" ignfetch.hash={}", encode::sha256(&config))));
        }
    }
    scenario.framing = pick(
        random,
        &[Framing::Length, Framing::Chunked, Framing::UntilClose],
    );
    scenario.has_tls_1_3 = random.u8(..4) > 0;
    scenario.latency = pick(random, &[1, 1, 5, 40]);
    scenario.lease_s = pick(random, &[10, 30, 60]);
    scenario.episodes = episodes(random);
    Drawn {
        scenario,
        shape,
        config,
    }
}

fn cmdline(random: &mut Rng) -> String {
    let sinks = match random.u8(..16) {
        ..4 => String::new(),
        4..7 => format!("ignfetch.report=syslog://{SINK}"),
        7..13 => format!("ignfetch.report=http://{SINK}/"),
        13..15 => format!("ignfetch.report=http://{SINK}/ ignfetch.report=syslog://{SINK}"),
        _ => format!("ignfetch.report=https://{SINK}/ ignfetch.report-ca={CA_PATH}"),
    };
    let ip = match random.u8(..4) {
        0 => format!("ip=192.0.2.9::{ROUTER}:24::eth0:none nameserver={ROUTER}"),
        _ => "ip=dhcp".into(),
    };
    format!("{ip} {sinks} ignfetch.report-token={SECRET}")
}

/// Each begins while an earlier one lasts or just after it, or else the boot would be over.
fn episodes(random: &mut Rng) -> Vec<Episode> {
    let (count, mut busy_until): (usize, Millis) = (random.usize(1..=6), 0);
    let episode = |_| {
        let start = match random.u8(..3) {
            0 if busy_until > 0 => random.u64(..busy_until),
            1 => busy_until + random.u64(..30),
            _ => busy_until,
        };
        let longest = pick(random, &[2, 15, 40]) * SECOND;
        let end = start + random.u64(1..longest);
        busy_until = busy_until.max(end);
        fault(random).during(start..end)
    };
    (0..count).map(episode).collect()
}

fn fault(random: &mut Rng) -> Fault {
    use Fault::*;
    let (percent, delay, days) = (
        random.u8(1..60),
        random.u64(..30 * SECOND),
        pick(random, &[-20_000, -200, 200, 9000]),
    );
    let (server, sink) = (Server(outage(random)), Sink(outage(random)));
    let link = [
        NoCarrier,
        Loss(percent),
        Loss(percent),
        Noise(percent),
        Disorder,
        MtuBlackHole,
    ];
    let services = [
        DhcpSilent,
        LeaseRevoked,
        DnsSilent,
        DnsNxdomain,
        DnsServfail,
        ClockJump(days),
        sink,
        sink,
    ];
    let replies = [
        WrongCertificate,
        SlowHead(delay),
        SlowBody(delay),
        Trickle,
        Cut,
        Reset,
        Corrupt,
        Corrupt,
        Tamper,
        Portal,
    ];
    pick(
        random,
        &[&link[..], &services, &[server; 8], &replies].concat(),
    )
}

fn outage(random: &mut Rng) -> Outage {
    use Outage::*;
    let (status, seconds) = (pick(random, &[403, 404, 429, 500, 503]), random.u64(..20));
    pick(
        random,
        &[
            Off,
            Filtered,
            Restarting,
            Restarting,
            NoBackend,
            Mute,
            Status(status),
            Status(500),
            Busy(seconds),
        ],
    )
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
