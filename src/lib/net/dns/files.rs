//! `/etc/hosts`, `/etc/resolv.conf` and the host name.

use core::net::IpAddr;
use core::time::Duration;

use embedded_io::Read;
use heapless::String;

use super::Addresses;
use crate::host::{self, Files, LocalFile};

/// Words past this are dropped.
const LONGEST_LINE: usize = 1024;

/// As in libc.
const LONGEST_TIMEOUT_S: usize = 30;
const MOST_DOTS: usize = 15;

/// How the servers are asked.
pub(super) struct Options {
    pub timeout: Duration,
    pub only_tcp: bool,
}

pub(super) fn resolv_conf(files: &dyn Files) -> (host::Resolvers, Options) {
    let mut resolvers = host::Resolvers::default();
    let (mut timeout_s, mut only_tcp) = (5, false);
    each_line(files, "/etc/resolv.conf", &mut |line| {
        resolvers.apply_line(line);
        timeout_s = numeric_option(line, "timeout:").unwrap_or(timeout_s);
        only_tcp |= options(line).any(|word| matches!(word, "use-vc" | "usevc" | "tcp"));
    });
    let timeout = Duration::from_secs(timeout_s.clamp(1, LONGEST_TIMEOUT_S) as u64);
    (resolvers, Options { timeout, only_tcp })
}

/// Adds what follows the first dot of the host name.
pub(super) fn add_own_domain(files: &dyn Files, search: &mut host::SearchList) {
    each_line(files, "/proc/sys/kernel/hostname", &mut |name| {
        search.add(name.split_once('.').unwrap_or_default().1);
    });
}

impl host::Resolvers {
    /// Takes in one line of `resolv.conf`.
    pub fn apply_line(&mut self, line: &str) {
        let mut words = words(line);
        match words.next() {
            Some("nameserver") => {
                if let Some(server) = words.next().and_then(parse_address) {
                    self.add_server(server);
                }
            }
            Some("search") => {
                self.search = host::SearchList::default();
                words.for_each(|domain| self.search.add(domain));
            }
            Some("domain") => {
                if let Some(domain) = words.next() {
                    self.search = host::SearchList::default();
                    self.search.add(domain);
                }
            }
            _ => {
                self.ndots = numeric_option(line, "ndots:")
                    .unwrap_or(self.ndots)
                    .min(MOST_DOTS)
            }
        }
    }
}

fn options(line: &str) -> impl Iterator<Item = &str> {
    let mut words = words(line);
    let is_options = words.next() == Some("options");
    words.filter(move |_| is_options)
}

fn numeric_option(line: &str, name: &str) -> Option<usize> {
    let values = options(line).filter_map(|word| word.strip_prefix(name)?.parse().ok());
    values.last()
}

/// What `/etc/hosts` has for `name`.
pub(super) fn hosts(files: &dyn Files, name: &str) -> Addresses {
    let mut addresses = Addresses::new();
    each_line(files, "/etc/hosts", &mut |line| {
        if let Some(address) = hosts_entry(line, name).filter(|new| !addresses.contains(new)) {
            let _ = addresses.push(address);
        }
    });
    addresses
}

/// The address on one line of `/etc/hosts`, if the line lists `name`.
pub fn hosts_entry(line: &str, name: &str) -> Option<IpAddr> {
    let mut words = words(line);
    let address = parse_address(words.next()?)?;
    words
        .any(|word| word.trim_end_matches('.').eq_ignore_ascii_case(name))
        .then_some(address)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(['#', ';'])
        .next()
        .unwrap_or("")
        .split_ascii_whitespace()
}

/// The zone of `fe80::1%eth0` is dropped: the stack picks the interface.
fn parse_address(word: &str) -> Option<IpAddr> {
    word.split('%').next()?.parse().ok()
}

/// A file that is missing or unreadable has no lines.
fn each_line(files: &dyn Files, path: &str, visit: &mut dyn FnMut(&str)) {
    let Ok(mut file) = LocalFile::open(files, path) else {
        return;
    };
    let mut line = String::<LONGEST_LINE>::new();
    let mut finish = |line: &mut String<LONGEST_LINE>| {
        if line.len() == LONGEST_LINE {
            line.truncate(line.rfind([' ', '\t']).unwrap_or(0));
        }
        visit(line);
        line.clear();
    };
    let mut chunk = [0; 1024];
    while let Ok(length @ 1..) = file.read(&mut chunk) {
        for &byte in &chunk[..length] {
            match byte {
                b'\n' => finish(&mut line),
                _ => _ = line.push(if byte.is_ascii() { byte.into() } else { '?' }),
            }
        }
    }
    finish(&mut line);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolv_conf_is_read_as_libc_reads_it() {
        let mut resolvers = host::Resolvers::default();
        let text = "# by hand\ndomain old.test\nsearch a.test. b.test . # c.test\n\
                    nameserver\t192.0.2.1\r\nnameserver bad\nnameserver fe80::1%eth0\n\
                    ;nameserver 192.0.2.9\noptions rotate ndots:3";
        text.split('\n').for_each(|line| resolvers.apply_line(line));
        let servers: [IpAddr; 2] = ["192.0.2.1", "fe80::1"].map(|text| text.parse().unwrap());
        assert_eq!(resolvers.servers, servers);
        assert!(resolvers.search.iter().eq(["a.test", "b.test"]));
        assert_eq!(resolvers.ndots, 3);
    }

    #[test]
    fn a_hosts_line_matches_whole_names_in_any_case() {
        let line = "192.0.2.5  api.test API-Int.test. # mcs.test";
        assert_eq!(
            hosts_entry(line, "api-int.test"),
            Some([192, 0, 2, 5].into())
        );
        assert_eq!(hosts_entry(line, "api"), None);
        assert_eq!(hosts_entry(line, "mcs.test"), None);
    }
}
