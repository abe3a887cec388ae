//! The kinds of value that settings take.

use core::time::Duration;

use super::Delegate;
use super::assignment::Rule;
use crate::config::Spec;
use crate::net::Backend;
use crate::url::scheme_of;

const MILLISECONDS: &[(&str, u64)] = &[
    ("ms", 1),
    ("s", 1000),
    ("sec", 1000),
    ("m", 60_000),
    ("min", 60_000),
    ("h", 3_600_000),
    ("d", 86_400_000),
];
const BYTES: &[(&str, u64)] = &[
    ("", 1),
    ("B", 1),
    ("K", 1 << 10),
    ("KiB", 1 << 10),
    ("kB", 1_000),
    ("M", 1 << 20),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("G", 1 << 30),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
];

/// An empty value takes back what a lower source has set.
pub(super) fn optional<'a, T>(
    text: &'a str,
    parse: fn(&'a str) -> Result<T, Rule>,
) -> Result<Option<T>, Rule> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}

pub(super) fn unlimited_or<T>(
    text: &str,
    parse: fn(&str) -> Result<T, Rule>,
) -> Result<Option<T>, Rule> {
    let is_unlimited = text.eq_ignore_ascii_case("none");
    optional(if is_unlimited { "" } else { text }, parse)
}

pub fn boolean(text: &str) -> Result<bool, Rule> {
    let on = ["1", "on", "yes", "true"].map(|word| (word, true));
    let off = ["0", "off", "no", "false"].map(|word| (word, false));
    (choice(text, &on).or(choice(text, &off))).ok_or("it must be on or off")
}

pub(super) fn delegate(text: &str) -> Result<Delegate, Rule> {
    let choices = [
        ("auto", Delegate::Auto),
        ("always", Delegate::Always),
        ("never", Delegate::Never),
    ];
    choice(text, &choices).ok_or("it must be auto, always or never")
}

pub(super) fn backend(text: &str) -> Result<Backend, Rule> {
    let choices = [
        ("auto", Backend::Auto),
        ("kernel", Backend::Kernel),
        ("smoltcp", Backend::Smoltcp),
    ];
    choice(text, &choices).ok_or("it must be auto, kernel or smoltcp")
}

pub(super) fn spec(text: &str) -> Result<Spec, Rule> {
    (Spec::parse(text).filter(|spec| spec.major() >= 2))
        .ok_or("it must be a spec version, such as 3.4.0")
}

pub(super) fn count(text: &str) -> Result<u32, Rule> {
    (text.parse().ok().filter(|count| *count > 0)).ok_or("it must be a whole number above 0")
}

/// Seconds, or parts with units as in `1m30s`.
pub(super) fn duration(text: &str) -> Result<Duration, Rule> {
    let in_units = || {
        let (mut total, mut rest) = quantity(text, MILLISECONDS)?;
        while !rest.is_empty() {
            let part;
            (part, rest) = quantity(rest, MILLISECONDS)?;
            total = total.checked_add(part)?;
        }
        Some(total)
    };
    (scaled(text, 1000).or_else(in_units))
        .map(Duration::from_millis)
        .ok_or("it must be seconds, or a number with ms, s, m, h or d")
}

pub(super) fn period(text: &str) -> Result<Duration, Rule> {
    (Some(duration(text)?).filter(|period| !period.is_zero())).ok_or("it must be above 0")
}

pub(super) fn size(text: &str) -> Result<u32, Rule> {
    let Some((bytes, "")) = quantity(text, BYTES) else {
        return Err("it must be bytes, or a number with KiB, MiB or GiB");
    };
    (bytes.try_into().ok().filter(|bytes| *bytes > 0)).ok_or("it must be above 0 and below 4 GiB")
}

pub(super) fn file_path(text: &str) -> Result<&str, Rule> {
    let name = text.rsplit('/').next().unwrap_or("");
    let names_a_file = !matches!(name, "" | "." | "..") && text != "-";
    (names_a_file.then_some(text)).ok_or("it must be the path of a file")
}

pub(super) fn trust(text: &str) -> Result<&str, Rule> {
    let is_good = match scheme_of(text) {
        Some(scheme) if scheme.eq_ignore_ascii_case("data") => text.contains(','),
        _ => !text.contains("://") && !text.starts_with("-----BEGIN"),
    };
    (is_good.then_some(text)).ok_or("it must be a path or a data: URL")
}

pub(super) fn proxy(text: &str) -> Result<&str, Rule> {
    crate::http::proxy::parse_usable(text).map(|_| text)
}

pub(super) fn token(text: &str) -> Result<&str, Rule> {
    let is_good = text.len() <= 4096 && text.bytes().all(|byte| byte.is_ascii_graphic());
    (is_good.then_some(text)).ok_or("it must be at most 4096 ASCII characters without blanks")
}

pub(super) fn server(text: &str) -> Result<&str, Rule> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:[]".contains(&byte);
    (text.bytes().all(allowed).then_some(text)).ok_or("it must be a host name or an address")
}

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Option<T> {
    let mut choices = choices.iter();
    let (_, value) = choices.find(|(word, _)| word.eq_ignore_ascii_case(text))?;
    Some(*value)
}

/// A number times the unit behind it, and the text after that.
fn quantity<'a>(text: &'a str, units: &[(&str, u64)]) -> Option<(u64, &'a str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - rest.len()];
    let rest = rest.trim_start();
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let unit = choice(&rest[..rest.len() - after.len()], units)?;
    Some((scaled(number, unit)?, after.trim_start()))
}

fn scaled(decimal: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = decimal.split_once('.').unwrap_or((decimal, "0"));
    let divisor = 10u64.checked_pow(fraction.len().try_into().ok()?)?;
    let fraction = fraction.parse::<u64>().ok()?.checked_mul(unit)? / divisor;
    let whole = whole.parse::<u64>().ok()?.checked_mul(unit)?;
    whole.checked_add(fraction)
}
