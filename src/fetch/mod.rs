//! From a source to one verified, self-contained config.

mod job;

pub use job::{Fetched, Job, Observer, Setback, Source, Target};
