//! From a source to one verified, self-contained config.
//!
//! Each row imports only from the rows above it.
//!
//! | Module | Job |
//! |---|---|
//! | `job`, `retry`, `headers`, `intake`, `spooled` | What is asked; pauses and waits; request headers; the pass over arriving bytes; the result |
//! | `download`, `repair`, `secret` | What one attempt knows; mending a file's encoding; unwrapping a Secret |
//! | `pace` | Noticing a download that crawls |
//! | `request` | One HTTP request |
//! | `inquiry`, `workspace` | Asking an MCS for other specs; the large buffers |
//! | `web` | One attempt over HTTP |
//! | `schemes` | One attempt by any scheme |
//! | `walk` | Every attempt at every resource of the tree |

mod download;
mod headers;
mod inquiry;
mod intake;
mod job;
mod pace;
mod repair;
mod request;
mod retry;
mod schemes;
mod secret;
mod spooled;
mod walk;
mod web;
mod workspace;

pub use crate::tree::Source;
pub use job::{Job, Stock};
pub use retry::STUCK_AFTER;
pub(crate) use retry::StuckTimer;
pub use spooled::Spooled;
pub use workspace::Workspace;

use core::pin::pin;

use crate::host::Host;
use crate::progress::{self, FailedAttempt};
use crate::spool::Spool;
use crate::tree::Tree;
use walk::{Scope, Walk};

/// Fetches the source and all that it refers to, and makes one config of them.
pub fn spool<'a>(
    host: Host<'a>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> impl Future<Output = Result<Spooled<'a>, FailedAttempt>> {
    walk(Scope::Tree, host, job, observer, workspace)
}

/// Does what [`spool`] does, and publishes the result.
pub async fn run(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> Result<progress::Fetched, FailedAttempt> {
    spool(host, job, observer, workspace).await?.publish()
}

/// Does what [`spool`] does, and keeps nothing.
pub async fn rehearse(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> Result<progress::Fetched, FailedAttempt> {
    Ok(spool(host, job, observer, workspace).await?.discard())
}

/// Checks the source alone: it follows nothing and keeps nothing.
pub async fn verify(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> Result<progress::Fetched, FailedAttempt> {
    let checked = walk(Scope::Source, host, job, observer, workspace).await;
    checked.map(Spooled::discard)
}

async fn walk<'a>(
    scope: Scope,
    host: Host<'a>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> Result<Spooled<'a>, FailedAttempt> {
    let spool = Spool::new(host.files, job.max_size);
    let mut tree = Tree::new(spool.create().map_err(FailedAttempt::at_start)?);
    let mut walk = Walk::new(scope, host, job, observer, &spool, &mut tree, workspace);
    // A large future that is not pinned where it is made takes its room on the stack twice.
    let (fetched, file) = pin!(walk.run()).await?;
    Ok(Spooled::new(fetched, file, host.files))
}
