//! `ignfetch-image`, judged by the tools that read what it writes.

mod boot;
mod config;
mod embed;
mod embed_refusals;
mod overlay;
mod show;
mod workshop;
