//! Whole boots as the monitor sees them, in virtual time.

mod bootstrap;
mod decoded;
mod initramfs;
mod join;
mod update;

use fakes::systemd::{Machine, OPTIONS};
use ignfetch::failure::Value as Fact;
use ignfetch::monitor::Stage;
use kit::{Report, Value, json};

fn machine(stage: Stage) -> Machine {
    Machine::new(stage, OPTIONS)
}

/// The machine's last report.
#[track_caller]
fn report(machine: &Machine) -> Report {
    let told = machine.last();
    let fact = |(key, value): (&str, Fact<'_>)| {
        let value = match value {
            Fact::Text(text) => json!(text),
            Fact::Number(number) => json!(number),
            Fact::Flag(flag) => json!(flag),
            Fact::List(items) => items.iter().collect(),
        };
        (key.to_owned(), value)
    };
    let report = json!({
        "stage": told.stage.name(),
        "state": told.state.name(),
        "more": told.has_more,
        "code": told.failure.as_ref().map(|it| it.code().name()),
        "hint": told.failure.as_ref().map(|it| it.advice()),
        "evidence": Value::Object(told.evidence.iter().map(fact).collect()),
    });
    Report::parse(&report.to_string())
}

#[track_caller]
fn assert_no_alarm(machine: &Machine) {
    assert!(machine.alarms().is_empty(), "{:#?}", machine.alarms());
}
