//! What a server does, step by step.

use std::collections::VecDeque;
use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::Response;

#[derive(Clone, Debug, Default)]
pub enum Behaviour {
    #[default]
    Serve,

    /// Nothing listens, so connections are refused.
    Absent,
    /// Closes before TLS, as a balancer with no backend does.
    CloseEarly,
    ResetEarly,
    /// Accepts, then neither reads nor writes.
    StallEarly,
    /// Answers the client's first bytes with these, outside TLS, and closes.
    RawEarly(Vec<u8>),

    /// Reads the request and never answers.
    Stall,
    /// Answers the request with these bytes, which may be none, and closes.
    Raw(Vec<u8>),
    Status(u16),
    Reply(Response),

    // These send the usual response in an unusual way; see the methods of `Response`.
    Delay(Duration),
    Chunked(usize),
    CloseDelimited,
    Trickle(usize, Duration),
    CutAfter(usize),
    StallAfter(usize),
}

/// Behaviours in order. Once the last has run out, the server serves.
#[derive(Clone, Debug, Default)]
pub struct Script(VecDeque<(Behaviour, Span)>);

#[derive(Clone, Copy, Debug)]
enum Span {
    /// Requests, or connections that get no further.
    Times(u32),
    Lasting(Duration),
    Forever,
}

impl Script {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn times(mut self, count: u32, behaviour: Behaviour) -> Self {
        assert!(
            !matches!(behaviour, Behaviour::Absent),
            "an absent server cannot count"
        );
        if count > 0 {
            self.0.push_back((behaviour, Span::Times(count)));
        }
        self
    }

    pub fn lasting(mut self, duration: Duration, behaviour: Behaviour) -> Self {
        self.0.push_back((behaviour, Span::Lasting(duration)));
        self
    }

    pub fn then(mut self, behaviour: Behaviour) -> Self {
        self.0.push_back((behaviour, Span::Forever));
        self
    }
}

impl From<Behaviour> for Script {
    fn from(behaviour: Behaviour) -> Self {
        Self::new().then(behaviour)
    }
}

/// A script under way.
pub(crate) struct Playback {
    rest: Script,
    step_began: Instant,
}

impl Playback {
    pub fn begin(script: Script) -> Self {
        Self {
            rest: script,
            step_began: Instant::now(),
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.rest.0.front(), Some((Behaviour::Absent, _)))
    }

    /// Drops the steps whose time is up, and returns how long the current one has left.
    pub fn catch_up(&mut self) -> Option<Duration> {
        while let Some(&(_, Span::Lasting(duration))) = self.rest.0.front() {
            if let Some(left) = duration.checked_sub(self.step_began.elapsed()) {
                return Some(left);
            }
            self.step_began += duration;
            self.rest.0.pop_front();
        }
        None
    }

    pub fn take_turn(&mut self) -> Behaviour {
        self.catch_up();
        let Some((behaviour, span)) = self.rest.0.front_mut() else {
            return Behaviour::Serve;
        };
        let behaviour = behaviour.clone();
        match span {
            Span::Times(1) => {
                self.rest.0.pop_front();
                self.step_began = Instant::now();
            }
            Span::Times(left) => *left -= 1,
            Span::Lasting(_) | Span::Forever => {}
        }
        behaviour
    }
}

/// Reads words such as `absent@5s status=500@3 serve`.
impl FromStr for Script {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_whitespace()
            .try_fold(Self::new(), |script, step| {
                let Some((behaviour, span)) = step.rsplit_once('@') else {
                    return Ok(script.then(step.parse()?));
                };
                match (behaviour.parse()?, span.parse()) {
                    (Behaviour::Absent, Ok(_)) => {
                        Err("absent takes a time, not a count".to_owned())
                    }
                    (behaviour, Ok(count)) => Ok(script.times(count, behaviour)),
                    (behaviour, Err(_)) => Ok(script.lasting(duration(span)?, behaviour)),
                }
            })
    }
}

impl FromStr for Behaviour {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let file = |path| std::fs::read(path).map_err(|error| format!("{path}: {error}"));
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("serve", "") => Self::Serve,
            ("absent", "") => Self::Absent,
            ("close-early", "") => Self::CloseEarly,
            ("reset-early", "") => Self::ResetEarly,
            ("stall-early", "") => Self::StallEarly,
            ("raw-early", path) => Self::RawEarly(file(path)?),
            ("stall", "") => Self::Stall,
            ("raw", path) => Self::Raw(file(path)?),
            ("status", status) => Self::Status(number(status)?),
            ("redirect", location) => Self::Reply(Response::redirect(302, location)),
            ("delay", time) => Self::Delay(duration(time)?),
            ("chunked", bytes) => Self::Chunked(number(bytes)?),
            ("close-delimited", "") => Self::CloseDelimited,
            ("trickle", pace) => {
                let (bytes, pause) = pace.split_once('/').ok_or("trickle takes BYTES/TIME")?;
                Self::Trickle(number(bytes)?, duration(pause)?)
            }
            ("cut-after", bytes) => Self::CutAfter(number(bytes)?),
            ("stall-after", bytes) => Self::StallAfter(number(bytes)?),
            _ => return Err(format!("unknown behaviour '{text}'")),
        })
    }
}

fn number<N: FromStr>(text: &str) -> Result<N, String> {
    text.parse()
        .map_err(|_| format!("'{text}' is not a suitable number"))
}

fn duration(text: &str) -> Result<Duration, String> {
    match (text.strip_suffix("ms"), text.strip_suffix('s')) {
        (Some(millis), _) => number(millis).map(Duration::from_millis),
        (None, Some(seconds)) => number(seconds).map(Duration::from_secs),
        (None, None) => Err(format!("'{text}' is not a time such as 5s or 200ms")),
    }
}
