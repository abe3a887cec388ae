//! URLs, kernel arguments and the settings file.

use ignfetch::cmdline::{Cmdline, unfolded};
use ignfetch::http::proxy;
use ignfetch::net::Backend;
use ignfetch::net::args::Arguments;
use ignfetch::settings::{Settings, Sources, file};
use ignfetch::url::{Url, UrlText};

use crate::{assert_printable, network};

/// Three lines: a URL, a redirect from it, and a `noProxy` list.
pub fn url(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.split('\n');
    let mut line = || lines.next().unwrap_or_default();
    let Ok(url) = Url::parse(line()) else { return };
    assert!(
        url.request_target()
            .to_string()
            .bytes()
            .all(|byte| byte.is_ascii_graphic())
    );
    let redacted = url.redacted().to_string();
    match redacted[url.scheme().len()..].strip_prefix("://...") {
        Some(rest) if !url.authority.starts_with("...") => {
            assert!(rest.matches('@').count() <= 1 + rest.matches("@sha").count());
        }
        Some(_) => {}
        None => {
            let shown = Url::parse(&redacted).expect("a redacted URL is a URL");
            assert_eq!((shown.userinfo, shown.query), (None, None));
            assert_eq!((shown.host, shown.port), (url.host, url.port));
        }
    }

    let (reference, mut joined) = (line(), UrlText::new());
    let names_no_host = !reference.contains(':') && !reference.starts_with("//");
    if url.join(reference, &mut joined).is_ok()
        && let Ok(next) = Url::parse(&joined)
        && names_no_host
        && !url.host.is_empty()
    {
        assert_eq!(
            (next.authority, next.userinfo),
            (url.authority, url.userinfo)
        );
    }
    proxy::is_bypassed(&url, line());
}

pub fn cmdline(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    Cmdline::new(&text).looks_cut();
    let text = unfolded(&text).to_string();
    let cmdline = Cmdline::new(&text);
    load("", cmdline);
    let arguments = Arguments::new(cmdline);
    for backend in [Backend::Kernel, Backend::Smoltcp] {
        arguments
            .unmet(&network::nics(), backend)
            .into_iter()
            .for_each(assert_printable);
    }
    network::run_stack(arguments, &[]);
}

pub fn settings(input: &[u8]) {
    let text = file::decoded(input).to_string();
    assert!(!text.contains(['\r', '\0', '\u{feff}']));
    load(&text, Cmdline::default());
}

fn load(file: &str, cmdline: Cmdline<'_>) {
    let sources = Sources {
        file: Ok(file),
        cmdline,
        flags: &[],
    };
    let settings = Settings::load(sources, &mut |complaint| {
        assert_printable(complaint.failure())
    });
    assert!(!settings.heartbeat.is_zero() && !settings.out.is_empty());
    assert!(
        settings
            .report_token
            .is_none_or(ignfetch::http::is_header_value)
    );
    for proxy in [settings.proxy, settings.report_proxy]
        .into_iter()
        .flatten()
    {
        assert!(proxy::parse(proxy).is_ok());
    }
}
