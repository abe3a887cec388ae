//! A place that takes reports.

use crate::url::Url;

pub const MOST_SINKS: usize = 4;

#[derive(Clone, Copy)]
pub struct Sink<'a> {
    /// The URL as given, secrets included.
    pub text: &'a str,
    pub url: Url<'a>,
    /// Whether `report-token` is sent to it.
    pub takes_token: bool,
}

impl<'a> Sink<'a> {
    /// The error is the rule that `text` breaks.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        const RULE: &str = "it must be a URL that starts with http://, https:// or syslog://";
        let url = Url::parse(text)?;
        if url.host.is_empty() || !(url.is_web() || url.has_scheme("syslog")) {
            return Err(RULE);
        }
        if url.path.contains("://") {
            return Err("it takes one URL; repeat the setting for more");
        }
        let takes_token = url.userinfo.is_none();
        Ok(Self {
            text,
            url,
            takes_token,
        })
    }

    /// Names this sink's stored reports without giving its URL away.
    pub fn key(&self) -> u32 {
        crc32fast::hash(self.text.as_bytes())
    }
}
