//! URLs, read as leniently as Go reads them, since every URL that Ignition takes must work here.

mod tokens;

use core::fmt::{self, Display, Write};
use core::net::IpAddr;
use std::prelude::v1::*;

pub use tokens::{HIDDEN, is_token, without_tokens};

pub const LONGEST: usize = 8 * 1024;
pub const TOO_LONG: &str = "8 KiB for a URL";

pub type UrlText = heapless::String<LONGEST>;

/// The parts of an absolute URL, still percent-encoded. It has no `Debug` or `Display`, because
/// credentials and query are secret: show [`Url::redacted`].
#[derive(Clone, Copy)]
pub struct Url<'a> {
    scheme: &'a str,
    pub userinfo: Option<&'a str>,
    /// Host and port as written, but for the colon of an empty port.
    pub authority: &'a str,
    /// Without the brackets of an IPv6 literal.
    pub host: &'a str,
    pub port: Option<u16>,
    pub path: &'a str,
    pub query: Option<&'a str>,
    /// A `/`, `?` or `#` in a password ends the authority early, and the rest passes for a path.
    pub(crate) may_hide_credentials: bool,
}

/// The scheme that `text` starts with, if it has one.
pub fn scheme_of(text: &str) -> Option<&str> {
    let (scheme, _) = text.split_once(':')?;
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    (scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && scheme.bytes().all(allowed))
        .then_some(scheme)
}

/// A file's path as it may be shown. A relative one could be a URL that lacks its scheme.
pub fn redacted_path(path: &str) -> impl Display {
    let path = path.split('?').next().unwrap_or("");
    let path = match path.rsplit_once('@') {
        Some((before, rest)) if before.contains(':') => rest,
        _ => path,
    };
    fmt::from_fn(move |f| match path.starts_with(['/', '.']) {
        true => f.write_str(path),
        false => without_tokens(path).fmt(f),
    })
}

/// `text` up to the digest of a container image, whose `@` is no sign of credentials.
pub(crate) fn without_digest(text: &str) -> &str {
    match text.rsplit_once('@') {
        Some((name, digest)) if matches!(digest.get(..7), Some("sha256:" | "sha512:")) => name,
        _ => text,
    }
}

