//! From a source to one verified, self-contained config.

mod download;
mod intake;
mod job;
mod repair;
mod retry;
mod walk;
mod web;

pub use crate::tree::Source;
pub use job::Job;
pub use retry::STUCK_AFTER;

use crate::codec::gzip;
use crate::config::Section;
use crate::host::Host;
use crate::progress::{self, FailedAttempt};
use crate::spool::Spool;
use crate::tree::Tree;
use walk::{Goal, Walk};

#[doc(hidden)]
pub use crate::released::fetch::*;

/// The large buffers of a fetch. Keep it in a static, where untouched pages cost nothing.
pub struct Workspace {
    section: Section,
    window: gzip::Window,
    web: web::Buffers,
}

const _: () = assert!(size_of::<Workspace>() <= 512 * 1024);

impl Workspace {
    #[expect(
        clippy::new_without_default,
        reason = "too large for anywhere but a static"
    )]
    pub const fn new() -> Self {
        Self {
            section: Section::new(),
            window: [0; _],
            web: web::Buffers::new(),
        }
    }
}

/// Fetches the source and all that it refers to, and publishes the result.
pub fn run(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> impl Future<Output = Result<progress::Fetched, FailedAttempt>> {
    pursue(Goal::Publish, host, job, observer, workspace)
}

/// Does all that [`run`] does, except to publish.
pub fn rehearse(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> impl Future<Output = Result<progress::Fetched, FailedAttempt>> {
    pursue(Goal::Rehearse, host, job, observer, workspace)
}

/// Checks the source alone: it follows nothing and publishes nothing.
pub fn verify(
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> impl Future<Output = Result<progress::Fetched, FailedAttempt>> {
    pursue(Goal::Verify, host, job, observer, workspace)
}

async fn pursue(
    goal: Goal,
    host: Host<'_>,
    job: &Job<'_>,
    observer: &dyn progress::Observer,
    workspace: &mut Workspace,
) -> Result<progress::Fetched, FailedAttempt> {
    let spool = Spool::new(host.files, job.max_size);
    let mut tree = Tree::new(spool.create().map_err(FailedAttempt::at_start)?);
    Walk::new(goal, host, job, observer, &spool, &mut tree, workspace)
        .run()
        .await
}
