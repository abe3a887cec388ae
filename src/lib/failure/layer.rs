//! What a request passes through on its way to a config.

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
