mod draw;
mod faults;
mod memory;
mod mending;
mod monitor;
mod pacing;
mod seeds;
