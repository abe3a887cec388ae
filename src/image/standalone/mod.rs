//! The standalone image: an initramfs with ignfetch as `/init`.
//!
//! | Module | Job |
//! |---|---|
//! | `modinfo`, `tree` | What a module says of itself; the image's files |
//! | `modules` | Which of a kernel's modules go in, and their index |

mod modinfo;
pub mod modules;
pub mod tree;
