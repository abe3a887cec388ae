//! The memory of a fetch.

use super::request::Buffers;
use crate::codec::gzip;
use crate::config::Section;

/// The large buffers of a fetch. Keep it in a static, where untouched pages cost nothing.
pub struct Workspace {
    pub(super) section: Section,
    pub(super) window: gzip::Window,
    pub(super) web: Buffers,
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
            web: Buffers::new(),
        }
    }
}