impl<'a> Url<'a> {
    /// The error is the rule that `text` breaks.
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return Err("a URL may not hold control characters");
        }
        let scheme = scheme_of(text).ok_or("a URL must start with a scheme, such as https://")?;
        let (rest, query) = split_query(&text[scheme.len() + 1..]);
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let (userinfo, authority) = match authority.rsplit_once('@') {
            Some((userinfo, authority)) => (Some(userinfo), authority),
            None => (None, authority),
        };
        let in_userinfo =
            |byte: u8| byte.is_ascii_alphanumeric() || b"-._:~!$&'()*+,;=%@".contains(&byte);
        if !userinfo.unwrap_or("").bytes().all(in_userinfo) {
            return Err("special characters in a URL's credentials must be percent-encoded");
        }
        if ![userinfo.unwrap_or(""), path, fragment]
            .into_iter()
            .all(has_whole_escapes)
        {
            return Err("a % in a URL must be followed by two hex digits");
        }
        let (host, port) = split_host(authority)?;
        // Without its last colon, a host that has more of them would be split elsewhere.
        let may_drop_colon = authority.starts_with('[') || !host.contains(':');
        let shortened = authority.strip_suffix(':').filter(|_| may_drop_colon);
        let after_authority = match (path, query) {
            ("", None) => fragment,
            ("", Some(query)) => query,
            _ => without_digest(path),
        };
        Ok(Self {
            may_hide_credentials: !authority.is_empty() && after_authority.contains('@'),
            scheme,
            userinfo,
            authority: shortened.unwrap_or(authority),
            host,
            port,
            path,
            query,
        })
    }

    pub fn scheme(&self) -> &'a str {
        self.scheme
    }

    pub fn has_scheme(&self, scheme: &str) -> bool {
        self.scheme.eq_ignore_ascii_case(scheme)
    }

    pub fn is_https(&self) -> bool {
        self.has_scheme("https")
    }

    /// `http` or `https`.
    pub fn is_web(&self) -> bool {
        self.is_https() || self.has_scheme("http")
    }

    /// The port to reach a web server on.
    pub fn web_port(&self) -> u16 {
        self.port.unwrap_or(if self.is_https() { 443 } else { 80 })
    }

    pub fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// The URL without credentials, query, fragment and the tokens in its path.
    pub fn redacted(&self) -> impl Display + use<'a> {
        let url = *self;
        // Without `//`, as in `data:` or a mistyped `https:user:password@host`, the rest may be secret.
        let path = if url.authority.is_empty() {
            ""
        } else {
            url.path
        };
        let (host, path) = match without_digest(path).rfind('@') {
            _ if !url.may_hide_credentials => (url.authority, path),
            at => ("...", at.map_or("", |at| &path[at..])),
        };
        fmt::from_fn(move |f| write!(f, "{}://{host}{}", url.scheme, without_tokens(path)))
    }

    /// Whether [`Self::redacted`] leaves something out.
    pub(crate) fn holds_secret(&self) -> bool {
        let whole = format!("{}://{}{}", self.scheme, self.authority, self.path);
        self.userinfo.or(self.query).is_some() || self.redacted().to_string() != whole
    }

    /// What suggests that a boot script or a template has left a variable unfilled. It holds no value.
    pub(crate) fn unfilled(&self) -> Option<&'static str> {
        const MARKS: [&str; 6] = ["${", "{{", "$%7B", "%24%7B", "%7B%7B", "=$"];
        let query = self.query.unwrap_or("");
        let is_empty = |pair: &str| matches!(pair.split_once('='), Some((_, "")));
        if MARKS
            .iter()
            .any(|mark| self.path.contains(mark) || query.contains(mark))
        {
            Some("the URL holds a variable")
        } else {
            (query.split('&').any(is_empty) || self.path.ends_with("/.ign"))
                .then_some("the URL has an empty value")
        }
    }

    /// A host with an IPv6 zone, or an international name that is not in its `xn--` form.
    pub fn has_unsupported_host(&self) -> bool {
        !self.host.is_ascii() || self.host.contains('%')
    }

    /// Path and query as they go on a request line.
    pub fn request_target(&self) -> impl Display + use<'a> {
        let Self { path, query, .. } = *self;
        fmt::from_fn(move |f| {
            write_escaped(f, if path.is_empty() { "/" } else { path }, b"\"<>\\^`{|}")?;
            query.map_or(Ok(()), |query| {
                f.write_char('?')?;
                write_escaped(f, query, b"")
            })
        })
    }

    /// Resolves a redirect's `reference` against this URL (RFC 3986 section 5.2). As in Go, only a
    /// reference that names no server keeps the credentials. Fails if the result is too long.
    pub fn join(&self, reference: &str, joined: &mut UrlText) -> fmt::Result {
        joined.clear();
        let reference = reference.split('#').next().unwrap_or("");
        if scheme_of(reference).is_some() {
            return joined.write_str(reference);
        }
        if reference.starts_with("//") {
            return write!(joined, "{}:{reference}", self.scheme);
        }
        write!(joined, "{}://", self.scheme)?;
        if let Some(userinfo) = self.userinfo {
            write!(joined, "{userinfo}@")?;
        }
        joined.write_str(self.authority)?;
        let (path, mut query) = split_query(reference);
        if path.is_empty() {
            joined.write_str(self.path)?;
            query = query.or(self.query);
        } else {
            let (directory, path) = match path.strip_prefix('/') {
                Some(path) => ("", path),
                None => (
                    self.path
                        .rsplit_once('/')
                        .map_or("", |(directory, _)| directory),
                    path,
                ),
            };
            push_segments(joined, directory.split('/').skip(1).chain(path.split('/')))?;
        }
        query.map_or(Ok(()), |query| write!(joined, "?{query}"))
    }
}

