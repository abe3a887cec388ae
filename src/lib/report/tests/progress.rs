use super::*;
use crate::failure::{Clue, Code, Evidence, Failure, State};
use crate::progress::{Observer, Target};

#[test]
fn only_a_new_code_or_state_is_a_failure_report() {
    let world = World::default();
    let reporter = world.reporter(&[]);
    reporter.start("fetch");
    for code in [
        Code::TcpRefused,
        Code::TcpRefused,
        Code::Http5xx,
        Code::Http5xx,
    ] {
        reporter.failing(&Failure::new(code));
    }
    reporter.failing(&Failure::new(Code::Http5xx).starting_as(State::Stuck));
    for _ in 0..2 {
        reporter.warn(&Failure::new(Code::BodyRepaired));
    }
    reporter.succeeded(&Evidence::new());
    let expected = [
        "start running",
        "failure waiting TCP_REFUSED",
        "failure waiting HTTP_5XX",
        "failure stuck HTTP_5XX",
        "warning stuck BODY_REPAIRED",
        "done ok",
    ];
    assert_eq!(story(&world.reports.borrow()), expected);
    assert_eq!(reporter.last_code(), Some(Code::Http5xx));
}

#[test]
fn heartbeats_are_jittered_never_late_and_end_with_success() {
    let world = World::default();
    let reporter = world.reporter(&[]);
    let hour_of_hanging = async {
        reporter.start("disks");
        world.pass(3600).await;
        reporter.succeeded(&Evidence::new());
        world.pass(3600).await;
    };
    world.run(hour_of_hanging, reporter.heartbeats());
    let reports = world.reports.borrow();
    let (done, before) = reports.split_last().unwrap();
    assert_eq!(
        (&done["event"], &done["for_ms"]),
        (&"done".into(), &3_600_000.into())
    );
    let times: Vec<_> = before
        .iter()
        .map(|r| r["uptime_ms"].as_u64().unwrap())
        .collect();
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps.len() >= 120 && gaps.iter().any(|gap| *gap != gaps[0]));
    assert!(gaps.iter().all(|gap| (24_000..=30_000).contains(gap)));
}

#[test]
fn a_final_failure_is_repeated_for_as_long_as_the_process_stays() {
    let world = World::default();
    let reporter = world.reporter(&[]);
    let staying = async {
        reporter.enter("fetch");
        reporter.failed(&Failure::new(Code::HashMismatch));
        world.pass(40).await;
    };
    world.run(staying, reporter.heartbeats());
    let expected = [
        "done failed HASH_MISMATCH",
        "heartbeat failed HASH_MISMATCH",
    ];
    assert_eq!(story(&world.reports.borrow()), expected);
}

#[test]
fn any_screenful_of_a_long_wait_says_what_to_do() {
    let world = World::default();
    let reporter = world.reporter(&[]);
    let waiting = async {
        reporter.enter("fetch");
        reporter.failing(&Failure::new(Code::TcpRefused).text("peer", "192.0.2.5:22623"));
        world.pass(7200).await;
    };
    world.run(waiting, reporter.heartbeats());
    let console = world.console.borrow();
    let lines: Vec<_> = console.lines().collect();
    let opening = [
        "ignfetch: fetch waiting: TCP_REFUSED",
        "  The connection was refused.",
        "  Seen: peer: 192.0.2.5:22623",
        "  What to do: Nothing listens on that port. Start the server or its load",
        "    balancer.",
    ];
    assert_eq!(lines[1..6], opening);
    assert!(lines[6].starts_with("ignfetch: fetch waiting: TCP_REFUSED for 2"));
    assert_eq!(console.matches("@ignfetch").count(), 1);
    assert!(
        lines
            .windows(24)
            .all(|screen| screen.concat().contains("What to do"))
    );
}

#[test]
fn the_tallest_explanation_fits_a_screen_with_the_machine_and_the_whole_hint() {
    let mut world = World::default();
    world.machine.id = "52:54:00:12:34:56".try_into().unwrap();
    world.machine.hostname = "n".repeat(128).as_str().try_into().unwrap();
    let addresses = ["192.0.2.31", "2001:db8:1111:2222:3333:4444:5555:6666"];
    world.machine.addresses = addresses.map(|it| it.parse().unwrap()).into();
    let reporter = world.reporter(&[]);
    reporter.name_the_machine();
    reporter.show_words_only();
    reporter.enter(&"s".repeat(64));
    reporter.attempting(&Target::named("u".repeat(600)), 1);
    let long = || "word ".repeat(48);
    let failure = Failure::new(Code::TcpRefused).noting(Clue::PortRejected);
    let hint = failure.advice();
    reporter.failing(
        &failure
            .text("a", long())
            .text("b", long())
            .text("c", long()),
    );
    let console = world.console.borrow();
    assert_eq!(console.lines().count(), 20, "{console}");
    assert!(console.lines().all(|line| line.len() < 80), "{console}");
    let words = console.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("Machine: 52:54:00:12:34:56; 192.0.2.31; 2001:db8:"));
    assert!(
        words.contains("Seen: a: word") && words.ends_with(hint),
        "{console}"
    );
}

#[test]
fn every_code_is_explained_in_ascii_within_80_columns() {
    let world = World::default();
    let reporter = world.reporter(&[]);
    reporter.enter(&"s".repeat(64));
    for code in Code::ALL {
        reporter.failing(
            &Failure::new(*code)
                .text("a", "f".repeat(135))
                .text("b", "\x1b[2Jé\n"),
        );
    }
    let console = world.console.borrow();
    for line in console.lines() {
        assert!(
            line.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{line}"
        );
        assert!(line.len() < 80 || line::unframed(line).is_some(), "{line}");
    }
    let unwrapped: String = console.split_whitespace().collect();
    assert_eq!(
        unwrapped.matches(&"f".repeat(135)).count(),
        2 * Code::ALL.len()
    );
}
