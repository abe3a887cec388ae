//! `ignfetch report --stage NAME --result started|ok|failed [--message TEXT]`

use std::time::Duration;

use ignfetch::failure::{Code, Evidence, Failure};
use ignfetch::progress::Target;
use ignfetch::report::Retries;

use crate::cli::{Invocation, Usage};
use crate::session::{self, Role};
use crate::sys::exit::DONE;

const LONGEST_STAGE: usize = 64;

enum Outcome {
    Started,
    Ok,
    Failed,
}

/// Succeeds whether or not a sink answers, so that it never fails the unit it reports for.
pub fn main(invocation: &Invocation) -> Result<u8, Usage> {
    if !invocation.operands.is_empty() {
        return Err("report takes only options; quote a --message that has blanks".into());
    }
    let stage = (invocation
        .option("stage")
        .filter(|name| is_stage_name(name)))
    .ok_or("report needs --stage NAME, of at most 64 letters, digits and - _ . @")?;
    let outcome = match invocation.option("result") {
        Some("started") => Outcome::Started,
        Some("ok") => Outcome::Ok,
        Some("failed") => Outcome::Failed,
        _ => return Err("report needs --result started, ok or failed".into()),
    };
    let wait = (invocation.option("wait").map(str::parse::<u32>).transpose())
        .map_err(|_| "--wait takes a whole number of seconds")?;
    let mut evidence = Evidence::new();
    if let Some(message) = invocation.option("message") {
        evidence.text("message", &message);
    }
    session::run(&invocation.setup(Role::Unit)?, async |session| {
        let reporter = session.reporter;
        reporter.enter(stage);
        session.warn_of_settings();
        match outcome {
            Outcome::Started => reporter.start_with(stage, &Target::default(), &evidence),
            Outcome::Ok => reporter.succeeded(&evidence),
            Outcome::Failed => {
                reporter.failed(&Failure::new(Code::StageFailed).with_evidence(&evidence))
            }
        }
        if let Some(seconds) = wait {
            let limit = Duration::from_secs(seconds.into());
            reporter.flush(limit, Retries::UntilLimit).await;
        }
    });
    Ok(DONE)
}

fn is_stage_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
    (1..=LONGEST_STAGE).contains(&name.len()) && name.bytes().all(allowed)
}
