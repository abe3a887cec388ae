//! Asks the servers for one name's A and AAAA records.
//!
//! Each server has a head start over the next, so that a dead one costs its timeout only once. But
//! their answers count in order, as in Go: a later server may well give an outside address.

use core::future::poll_fn;
use core::net::{IpAddr, SocketAddr};
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use heapless::Vec;

use super::message::{DomainName, Question, RecordType, Reply};
use super::server::{Progress, Server, TYPES};
use super::{Addresses, MOST_ADDRESSES, ServerOrder};
use crate::failure::Code;
use crate::host::{Host, MOST_SERVERS};
use crate::time::{Instant, within};

const STAGGER: Duration = Duration::from_millis(300);
/// How long a family that this machine lacks is awaited, once there is an address to use.
const WAIT_FOR_OTHER_TYPE: Duration = Duration::from_millis(250);
/// How long that family, and the other servers, are awaited once one has said that there is none.
const WAIT_FOR_SECOND_OPINION: Duration = Duration::from_millis(1200);

#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    /// Not empty.
    pub servers: &'a [IpAddr],
    /// How long each server has to answer.
    pub timeout: Duration,
    pub only_tcp: bool,
    pub order: ServerOrder,
}

pub(super) enum Outcome {
    Addresses(Addresses),
    /// Go would find nothing under this name. It is of use if no other name does better.
    Lead(Lead),
    Refusal(Refusal),
}

pub(super) enum Lead {
    /// From a server after one that denied the name. With several NICs, the first may serve
    /// another network.
    SecondOpinion(Addresses),
    Alias(DomainName),
}

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub code: Code,
    pub server: IpAddr,
    pub answer: Option<&'static str>,
}

pub(super) async fn ask(host: Host<'_>, plan: Plan<'_>, name: &DomainName) -> Outcome {
    let mut exchange = Exchange::new(host, plan, name);
    while let Some((index, kind)) = poll_fn(|_| exchange.poll()).await {
        let server = &exchange.servers[index];
        let reply = {
            // Passed by value, it would take its room twice.
            let asking = pin!(server.ask_over_tcp(host, exchange.questions[kind]));
            within(host.clock, plan.timeout, asking).await.flatten()
        };
        let reply = reply.filter(|reply| *reply != Reply::Truncated);
        let failed = Reply::Failed(match plan.only_tcp {
            true => "no answer over TCP",
            false => "truncated, and no answer over TCP",
        });
        exchange.record(index, kind, reply.unwrap_or(failed));
    }
    exchange.outcome()
}

/// What has become of one question, by the first server that has not failed it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Awaited,
    NeedsTcp { server: usize },
    Answered,
    Denied,
    AllFailed,
}

struct Exchange<'a> {
    host: Host<'a>,
    plan: Plan<'a>,
    questions: [Question<'a>; 2],
    servers: Vec<Server<'a>, MOST_SERVERS>,
    /// For each question, the earliest server that has given addresses, and those.
    found: [(usize, Addresses); 2],
    alias: Option<DomainName>,
    began: Instant,
    /// When the wait for what may be of no use ends.
    grace_ends_at: Instant,
}

impl<'a> Exchange<'a> {
    fn new(host: Host<'a>, plan: Plan<'a>, name: &'a DomainName) -> Self {
        let now = host.clock.now();
        let id = host.entropy.random() as u16;
        let server = |(address, place): (&IpAddr, u32)| {
            let peer = SocketAddr::new(*address, super::PORT);
            Server::new(peer, now + STAGGER * place, plan.only_tcp)
        };
        Self {
            host,
            plan,
            questions: TYPES.map(|record_type| Question {
                id: id ^ record_type as u16,
                name,
                record_type,
            }),
            servers: plan.servers.iter().zip(0..).map(server).collect(),
            found: [const { (usize::MAX, Addresses::new()) }; 2],
            alias: None,
            began: now,
            grace_ends_at: Instant::NEVER,
        }
    }

    /// Gives the server and question to ask over TCP, or `None` when all is said.
    fn poll(&mut self) -> Poll<Option<(usize, usize)>> {
        let now = self.host.clock.now();
        let mut all_done = true;
        for index in 0..self.servers.len() {
            if all_done {
                self.servers[index].begin_by(now);
            }
            // What has come is taken before its time is up, and a new socket is watched at once.
            self.receive(index);
            self.servers[index].send(self.host, &self.questions, self.plan.timeout);
            self.receive(index);
            let server = &self.servers[index];
            all_done &= !server.progress.iter().any(Progress::is_open)
                && !server.progress.contains(&Progress::Answered);
        }
        self.pass_over_unreachable();
        let verdicts = [0, 1].map(|kind| self.verdict(kind));
        for (kind, verdict) in verdicts.into_iter().enumerate() {
            let has_route = |&address: &IpAddr| self.has_route(address);
            let grace = match verdict {
                Verdict::NeedsTcp { server } => return Poll::Ready(Some((server, kind))),
                Verdict::Answered if self.found[kind].1.iter().any(has_route) => {
                    WAIT_FOR_OTHER_TYPE
                }
                Verdict::Denied if !verdicts.contains(&Verdict::Answered) => {
                    WAIT_FOR_SECOND_OPINION
                }
                _ => continue,
            };
            self.grace_ends_at = self.grace_ends_at.min(now + grace);
        }
        let is_in_grace = now < self.grace_ends_at;
        let is_awaited = |kind: usize| {
            verdicts[kind] == Verdict::Awaited && (is_in_grace || self.needs(TYPES[kind]))
        };
        let has_lead = self.alias.is_some() || self.found.iter().any(|found| !found.1.is_empty());
        if !(is_awaited(0) || is_awaited(1) || (is_in_grace && !has_lead && !all_done)) {
            return Poll::Ready(None);
        }
        if is_in_grace {
            self.host.clock.wake_at(self.grace_ends_at);
        }
        Poll::Pending
    }

