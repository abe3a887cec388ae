//! Names as people and machines spell them.

use std::net::IpAddr;

/// The form in which two spellings of one name are equal.
pub fn comparable(name: &str) -> String {
    match name.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => as_mac(name).unwrap_or_else(|| name.trim_end_matches('.').to_lowercase()),
    }
}

/// Reads `52:54:00:1a:00:01`, `52-54-00-1A-00-01`, `5254.001a.0001`, `525400-1a0001` and
/// `5254001a0001`, and gives the first.
pub fn as_mac(name: &str) -> Option<String> {
    let groups: Vec<_> = name.split([':', '-', '.']).collect();
    let digits = match groups.len() {
        // Some tools leave out leading zeros.
        6 if name.contains(':') && !groups.contains(&"") => {
            groups.iter().map(|group| format!("{group:0>2}")).collect()
        }
        count if groups.iter().all(|group| group.len() * count == 12) && count != 4 => {
            groups.concat()
        }
        _ => return None,
    };
    if digits.len() != 12 || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let pairs = [0, 2, 4, 6, 8, 10].map(|at| &digits[at..at + 2]);
    Some(pairs.join(":").to_ascii_lowercase())
}

/// A host name's first label, if it has a domain.
pub fn without_domain(name: &str) -> Option<&str> {
    let (label, _) = name.split_once('.')?;
    name.parse::<IpAddr>().is_err().then_some(label)
}

/// The rest of a host name.
pub fn domain(name: &str) -> Option<&str> {
    Some(&name[without_domain(name)?.len() + 1..])
}

/// What a cluster goes by, from the `HOST:PORT` of its MCS or API: its domain, or else the host.
pub fn cluster_of(server: &str) -> String {
    let host = match server.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => server.split(':').next(),
    };
    let host = comparable(host.unwrap_or_default());
    let domain = host.strip_prefix("api-int.").or(host.strip_prefix("api."));
    domain.unwrap_or(&host).into()
}

/// A name without a domain is the same as that name with any.
pub fn is_same_host(one: &str, other: &str) -> bool {
    let is_short_for = |short: &str, full| {
        without_domain(full).is_some_and(|label| label.eq_ignore_ascii_case(short))
    };
    one.eq_ignore_ascii_case(other) || is_short_for(one, other) || is_short_for(other, one)
}
