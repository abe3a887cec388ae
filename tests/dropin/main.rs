//! The drop-in under QEMU. On x86_64 the guest is a real dracut, systemd, NetworkManager and
//! Ignition; on the others it is that architecture's Ignition alone. Run `prepare` first.

mod architectures;
mod dracut;
mod screen;
mod site;
mod system;