    /// An answer need not wait for an earlier server from which an ICMP error has come.
    fn pass_over_unreachable(&mut self) {
        let answering = self.found[0].0.min(self.found[1].0);
        for server in (self.servers.get_mut(..answering)).unwrap_or_default() {
            let path = || self.host.net.path(server.peer, self.began);
            if server.progress.contains(&Progress::Sent)
                && path().is_some_and(|it| it.icmp.is_some())
            {
                server.set_open_to(Progress::Silent);
            }
        }
    }

    fn verdict(&self, kind: usize) -> Verdict {
        let mut verdict = Verdict::AllFailed;
        for (index, server) in self.servers.iter().enumerate() {
            match server.progress[kind] {
                Progress::Unsent | Progress::Sent => match self.plan.order {
                    ServerOrder::AsListed => return Verdict::Awaited,
                    ServerOrder::FirstToAnswer => verdict = Verdict::Awaited,
                },
                Progress::NeedsTcp => return Verdict::NeedsTcp { server: index },
                Progress::Answered => return Verdict::Answered,
                Progress::NoData | Progress::NoSuchName => return Verdict::Denied,
                Progress::Failed(_) | Progress::Silent => {}
            }
        }
        verdict
    }

    /// Many firewalls drop AAAA queries, which need not hold up a machine without IPv6.
    fn needs(&self, record_type: RecordType) -> bool {
        let has_ipv6 = || {
            let status = self.host.net.status().unwrap_or_default();
            let mut own = status.addresses.iter();
            own.any(|own| own.cidr.address().is_ipv6())
        };
        self.plan.order == ServerOrder::AsListed && (record_type == RecordType::A || has_ipv6())
    }

    fn receive(&mut self, server: usize) {
        while let Some((kind, reply)) = self.servers[server].receive(self.host, &self.questions) {
            self.record(server, kind, reply);
        }
    }

    fn record(&mut self, server: usize, kind: usize, reply: Reply) {
        self.servers[server].progress[kind] = match reply {
            Reply::Addresses(addresses) => {
                if server < self.found[kind].0 {
                    self.found[kind] = (server, addresses);
                }
                Progress::Answered
            }
            Reply::Alias(target) => {
                self.alias.get_or_insert(target);
                Progress::NoData
            }
            Reply::NoSuchName => Progress::NoSuchName,
            Reply::NoData => Progress::NoData,
            Reply::Truncated => Progress::NeedsTcp,
            Reply::Failed(answer) => Progress::Failed(answer),
        };
    }

    fn has_route(&self, address: IpAddr) -> bool {
        self.host.net.route(address).is_some()
    }

    fn outcome(self) -> Outcome {
        let counts = [0, 1].map(|kind| self.verdict(kind) == Verdict::Answered);
        if counts.contains(&true) {
            return Outcome::Addresses(self.addresses(counts));
        }
        let others = self.addresses([true; 2]);
        if !others.is_empty() {
            return Outcome::Lead(Lead::SecondOpinion(others));
        }
        if let Some(target) = self.alias {
            return Outcome::Lead(Lead::Alias(target));
        }
        let refusals = || self.servers.iter().filter_map(refusal);
        let silence = Refusal {
            code: Code::DnsTimeout,
            server: self.servers[0].peer.ip(),
            answer: None,
        };
        let denial = refusals().find(|refusal| refusal.code == Code::DnsNxdomain);
        Outcome::Refusal(denial.or_else(|| refusals().next()).unwrap_or(silence))
    }

    /// The families that count take turns, and those with a route come first, so that neither a
    /// broken nor an absent family can crowd the other out.
    fn addresses(&self, counts: [bool; 2]) -> Addresses {
        let mut addresses = Addresses::new();
        for routable in [true, false] {
            for place in 0..MOST_ADDRESSES {
                for kind in (0..2).filter(|&kind| counts[kind]) {
                    let address = self.found[kind].1.get(place).copied();
                    if let Some(address) = address.filter(|at| self.has_route(*at) == routable) {
                        let _ = addresses.push(address);
                    }
                }
            }
        }
        addresses
    }
}

/// What a server said against the name, if anything.
fn refusal(server: &Server<'_>) -> Option<Refusal> {
    let (code, answer) = match server.progress {
        [Progress::NoSuchName, _] => (Code::DnsNxdomain, "NXDOMAIN"),
        [Progress::Failed(answer), _] => (Code::DnsServfail, answer),
        // Forwarders often fail or ignore AAAA for a name that has no address at all.
        [Progress::NoData, _] => (Code::DnsNxdomain, "no A or AAAA record"),
        _ => return None,
    };
    Some(Refusal {
        code,
        server: server.peer.ip(),
        answer: Some(answer),
    })
}
