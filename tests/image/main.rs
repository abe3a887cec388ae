//! `ignfetch-image`, judged by the tools that read what it writes.

mod overlay;
mod workshop;
