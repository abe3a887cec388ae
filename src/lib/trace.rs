//! A running account of each layer that a request gets through, for `ignfetch check`.

use crate::failure::Evidence;

/// From the lowest to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Link,
    Address,
    Dns,
    Tcp,
    Proxy,
    Tls,
    Http,
    Tftp,
    Config,
}

impl Layer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Address => "address",
            Self::Dns => "dns",
            Self::Tcp => "tcp",
            Self::Proxy => "proxy",
            Self::Tls => "tls",
            Self::Http => "http",
            Self::Tftp => "tftp",
            Self::Config => "config",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Trace<'a>(Option<Listener<'a>>);

pub type Listener<'a> = &'a dyn Fn(Layer, &Evidence);

impl<'a> Trace<'a> {
    pub fn to(listener: Listener<'a>) -> Self {
        Self(Some(listener))
    }

    /// The facts are gathered only when someone listens.
    pub fn passed(self, layer: Layer, gather: impl FnOnce(&mut Evidence)) {
        if let Some(listener) = self.0 {
            let mut facts = Evidence::new();
            gather(&mut facts);
            listener(layer, &facts);
        }
    }
}
