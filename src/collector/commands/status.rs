//! `status`: prints the fleet, at once or when an install has come to an end.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::client::{Address, Client, RequestError};
use super::table;
use super::wait::{Ending, Wait};
use crate::fleet::{Goal, Row, State, Step};
use crate::text::{counted, escape_controls_in_json, log};
use crate::time::parse_duration;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const EXIT_STUCK: u8 = 3;
const EXIT_TIMEOUT: u8 = 4;
const EXIT_UNCONFIRMED: u8 = 5;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 done; 1 the collector could not be asked; 2 wrong usage; \
    with --wait, 3 a machine needs a person, 4 the time ran out, and 5 machines are unconfirmed."
)]
pub struct Options {
    /// The collector
    #[arg(default_value = "http://127.0.0.1:9622", value_parser = Address::parse)]
    url: Address,
    /// Print the machines as a JSON array
    #[arg(long)]
    json: bool,
    /// Only the machines of this pool
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Only the machines of this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only bootstrap machines, which --wait does not count otherwise
    #[arg(long, conflicts_with = "pool")]
    bootstrap: bool,
    /// Leave out machines last heard longer ago than this when the command began
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Wait until N machines are ok, or one is stuck or failed
    #[arg(long, value_name = "N")]
    wait: Option<usize>,
    /// Count a machine once it has finished this stage, whatever its goal
    #[arg(long, value_name = "STAGE", requires = "wait", value_parser = steps())]
    through: Option<Step>,
    /// Also stop waiting when a machine that has reported goes silent
    #[arg(long, requires = "wait")]
    fail_on_silent: bool,
    /// Stop waiting after this long
    #[arg(long, value_name = "TIME", requires = "wait", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// The file that holds the read token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

fn steps() -> impl TypedValueParser<Value = Step> {
    PossibleValuesParser::new(Step::ALL.map(Step::name))
        .try_map(|name| Step::from_name(&name).ok_or("no such stage"))
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let client = Client::new(
        options.url.clone(),
        options.ca.as_deref(),
        options.token_file.as_deref(),
    )?;
    let mut poller = Poller {
        options: &options,
        client,
        began: std::time::Instant::now(),
        seen: None,
        told: Vec::new(),
    };
    let exit = match options.wait {
        Some(count) => {
            let wait = Wait {
                count,
                through: options.through,
                fails_on_silent: options.fail_on_silent,
                is_for_bootstrap: options.bootstrap,
            };
            let waited = timeout(
                options.timeout.unwrap_or(Duration::MAX),
                poller.wait_for(&wait),
            )
            .await;
            waited.unwrap_or_else(|_| {
                log(format_args!(
                    "the time ran out waiting for {}",
                    counted(count, "machine")
                ));
                Ok(EXIT_TIMEOUT.into())
            })?
        }
        None => match poller.look().await {
            Ok(_) => ExitCode::SUCCESS,
            Err(RequestError::Transient(error) | RequestError::Permanent(error)) => {
                return Err(error);
            }
        },
    };
    // A script that pipes the table into `head` must still get the verdict.
    match poller.print() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(exit),
    }
}

struct Poller<'a> {
    options: &'a Options,
    client: Client,
    began: std::time::Instant,
    /// The last answer, also as sent, so that `--json` passes on a newer collector's fields.
    seen: Option<(Vec<Row>, Vec<Value>)>,
    /// The collector's own problems that have been passed on.
    told: Vec<Value>,
}

impl Poller<'_> {
    async fn look(&mut self) -> Result<&[Row], RequestError> {
        let filters = [
            ("pool", &self.options.pool),
            ("cluster", &self.options.cluster),
        ];
        let query = serde_urlencoded::to_string(filters).unwrap_or_default();
        let body = self.client.get(&format!("/v1/machines?{query}")).await?;
        let unreadable = |error| {
            RequestError::Permanent(anyhow!("the answer is not a list of machines: {error}"))
        };
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        for value in serde_json::from_slice::<Vec<Value>>(&body).map_err(unreadable)? {
            let row = Row::deserialize(&value).map_err(unreadable)?;
            if self.is_recent(&row)
                && (!self.options.bootstrap || row.goal == Some(Goal::Bootstrap))
            {
                rows.push(row);
                values.push(value);
            }
        }
        self.tell_of_problems().await?;
        Ok(&self.seen.insert((rows, values)).0)
    }

    /// A table that lacks the machines which are turned away must not pass for whole.
    async fn tell_of_problems(&mut self) -> Result<(), RequestError> {
        let body = self.client.get("/v1/problems").await?;
        for problem in serde_json::from_slice::<Vec<Value>>(&body).unwrap_or_default() {
            let which = serde_json::json!([problem["reason"], problem["about"]]);
            if !self.told.contains(&which) {
                let words = ["summary", "detail", "hint"]
                    .map(|key| problem[key].as_str().unwrap_or_default());
                log(format_args!("{}: {}. {}", words[0], words[1], words[2]));
                self.told.push(which);
            }
        }
        Ok(())
    }

    fn is_recent(&self, row: &Row) -> bool {
        // A node that joined without a report is as old as its joining.
        let joined_s = row.for_s.filter(|_| row.state == State::Ok);
        let ages = self.options.since.zip(row.quiet_s.or(joined_s));
        ages.is_none_or(|(since, quiet_s)| {
            quiet_s.unsigned_abs() <= (since + self.began.elapsed()).as_secs()
        })
    }

    async fn wait_for(&mut self, wait: &Wait) -> anyhow::Result<ExitCode> {
        let mut last_news = String::new();
        loop {
            let news = match self.look().await {
                Ok(rows) => match wait.ending(rows) {
                    Some(Ending::Reached) => return Ok(ExitCode::SUCCESS),
                    Some(Ending::NeedsPerson(row)) => {
                        log(format_args!(
                            "{} is {}: {}",
                            row.id,
                            row.state.name(),
                            row.cause
                        ));
                        return Ok(EXIT_STUCK.into());
                    }
                    Some(Ending::Unconfirmed) => {
                        log(news(wait, rows));
                        return Ok(EXIT_UNCONFIRMED.into());
                    }
                    None => news(wait, rows),
                },
                Err(RequestError::Transient(error)) => format!("{error}; trying again"),
                Err(RequestError::Permanent(error)) => return Err(error),
            };
            if news != last_news {
                log(&news);
                last_news = news;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn print(&self) -> io::Result<()> {
        match &self.seen {
            Some((_, values)) if self.options.json => {
                writeln!(
                    io::stdout(),
                    "{}",
                    escape_controls_in_json(&serde_json::to_string(values)?)
                )
            }
            Some((rows, _)) => table::print(rows),
            None => Ok(()),
        }
    }
}

/// The fleet's tally, and why some of its machines will never count.
fn news(wait: &Wait, rows: &[Row]) -> String {
    let tally = table::tally(rows);
    match wait.unconfirmed(rows).next() {
        Some(row) => format!(
            "{tally}. {} is unconfirmed and does not count. {}. {} To wait for less, give --through.",
            row.id,
            row.cause,
            row.hint.as_deref().unwrap_or_default()
        ),
        None => tally,
    }
}
