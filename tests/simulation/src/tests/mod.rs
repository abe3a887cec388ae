mod draw;
mod faults;
mod memory;
mod mending;
mod pacing;
mod seeds;
