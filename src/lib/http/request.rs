//! A request, and how its head is written.

use core::fmt::{self, Display};
use core::time::Duration;

use embedded_io::Write;
use percent_encoding::percent_decode_str;

use crate::codec::base64;
use crate::failure::{Code, Failure};
use crate::time::Instant;
use crate::tls::Trust;
use crate::trace::Trace;
use crate::url::Url;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its credentials are sent as Basic authorization.
    pub url: Url<'a>,
    /// Lines that each end in CRLF. `Host`, `Connection` and `Content-Length` are added.
    pub headers: &'a dyn Display,
    /// Makes the request a POST.
    pub body: Option<&'a [u8]>,
    /// Makes it a HEAD, whose response must not be read.
    pub is_head: bool,
    pub proxy: Option<Url<'a>>,
    pub trust: Trust<'a>,
    /// Which of the server's addresses gets the head start. One that accepts connections and
    /// serves nothing would otherwise win every time.
    pub turn: u32,
    /// How long the response head may take once connected.
    pub header_wait: Duration,
    /// Cuts every wait short, the body's too.
    pub deadline: Instant,
    pub trace: Trace<'a>,
}

/// The value of `User-Agent`. An MCS logs it, so the last failure shows there with no sink set up.
pub fn user_agent(last_code: Option<Code>) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(concat!("ignfetch/", env!("CARGO_PKG_VERSION")))?;
        last_code.map_or(Ok(()), |code| write!(f, " (last={code})"))
    })
}

pub fn is_header_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

pub fn is_header_value(value: &str) -> bool {
    value
        .bytes()
        .all(|byte| byte == b'\t' || !byte.is_ascii_control())
}

/// Gives the head's length.
pub fn write_head(request: &Request<'_>, buffer: &mut [u8]) -> Result<usize, Failure> {
    let url = &request.url;
    let method = if request.body.is_some() {
        "POST"
    } else if request.is_head {
        "HEAD"
    } else {
        "GET"
    };
    let forwarding_proxy = request.proxy.filter(|_| !url.is_https());
    let mut head = Head { buffer, length: 0 };
    head.write(format_args!("{method} "))?;
    if forwarding_proxy.is_some() {
        head.write(format_args!("http://{}", url.authority))?;
    }
    head.write(format_args!(
        "{} HTTP/1.1\r\nHost: {}\r\n{}Connection: close\r\n",
        url.request_target(),
        url.authority,
        request.headers
    ))?;
    if let Some(body) = request.body {
        head.write(format_args!("Content-Length: {}\r\n", body.len()))?;
    }
    head.credentials("Authorization", url)?;
    head.end(forwarding_proxy.as_ref())
}

/// Writes the head that asks `proxy` for a tunnel to `url`'s server, and gives its length.
pub fn write_connect(url: &Url<'_>, proxy: &Url<'_>, buffer: &mut [u8]) -> Result<usize, Failure> {
    let (open, close) = if url.host.contains(':') {
        ("[", "]")
    } else {
        ("", "")
    };
    let server = format_args!("{open}{}{close}:{}", url.host, url.web_port());
    let mut head = Head { buffer, length: 0 };
    head.write(format_args!(
        "CONNECT {server} HTTP/1.1\r\nHost: {server}\r\nUser-Agent: {}\r\n",
        user_agent(None)
    ))?;
    head.end(Some(proxy))
}

struct Head<'a> {
    buffer: &'a mut [u8],
    length: usize,
}

impl Head<'_> {
    fn write(&mut self, text: fmt::Arguments<'_>) -> Result<(), Failure> {
        let capacity = self.buffer.len();
        let mut room = &mut self.buffer[self.length..];
        room.write_fmt(text)
            .map_err(|_| Failure::limit("48 KiB for a request head"))?;
        self.length = capacity - room.len();
        Ok(())
    }

    fn credentials(&mut self, header: &str, url: &Url<'_>) -> Result<(), Failure> {
        let Some(userinfo) = url.userinfo else {
            return Ok(());
        };
        self.write(format_args!("{header}: Basic "))?;
        let emit = &mut |text: &[u8]| {
            self.write(format_args!("{}", str::from_utf8(text).unwrap_or_default()))
        };
        let mut encoder = base64::Encoder::default();
        for byte in percent_decode_str(userinfo).chain((!userinfo.contains(':')).then_some(b':')) {
            encoder.feed(&[byte], emit)?;
        }
        encoder.finish(emit)?;
        self.write(format_args!("\r\n"))
    }

    fn end(mut self, proxy: Option<&Url<'_>>) -> Result<usize, Failure> {
        if let Some(proxy) = proxy {
            self.credentials("Proxy-Authorization", proxy)?;
        }
        self.write(format_args!("\r\n"))?;
        Ok(self.length)
    }
}
