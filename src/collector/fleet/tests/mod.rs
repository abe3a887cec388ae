//! Installs played in virtual time.

mod flags;
mod healthy;
mod identity;
mod order;
mod proof;
mod shuffled;
mod silence;
mod watcher;

use std::time::Duration;

use serde_json::{Value, json};

use super::*;
use crate::report::Report;
use crate::time::{HOUR, MINUTE, Millis, SECOND};

const SERVER: &str = "api-int.demo.test:22623";

/// Reports with their arrival times, to be looked at from any moment.
#[derive(Default)]
struct Scenario {
    arrivals: Vec<(Millis, String)>,
    /// The names of each expected machine, and its pool.
    expected: Vec<(Vec<&'static str>, Option<&'static str>)>,
    machine_configs: Option<&'static [&'static str]>,
    boots: usize,
    away: std::ops::Range<Millis>,
}

impl Scenario {
    fn boot(&mut self, id: &str, at: Millis) -> BootScript<'_> {
        self.boots += 1;
        let fields = json!({"v": 1, "boot_id": format!("boot-{}", self.boots), "machine": {"id": id}, "heartbeat_s": 30});
        BootScript {
            scenario: self,
            fields,
            started: at,
            now: at + 5 * SECOND,
            seq: 0,
            delay: 0,
        }
    }

    fn fleet_at(&self, now: Millis) -> Fleet {
        let mut arrived: Vec<_> = self.arrivals.iter().filter(|(at, _)| *at <= now).collect();
        arrived.sort_by_key(|(at, _)| *at);
        let mut fleet = self.empty_fleet();
        for (at, json) in arrived {
            fleet.record(&Report::parse(json).unwrap(), *at);
        }
        fleet
    }

    fn at(&self, now: Millis) -> Vec<Row> {
        self.rows(&self.fleet_at(now), now)
    }

    fn empty_fleet(&self) -> Fleet {
        let (mut fleet, mut lists) = (Fleet::default(), Lists::default());
        for (line, (names, pool)) in (1..).zip(&self.expected) {
            lists.expect(names, *pool, line).unwrap();
        }
        lists.machine_configs = self
            .machine_configs
            .map(|names| names.iter().map(ToString::to_string).collect());
        fleet.set_lists(lists);
        fleet.downtime = self.away.clone();
        fleet
    }

    fn rows(&self, fleet: &Fleet, now: Millis) -> Vec<Row> {
        let mut all = fleet.assess(&RULES, now);
        all.sort_by(Assessment::worst_first);
        all.iter().map(|one| Row::new(one, now)).collect()
    }

    fn row(&self, id: &str, now: Millis) -> Row {
        self.at(now).into_iter().find(|row| row.id == id).unwrap()
    }

    fn flags(&self, id: &str, now: Millis) -> Vec<String> {
        self.row(id, now).flags
    }
}

const RULES: Rules = Rules {
    drift_window: Duration::from_secs(600),
    silence: Some(SilenceRules {
        reboot_grace: Duration::from_secs(1800),
        last_refusal: None,
    }),
};

/// Tells one boot.
struct BootScript<'a> {
    scenario: &'a mut Scenario,
    fields: Value,
    started: Millis,
    now: Millis,
    seq: u64,
    /// How long reports take to arrive.
    delay: Millis,
}

impl BootScript<'_> {
    fn with(&mut self, field: &str, value: Value) -> &mut Self {
        self.fields[field] = value;
        self
    }

    fn pool(&mut self, pool: &str) -> &mut Self {
        self.with("url", json!(format!("https://{SERVER}/config/{pool}")))
            .with("pool", json!(pool))
    }

    fn delayed(&mut self, delay: Millis) -> &mut Self {
        self.delay = delay;
        self
    }

    fn say(&mut self, stage: &str, event: &str, state: &str, mut more: Value) -> &mut Self {
        self.seq += 1;
        let common = json!({"seq": self.seq, "uptime_ms": self.now - self.started, "stage": stage, "event": event, "state": state});
        for part in [&self.fields, &common] {
            more.as_object_mut()
                .unwrap()
                .extend(part.as_object().unwrap().clone());
        }
        self.scenario
            .arrivals
            .push((self.now + self.delay, more.to_string()));
        self.now += SECOND;
        self
    }

    fn start(&mut self, stage: &str) -> &mut Self {
        self.say(stage, "start", "running", json!({}))
    }

    fn pass(&mut self, stages: &[&str]) -> &mut Self {
        for stage in stages {
            self.start(stage).say(stage, "done", "ok", json!({}));
        }
        self
    }

    /// Fails to fetch, with heartbeats, until `until`.
    fn fail(&mut self, code: &str, state: &str, until: Millis) -> &mut Self {
        let began = self.now;
        while self.now < until {
            let event = if self.now == began {
                "failure"
            } else {
                "heartbeat"
            };
            self.say(
                "fetch",
                event,
                state,
                json!({"code": code, "for_ms": self.now - began}),
            );
            self.now = until.min(self.now + 29 * SECOND);
        }
        self
    }

    fn served(&mut self, evidence: Value) -> &mut Self {
        self.say("fetch", "done", "ok", json!({ "evidence": evidence }))
    }
}

fn config(rendered: &str) -> Value {
    json!({"rendered": rendered, "spec": "3.5.0", "inner_spec": "3.5.0", "no_proxy_digest": "aa"})
}