fn push_segments<'a>(url: &mut UrlText, segments: impl Iterator<Item = &'a str>) -> fmt::Result {
    let root = url.len();
    let mut ends_in_directory = false;
    for segment in segments {
        ends_in_directory = matches!(segment, "." | "..");
        match segment {
            "." => {}
            ".." => url.truncate(url.rfind('/').unwrap_or(root).max(root)),
            _ => write!(url, "/{segment}")?,
        }
    }
    url.write_str(if ends_in_directory { "/" } else { "" })
}

fn split_query(text: &str) -> (&str, Option<&str>) {
    text.split_once('?')
        .map_or((text, None), |(path, query)| (path, Some(query)))
}

fn split_host(authority: &str) -> Result<(&str, Option<u16>), &'static str> {
    const BAD_PORT: &str = "a URL's port must be a number up to 65535";
    let (host, port) = match authority.strip_prefix('[') {
        Some(rest) => match rest
            .split_once(']')
            .ok_or("an IPv6 address must end with ]")?
        {
            (host, "") => (host, ""),
            (host, port) => (host, port.strip_prefix(':').ok_or(BAD_PORT)?),
        },
        None => authority.rsplit_once(':').unwrap_or((authority, "")),
    };
    if host.bytes().any(|byte| b" \\^`{|}".contains(&byte)) || !has_whole_escapes(host) {
        return Err("a URL's host name holds a character that is not allowed");
    }
    match port {
        "" => Ok((host, None)),
        _ if port.starts_with('+') => Err(BAD_PORT),
        _ => Ok((host, Some(port.parse().map_err(|_| BAD_PORT)?))),
    }
}

pub(crate) fn has_whole_escapes(text: &str) -> bool {
    let is_hex_pair = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    text.split('%')
        .skip(1)
        .all(|rest| rest.as_bytes().get(..2).is_some_and(is_hex_pair))
}

fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str, also: &[u8]) -> fmt::Result {
    text.bytes().try_for_each(|byte| {
        if byte.is_ascii_graphic() && !also.contains(&byte) {
            f.write_char(byte.into())
        } else {
            write!(f, "%{byte:02X}")
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_found() {
        let url = Url::parse("HTTPS://me:p@ss@[2001:db8::1]:22623/a b/é?q=1#top").unwrap();
        assert!(url.is_https());
        assert_eq!(
            (url.userinfo, url.host, url.web_port()),
            (Some("me:p@ss"), "2001:db8::1", 22623)
        );
        assert_eq!(url.request_target().to_string(), "/a%20b/%C3%A9?q=1");
    }

    #[test]
    fn what_go_refuses_is_refused() {
        for text in [
            "/path",
            "http://a b/",
            "http://h:x/",
            "http://h/%zz",
            "http://h/\n",
            "http://[::1/",
            "http://a b@h/",
        ] {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn references_resolve_as_in_rfc_3986() {
        let base = Url::parse("http://me:pw@a/b/c/d;p?q").unwrap();
        for (reference, expected) in [
            ("g", "http://me:pw@a/b/c/g"),
            ("./g/", "http://me:pw@a/b/c/g/"),
            ("/g", "http://me:pw@a/g"),
            ("//g", "http://g"),
            ("?y", "http://me:pw@a/b/c/d;p?y"),
            ("g?y#s", "http://me:pw@a/b/c/g?y"),
            ("..", "http://me:pw@a/b/"),
            ("../../../g", "http://me:pw@a/g"),
            ("https://h/x", "https://h/x"),
        ] {
            let mut joined = UrlText::new();
            base.join(reference, &mut joined).unwrap();
            assert_eq!(joined, expected);
        }
    }
}
