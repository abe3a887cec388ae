//! A running account of each layer that a request gets through, for `ignfetch check`.

use crate::failure::{self, Evidence};

#[derive(Clone, Copy, Default)]
pub struct Trace<'a>(Option<Listener<'a>>);

pub type Listener<'a> = &'a dyn Fn(failure::Layer, &Evidence);

impl<'a> Trace<'a> {
    pub fn to(listener: Listener<'a>) -> Self {
        Self(Some(listener))
    }

    pub(crate) fn is_heard(self) -> bool {
        self.0.is_some()
    }

    /// The facts are gathered only when someone listens.
    pub fn passed(self, layer: failure::Layer, gather: impl FnOnce(&mut Evidence)) {
        if let Some(listener) = self.0 {
            let mut facts = Evidence::new();
            gather(&mut facts);
            listener(layer, &facts);
        }
    }
}
