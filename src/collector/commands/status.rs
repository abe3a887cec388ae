//! `status`: prints the fleet, at once or when an install has come to an end.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use ignfetch::stage;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::client::{Address, Client, RequestError};
use super::table;
use crate::fleet::{Flag, Row, State};
use crate::report::stage_rank;
use crate::text::{counted, escape_controls_in_json, log};
use crate::time::parse_duration;

const POLL_INTERVAL: Duration = Duration::from_secs(2);
const EXIT_STUCK: u8 = 3;
const EXIT_TIMEOUT: u8 = 4;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 done; 1 the collector could not be asked; 2 wrong usage; \
    with --wait, 3 a machine needs a person and 4 the time ran out."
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
    /// Leave out machines last heard longer ago than this when the command began
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Wait until N machines are ok, or one is stuck or failed
    #[arg(long, value_name = "N")]
    wait: Option<usize>,
    /// Count a machine as ok only once it has finished this stage
    #[arg(long, value_name = "STAGE", requires = "wait", value_parser = stage::OF_A_BOOT)]
    through: Option<String>,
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

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let client = Client::new(
        options.url.clone(),
        options.ca.as_deref(),
        options.token_file.as_deref(),
    )?;
    let mut watcher = Watcher {
        options: &options,
        client,
        began: std::time::Instant::now(),
        seen: None,
        told: Vec::new(),
    };
    let exit = match options.wait {
        Some(wanted) => {
            let waited = timeout(
                options.timeout.unwrap_or(Duration::MAX),
                watcher.wait_for(wanted),
            )
            .await;
            waited.unwrap_or_else(|_| {
                log(format_args!(
                    "the time ran out waiting for {}",
                    counted(wanted, "machine")
                ));
                Ok(EXIT_TIMEOUT.into())
            })?
        }
        None => match watcher.look().await {
            Ok(_) => ExitCode::SUCCESS,
            Err(RequestError::Transient(error) | RequestError::Permanent(error)) => {
                return Err(error);
            }
        },
    };
    // A script that pipes the table into `head` must still get the verdict.
    match watcher.print() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(exit),
    }
}

struct Watcher<'a> {
    options: &'a Options,
    client: Client,
    began: std::time::Instant,
    /// The last answer, also as sent, so that `--json` passes on a newer collector's fields.
    seen: Option<(Vec<Row>, Vec<Value>)>,
    /// The collector's own problems that have been passed on.
    told: Vec<Value>,
}

impl Watcher<'_> {
    async fn look(&mut self) -> Result<&[Row], RequestError> {
        let query = serde_urlencoded::to_string([("pool", &self.options.pool)]).unwrap_or_default();
        let body = self.client.get(&format!("/v1/machines?{query}")).await?;
        let unreadable = |error| {
            RequestError::Permanent(anyhow!("the answer is not a list of machines: {error}"))
        };
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        for value in serde_json::from_slice::<Vec<Value>>(&body).map_err(unreadable)? {
            let row = Row::deserialize(&value).map_err(unreadable)?;
            if self.is_recent(&row) {
                rows.push(row);
                values.push(value);
            }
        }
        self.tell_of_problems().await;
        Ok(&self.seen.insert((rows, values)).0)
    }

    /// A table that lacks the machines which are turned away must not pass for whole.
    async fn tell_of_problems(&mut self) {
        // An older collector has no such route.
        let Ok(body) = self.client.get("/v1/problems").await else {
            return;
        };
        for problem in serde_json::from_slice::<Vec<Value>>(&body).unwrap_or_default() {
            if !self.told.contains(&problem["reason"]) {
                let words = ["summary", "detail", "hint"]
                    .map(|key| problem[key].as_str().unwrap_or_default());
                log(format_args!("{}: {}. {}", words[0], words[1], words[2]));
                self.told.push(problem["reason"].clone());
            }
        }
    }

    fn is_recent(&self, row: &Row) -> bool {
        // A node that joined without a report is as old as its joining.
        let joined_s = row.for_s.filter(|_| row.state == State::Ok);
        let ages = self.options.since.zip(row.quiet_s.or(joined_s));
        ages.is_none_or(|(since, quiet_s)| {
            quiet_s.unsigned_abs() <= (since + self.began.elapsed()).as_secs()
        })
    }

    async fn wait_for(&mut self, wanted: usize) -> anyhow::Result<ExitCode> {
        let options = self.options;
        let mut last_news = String::new();
        loop {
            let news = match self.look().await {
                Ok(rows) => match options.verdict(rows, wanted) {
                    Some(exit) => return Ok(exit),
                    None => table::tally(rows),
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

impl Options {
    fn verdict(&self, rows: &[Row], wanted: usize) -> Option<ExitCode> {
        let far_enough: Vec<_> = rows.iter().filter(|row| self.is_far_enough(row)).collect();
        if far_enough.len() >= wanted {
            // A drop-in is `ok` for a moment between its fetch and its next stage.
            let is_settled =
                |row: &&&Row| row.stage.as_deref() != Some(stage::FETCH) || row.for_s >= Some(3);
            return (far_enough.iter().filter(is_settled).count() >= wanted)
                .then_some(ExitCode::SUCCESS);
        }
        let went_silent = |row: &Row| row.state == State::Silent && row.last_heard.is_some();
        let row = rows
            .iter()
            .filter(|row| !self.is_far_enough(row))
            .find(|row| row.state <= State::Stuck || (self.fail_on_silent && went_silent(row)))?;
        log(format_args!(
            "{} is {}: {}",
            row.id,
            row.state.name(),
            row.cause
        ));
        Some(EXIT_STUCK.into())
    }

    fn is_far_enough(&self, row: &Row) -> bool {
        let rank = |stage: &Option<String>| stage_rank(stage.as_deref()?);
        let has_config = row.flags.iter().all(|flag| flag != Flag::NoConfig.name());
        match self.through.as_deref() {
            // A collector of 0.1.0 does not count the join among the stages passed.
            Some(stage::JOIN) if is_joining(row) => row.state == State::Ok,
            // The script may be the one that goes on to approve the machine's CSR.
            Some(_) if is_joining(row) => true,
            Some(through) if through != stage::JOIN && awaits_its_node(row) => {
                has_config && rank(&row.passed) >= rank(&self.through)
            }
            _ => row.state == State::Ok && has_config && rank(&row.passed) >= rank(&self.through),
        }
    }
}

fn is_joining(row: &Row) -> bool {
    row.stage.as_deref() == Some(stage::JOIN)
}

/// Whether only the cluster's word keeps it from being `ok`.
fn awaits_its_node(row: &Row) -> bool {
    let is_done = ["config applied", "first boot done"].contains(&&*row.progress);
    row.cluster.is_some() && is_done && !matches!(row.state, State::Failed | State::Silent)
}
