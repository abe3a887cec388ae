//! Time by the collector's clock. No machine's wall clock is ever consulted.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A span, or a point counted from 1970.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Caps spans that come from outside, so that sums of them cannot overflow.
pub const LONGEST: Millis = 200 * 365 * DAY;

pub fn now() -> Millis {
    of(SystemTime::now())
}

/// Unlike [`now`], this is never set. It goes on while the host is suspended.
pub fn uptime() -> Millis {
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    uptime.try_into().map_or(0, span)
}

pub fn of(at: SystemTime) -> Millis {
    span(at.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub fn span(duration: Duration) -> Millis {
    Millis::try_from(duration.as_millis()).map_or(LONGEST, |millis| millis.min(LONGEST))
}

/// Reads seconds, or a number with a unit such as `10m` or `30d`.
pub fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    let seconds = text.parse().map(Duration::from_secs);
    let duration = seconds.or_else(|_| humantime::parse_duration(text))?;
    Ok(Duration::from_millis(span(duration).unsigned_abs()))
}

pub fn rfc3339(at: Millis) -> String {
    let at: SystemTime = UNIX_EPOCH + Duration::from_millis(at.clamp(0, LONGEST).unsigned_abs());
    humantime::format_rfc3339_seconds(at).to_string()
}

/// A span as people say it: `45s`, `12m`, `3h 05m`, `2d 4h`.
pub fn rounded(span: Millis) -> String {
    match span.max(0) {
        span @ ..MINUTE => format!("{}s", span / SECOND),
        span @ MINUTE..HOUR => format!("{}m", span / MINUTE),
        span @ HOUR..DAY => format!("{}h {:02}m", span / HOUR, span % HOUR / MINUTE),
        span => format!("{}d {}h", span / DAY, span % DAY / HOUR),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_rounded_down_to_what_matters() {
        let spans = [-5, 59_999, 12 * MINUTE, 185 * MINUTE, 52 * HOUR];
        assert_eq!(spans.map(rounded), ["0s", "59s", "12m", "3h 05m", "2d 4h"]);
    }

    #[test]
    fn a_duration_is_seconds_or_has_a_unit() {
        assert_eq!(parse_duration("90").map(span), Ok(90 * SECOND));
        assert_eq!(parse_duration("30d").map(span), Ok(30 * DAY));
        assert_eq!(parse_duration(&u64::MAX.to_string()).map(span), Ok(LONGEST));
        assert!(parse_duration("soon").is_err());
    }
}
