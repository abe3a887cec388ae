use super::*;
use crate::failure::{Code, Evidence, Failure};
use crate::report::entry::Entry;
use crate::report::outbox::{Courier, Next, Undelivered};

/// A sink, and the way to it.
#[derive(Default)]
struct Peer {
    fault: Cell<Option<(Code, Next)>>,
    takes: Cell<Duration>,
    tried_at: RefCell<Vec<u64>>,
    received: RefCell<Vec<Value>>,
}

impl Courier for (&World, &Peer) {
    async fn send(&mut self, entry: &Entry) -> Result<(), Undelivered> {
        let (world, peer) = *self;
        peer.tried_at.borrow_mut().push(world.now().as_millis());
        sleep(world, peer.takes.get()).await;
        if let Some((code, next)) = peer.fault.get() {
            let failure = Failure::new(code);
            return Err(Undelivered { failure, next });
        }
        peer.received.borrow_mut().push(parse(&entry.json));
        Ok(())
    }
}

const NETWORK_DOWN: Option<(Code, Next)> = Some((Code::NetNoAddress, Next::RetrySoon));

const BUSY: Option<(Code, Next)> = Some((Code::Http4xx, Next::RetryAfter(Duration::from_secs(1))));

/// Runs one process with one sink.
fn process(
    world: &World,
    peer: &Peer,
    store: Option<&dyn PendingStore>,
    story: impl AsyncFnOnce(&Reporter<'_>),
) {
    let mut queue = Queue::new();
    let sink = Sink::parse("http://me:CANARY@sink/r?CANARY").unwrap();
    let outboxes = [Outbox::new(sink, &mut queue, store, world)];
    let reporter = world.reporter(&outboxes);
    let failed = |failure: &Failure| reporter.mention_once(&outboxes[0], &failure.code());
    let mut courier = (world, peer);
    let delivery = outboxes[0].deliver(&mut courier, world, &failed);
    world.run(story(&reporter), select(reporter.heartbeats(), delivery));
}

#[test]
fn after_an_outage_the_first_failure_and_the_latest_state_arrive_with_a_count_of_the_rest() {
    let (world, peer) = (World::default(), Peer::default());
    peer.fault.set(NETWORK_DOWN);
    process(&world, &peer, None, async |reporter| {
        reporter.start("fetch");
        reporter.failing(&Failure::new(Code::NetNoCarrier));
        for code in [Code::DnsTimeout, Code::TcpTimeout].repeat(50) {
            reporter.failing(&Failure::new(code));
            world.pass(100).await;
        }
        peer.fault.set(None);
        world.pass(3).await;
    });
    let (received, made) = (peer.received.borrow(), world.reports.borrow());
    assert_eq!(
        story(&received[..2]),
        ["start running", "failure waiting NET_NO_CARRIER"]
    );
    assert!(received.is_sorted_by_key(|report| report["seq"].as_u64()));
    let last = received.last().unwrap();
    assert_eq!(last["seq"], made.len());
    assert_eq!(last["dropped"], made.len() - received.len());
    let mention = "cannot report to http://sink/r: NET_NO_ADDRESS\n";
    assert_eq!(world.console.borrow().matches(mention).count(), 1);
}

#[test]
fn a_flood_of_warnings_displaces_neither() {
    let (world, peer) = (World::default(), Peer::default());
    process(&world, &peer, None, async |reporter| {
        reporter.enter("fetch");
        reporter.failing(&Failure::new(Code::NetNoCarrier));
        reporter.failing(&Failure::new(Code::Http5xx));
        (0..100).for_each(|n| reporter.warn(&Failure::new(Code::ArgsInvalid).number("line", n)));
        world.pass(1).await;
    });
    let expected = ["failure waiting NET_NO_CARRIER", "failure waiting HTTP_5XX"];
    assert_eq!(story(&peer.received.borrow()[..2]), expected);
}

#[test]
fn a_network_that_is_still_starting_is_not_worth_a_mention() {
    let (world, peer) = (World::default(), Peer::default());
    peer.fault.set(NETWORK_DOWN);
    process(&world, &peer, None, async |reporter| {
        reporter.start("fetch");
        world.pass(5).await;
        peer.fault.set(None);
        reporter.flush(Duration::from_secs(1), Retries::Once).await;
    });
    assert_eq!(peer.received.borrow().len(), 1);
    assert!(!world.console.borrow().contains("cannot report"));
}

#[test]
fn a_struggling_sink_is_given_the_room_that_it_asks_for() {
    let asked = Next::RetryAfter(Duration::from_secs(120));
    let at_once = Next::RetryAfter(Duration::ZERO);
    for (next, gaps) in [
        (Next::BackOff, 24_000..=30_000),
        (at_once, 24_000..=30_000),
        (asked, 120_000..=121_000),
    ] {
        let (world, peer) = (World::default(), Peer::default());
        peer.fault.set(Some((Code::Http5xx, next)));
        process(&world, &peer, None, async |reporter| {
            reporter.start("fetch");
            world.pass(3600).await;
        });
        let tried_at = peer.tried_at.borrow();
        assert!(
            tried_at[7..]
                .windows(2)
                .all(|pair| gaps.contains(&(pair[1] - pair[0])))
        );
    }
}

#[test]
fn a_report_that_is_rejected_does_not_hold_up_the_next() {
    let (world, peer) = (World::default(), Peer::default());
    peer.fault.set(Some((Code::Http4xx, Next::Skip)));
    process(&world, &peer, None, async |reporter| {
        reporter.start("fetch");
        world.pass(1).await;
        peer.fault.set(None);
        reporter.succeeded(&Evidence::new());
        world.pass(1).await;
    });
    assert_eq!(story(&peer.received.borrow()), ["done ok"]);
    assert_eq!(peer.received.borrow()[0]["dropped"], 1);
}

#[test]
fn a_whole_boot_waits_for_a_sink_that_is_busy_and_arrives_in_order() {
    let (world, peer, store) = (World::default(), Peer::default(), RefCell::default());
    peer.fault.set(BUSY);
    for stage in crate::stage::OF_A_BOOT {
        process(&world, &peer, Some(&store), async |reporter| {
            reporter.expect_more(Some(true));
            reporter.start(stage);
            (Code::ALL[..4].iter()).for_each(|code| reporter.failing(&Failure::new(*code)));
            reporter.succeeded(&Evidence::new());
            reporter.flush(Duration::from_secs(1), Retries::Once).await;
        });
    }
    assert!(store.borrow().len() <= Queue::LONGEST_TEXT);
    peer.fault.set(None);
    process(&world, &peer, Some(&store), async |reporter| {
        reporter.delivered().await
    });
    assert_eq!(peer.received, world.reports);
}

#[test]
fn a_process_without_a_successor_waits_for_a_busy_or_slow_sink_but_not_for_ever() {
    for (busy_s, takes_ms, arrive) in [(4, 0, 6), (0, 900, 6), (3600, 0, 0), (0, 60_000, 0)] {
        let (world, peer) = (World::default(), Peer::default());
        peer.fault.set(BUSY);
        peer.takes.set(Duration::from_millis(takes_ms));
        process(&world, &peer, None, async |reporter| {
            reporter.expect_no_successor();
            reporter.start("fetch");
            (Code::ALL[..4].iter()).for_each(|code| reporter.failing(&Failure::new(*code)));
            reporter.succeeded(&Evidence::new());
            let recovery = async {
                world.pass(busy_s).await;
                peer.fault.set(None);
                core::future::pending::<()>().await;
            };
            select(
                recovery,
                reporter.flush(Duration::from_secs(1), Retries::Once),
            )
            .await;
        });
        assert_eq!(peer.received.borrow().len(), arrive);
        assert!(world.now().as_millis() <= if takes_ms > 1000 { 1000 } else { 11_000 });
    }
}

#[test]
fn a_long_wait_at_the_end_does_not_hammer_a_sink_that_asks_for_a_pause() {
    let (world, peer) = (World::default(), Peer::default());
    peer.fault.set(Some((
        Code::Http4xx,
        Next::RetryAfter(Duration::from_secs(10)),
    )));
    process(&world, &peer, None, async |reporter| {
        reporter.succeeded(&Evidence::new());
        reporter
            .flush(Duration::from_secs(15), Retries::UntilLimit)
            .await;
    });
    assert!((2..=3).contains(&peer.tried_at.borrow().len()));
}

#[test]
fn the_end_waits_for_a_hanging_sink_only_to_the_limit_and_for_a_refusing_one_not_at_all() {
    let refusing = Some((Code::TcpRefused, Next::RetrySoon));
    for (fault, takes_s, retries, waited_ms, why) in [
        (None, 60, Retries::Once, 1000, "no answer in time"),
        (refusing, 0, Retries::Once, 0, "TCP_REFUSED"),
        (NETWORK_DOWN, 0, Retries::Once, 0, "NET_NO_ADDRESS"),
        (NETWORK_DOWN, 0, Retries::UntilLimit, 1000, "NET_NO_ADDRESS"),
    ] {
        let (world, peer) = (World::default(), Peer::default());
        peer.fault.set(fault);
        peer.takes.set(Duration::from_secs(takes_s));
        process(&world, &peer, None, async |reporter| {
            reporter.succeeded(&Evidence::new());
            reporter.flush(Duration::from_secs(1), retries).await;
        });
        assert_eq!(world.now().as_millis(), waited_ms);
        assert!(world.console.borrow().ends_with(&format!("{why}\n")));
    }
}

#[test]
fn the_result_overtakes_a_backlog_that_would_outlast_the_process() {
    let (world, peer) = (World::default(), Peer::default());
    peer.takes.set(Duration::from_millis(400));
    process(&world, &peer, None, async |reporter| {
        reporter.start("fetch");
        (Code::ALL[..8].iter()).for_each(|code| reporter.failing(&Failure::new(*code)));
        reporter.succeeded(&Evidence::new());
        reporter.flush(Duration::from_secs(1), Retries::Once).await;
    });
    assert_eq!(story(&peer.received.borrow()), ["start running", "done ok"]);
}

#[test]
fn the_result_does_not_wait_behind_an_attempt_that_has_long_hung() {
    let (world, peer) = (World::default(), Peer::default());
    peer.takes.set(Duration::from_secs(20));
    process(&world, &peer, None, async |reporter| {
        reporter.start("fetch");
        world.pass(5).await;
        peer.takes.set(Duration::ZERO);
        reporter.succeeded(&Evidence::new());
        reporter.flush(Duration::from_secs(1), Retries::Once).await;
    });
    assert_eq!(story(&peer.received.borrow()), ["done ok", "start running"]);
}

impl PendingStore for RefCell<String> {
    fn keep(&self, _sink: u32, lines: Option<&dyn Display>) {
        self.replace(lines.map(ToString::to_string).unwrap_or_default());
    }

    fn adopt(&self, _sink: u32, visit: &mut dyn FnMut(&str)) {
        self.take().lines().for_each(visit);
    }
}

#[test]
fn the_next_process_delivers_what_is_left_whole_in_the_store() {
    let (world, peer, store) = (World::default(), Peer::default(), RefCell::default());
    process(&world, &peer, Some(&store), async |reporter| {
        reporter.start("fetch");
        reporter.failing(&Failure::new(Code::NetNoCarrier));
        reporter.failing(&Failure::new(Code::NetNoAddress));
    });
    store.replace_with(|text: &mut String| text.replace("NET_NO_ADDRESS", "NET_NO_ADDR"));
    process(&world, &peer, Some(&store), async |reporter| {
        reporter.succeeded(&Evidence::new());
        world.pass(1).await;
    });
    let expected = ["start running", "failure waiting NET_NO_CARRIER", "done ok"];
    assert_eq!(story(&peer.received.borrow()), expected);
    assert_eq!(*store.borrow(), "");
}
