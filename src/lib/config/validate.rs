//! The rules that Ignition holds an `ignition` section to.

use core::fmt::Display;

use super::section::{Entry, EntryId, List, MOST_NO_PROXY, Section};
use super::{Fingerprint, Spec, invalid};
use crate::failure::Failure;
use crate::http::proxy;
use crate::json::Span;
use crate::spool::{Extent, SpoolFile};
use crate::url::{self, Url, UrlText};

/// For one reference's headers, and for one `noProxy` list.
pub const LONGEST_LIST: usize = 16 * 1024;
pub const NO_PROXY_TOO_LONG: &str = "16 KiB for a noProxy list";

impl Section {
    pub(super) fn validate(&self, document: &SpoolFile<'_>, spec: Spec) -> Result<(), Failure> {
        let rules = Rules {
            section: self,
            document,
            spec,
        };
        for list in [List::Children, List::Replace, List::Authorities] {
            for (id, entry) in self.entries(list) {
                rules.entry(id, entry)?;
            }
            let sources = self
                .entries(list)
                .filter_map(|(id, entry)| Some((id.path(spec), entry.source?)));
            rules.no_repeats(sources)?;
        }
        rules.proxy("$.ignition.proxy.httpProxy", self.http_proxy)?;
        rules.proxy("$.ignition.proxy.httpsProxy", self.https_proxy)?;
        rules.no_repeats(
            self.no_proxy()
                .iter()
                .map(|&item| ("$.ignition.proxy.noProxy", item)),
        )
    }
}

struct Rules<'a> {
    section: &'a Section,
    document: &'a SpoolFile<'a>,
    spec: Spec,
}

impl Rules<'_> {
    fn entry(&self, id: EntryId, entry: &Entry) -> Result<(), Failure> {
        let path = id.path(self.spec);
        let broken = |field: &str, rule| Err(invalid(format_args!("{path}.{field}"), rule));
        let source = entry.source.filter(|source| !source.is_empty());
        let is_web = match source {
            Some(source) => {
                self.source(self.document.extent(source), &format_args!("{path}.source"))?
            }
            None if self.needs_source(id.list, entry) => {
                return broken("source", "is required");
            }
            None => false,
        };
        if let Some(hash) = entry.hash
            && let Err(rule) = self.hash(&self.short::<135>(hash)?)
        {
            return broken("verification.hash", rule);
        }
        if let Some(compression) = entry.compression
            && !matches!(self.short::<4>(compression)?.as_str(), "" | "gzip")
        {
            return broken("compression", "must be gzip, or empty");
        }
        for header in self.section.headers_of(id, entry) {
            if !is_web {
                return broken("httpHeaders", "are only for http and https sources");
            }
            if header.name.is_empty() || header.value.is_some_and(Span::is_empty) {
                return broken("httpHeaders", "a header's name and value may not be empty");
            }
        }
        let headers_path = format_args!("{path}.httpHeaders");
        self.no_repeats(
            self.section
                .headers_of(id, entry)
                .map(|header| (headers_path, header.name)),
        )
    }

    fn needs_source(&self, list: List, entry: &Entry) -> bool {
        match list {
            List::Authorities => self.spec.is_at_least(3, 0),
            List::Children => self.spec.is_at_least(3, 1),
            List::Replace => self.spec.is_at_least(3, 1) && entry.hash.is_some(),
        }
    }

    /// Says whether the source is on a web server.
    fn source(&self, source: Extent<'_>, path: &dyn Display) -> Result<bool, Failure> {
        let mut text = UrlText::new();
        let fits = source.load_string(&mut text)?;
        if text.starts_with("data:") {
            return source
                .read_data_url(&mut |_| Ok(()))
                .map(|()| false)
                .map_err(|failure| failure.text("path", path));
        }
        if !fits {
            return Err(Failure::limit(url::TOO_LONG).text("path", path));
        }
        let url = Url::parse(&text).map_err(|rule| invalid(path, rule))?;
        let spec = self.spec;
        let in_spec = url.is_web()
            || ((url.has_scheme("tftp") || url.has_scheme("s3")) && spec.is_at_least(2, 1))
            || (url.has_scheme("oem") && spec.major() == 2)
            || (url.has_scheme("gs") && spec.is_at_least(3, 2))
            || (url.has_scheme("arn") && spec.is_at_least(3, 4))
            || (spec.is_unknown() && !url.has_scheme("data"));
        if !in_spec {
            return Err(invalid(
                path,
                "the URL's scheme is not one that this spec allows",
            ));
        }
        let mut parameters = url.query.unwrap_or_default().split('&');
        let version = parameters.find(|parameter| parameter.split('=').next() == Some("versionId"));
        if url.has_scheme("s3") && matches!(version, Some("versionId" | "versionId=")) {
            return Err(invalid(path, "an s3 versionId may not be empty"));
        }
        Ok(url.is_web())
    }

    /// Like Ignition, this looks only at the length; the digits matter once the entry is fetched.
    fn hash(&self, hash: &str) -> Result<(), &'static str> {
        let has_sha256 = self.spec.is_at_least(3, 1);
        match hash.split_once('-') {
            Some((function, hex))
                if function.eq_ignore_ascii_case("sha512") && hex.len() == 128 =>
            {
                Ok(())
            }
            Some((function, hex))
                if function.eq_ignore_ascii_case("sha256") && hex.len() == 64 && has_sha256 =>
            {
                Ok(())
            }
            _ if has_sha256 => Err("must be sha512- and 128 hex digits, or sha256- and 64"),
            _ => Err("must be sha512- and 128 hex digits; sha256 needs spec 3.1.0"),
        }
    }

    fn proxy(&self, path: &str, proxy: Option<Span>) -> Result<(), Failure> {
        // Spec 2 has no way to tell an empty string from none.
        let Some(proxy) = proxy.filter(|proxy| !proxy.is_empty() || self.spec.major() > 2) else {
            return Ok(());
        };
        let mut text = UrlText::new();
        if !self.document.extent(proxy).load_string(&mut text)? {
            return Err(Failure::limit(url::TOO_LONG).text("path", path));
        }
        proxy::parse(&text)
            .map(drop)
            .map_err(|rule| invalid(path, rule))
    }

    fn no_repeats(
        &self,
        strings: impl Iterator<Item = (impl Display, Span)>,
    ) -> Result<(), Failure> {
        let mut seen = heapless::Vec::<u64, MOST_NO_PROXY>::new();
        for (path, string) in strings.filter(|_| self.spec.major() > 2) {
            let key =
                u128::from_ne_bytes(Fingerprint::of_string(self.document.extent(string))?.0) as u64;
            if seen.contains(&key) {
                return Err(invalid(path, "repeats an earlier entry"));
            }
            let _ = seen.push(key);
        }
        Ok(())
    }

    /// A string longer than `N` comes back as `?`, which no rule allows.
    fn short<const N: usize>(&self, string: Span) -> Result<heapless::String<N>, Failure> {
        let mut text = heapless::String::new();
        if !self.document.extent(string).load_string(&mut text)? {
            text.clear();
            let _ = text.push('?');
        }
        Ok(text)
    }
}
