//! `ignfetch stage` around Debian's real Ignition, in a sandbox rather than a virtual machine.
//! Scripts stand in for other releases, for cloud platforms and for stages that misbehave.

mod bad_pointers;
mod delegation;
mod diagnosis;
mod faults;
mod generator;
mod handover;
mod initramfs;
mod later_stages;
mod old_releases;
mod omissions;
mod pins;
mod recording;
mod releases;
mod safety_net;
mod slow_network;
mod stopping;
mod watcher;
