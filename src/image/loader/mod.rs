//! The loader: a unit that a config gives to a machine with a stock image. It gets the boot program,
//! which then follows first boot.
//!
//! | Module | Job |
//! |---|---|
//! | [`parts`] | The loader's files |
//! | [`config`] | Adding them to an Ignition config, and finding them there |
//! | [`objects`] | The Kubernetes objects that hold a config |

pub mod config;
pub mod objects;
pub mod parts;
