//! Time stamps and spans as logs print them, and one boot's clock made from those.

use std::time::UNIX_EPOCH;

use super::entry::{Entry, Wall};

const MINUTE: i64 = 60 * 1000;
const DAY: i64 = 24 * 60 * MINUTE;
const YEAR: i64 = 365 * DAY;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
const DAYS_BEFORE_MONTH: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
/// Room for a weekday and a date in any language.
const LONGEST_DATE: usize = 32;

/// Milliseconds since a boot began, or since its first line. It never goes back.
#[derive(Default)]
pub struct Clock {
    pub now: u64,
    latest_wall: Option<i64>,
    /// A time since 1970, and `now` at that time.
    date: Option<(i64, u64)>,
}

impl Clock {
    pub fn advance(&mut self, entry: &Entry<'_>) {
        if let Some(uptime) = entry.uptime {
            self.now = self.now.max(uptime);
        }
        let Some(wall) = entry.wall else { return };
        let mut step = wall.millis - self.latest_wall.unwrap_or(wall.millis);
        if !wall.is_date && step < -YEAR + 30 * DAY {
            step += YEAR;
        }
        // A shell shows old lines again, and that time must not count twice.
        if (-60 * MINUTE..0).contains(&step) {
            return;
        }
        // A greater step is a clock being set, or another form of stamp.
        if entry.uptime.is_none() && (0..30 * DAY).contains(&step) {
            self.now += step.unsigned_abs();
        }
        self.latest_wall = Some(wall.millis);
        if wall.is_date {
            self.date = Some((wall.millis, self.now));
        }
    }

    /// The present, in milliseconds since 1970, if the log has given a date.
    pub fn date(&self) -> Option<i64> {
        let (date, then) = self.date?;
        date.checked_add_unsigned(self.now - then)
    }
}

/// Splits off the kernel's `[   12.250113]`, which journalctl may follow with a difference.
pub fn uptime(text: &str) -> Option<(u64, &str)> {
    let (seconds, rest) = digits(text.strip_prefix('[')?.trim_ascii_start(), 1..=9)?;
    let (micros, rest) = digits(rest.strip_prefix('.')?, 6..=6)?;
    let rest = match rest.strip_prefix(" <") {
        Some(difference) => difference.split_once(']')?.1,
        None => rest.strip_prefix(']')?,
    };
    // With `CONFIG_PRINTK_CALLER`, the thread or processor follows, as in `[    T1]`.
    let caller = (rest.strip_prefix('[').map(str::trim_ascii_start))
        .and_then(|caller| digits(caller.strip_prefix(['T', 'C'])?, 1..=7))
        .and_then(|(_, rest)| rest.strip_prefix(']'));
    Some((
        (seconds * 1000 + micros / 1000) as u64,
        caller.unwrap_or(rest),
    ))
}

/// Splits off a stamp of journalctl's, of syslog's or of a console server's.
pub fn wall(text: &str) -> Option<(Wall, &str)> {
    if let Some((seconds, rest)) = digits(text, 10..=10) {
        let (millis, rest) = fraction(rest);
        let (millis, is_date) = (seconds * 1000 + millis, true);
        return rest
            .starts_with(' ')
            .then_some((Wall { millis, is_date }, rest));
    }
    let inside = text.strip_prefix('[');
    let text = inside.unwrap_or(text);
    let colon = (text.bytes().take(LONGEST_DATE)).position(|byte| byte == b':')?;
    let (date, time) = text.split_at_checked(colon.checked_sub(2)?)?;
    let (time, mut rest) = time_of_day(time)?;
    let mut words = date.trim_end_matches('T').split_ascii_whitespace();
    let (last, before) = (words.next_back(), words.next_back());
    let (days, offset) = match (before, last.map(|last| (last, iso_days(last)))) {
        (_, None) => (0, None),
        (weekday, Some((_, Some(days)))) if words.next().is_none() => {
            let offset;
            (offset, rest) = zone(rest, weekday.is_some());
            (days, offset)
        }
        (Some(month), Some((day, None))) if words.nth(1).is_none() => {
            let (day, "") = digits(day, 1..=2)? else {
                return None;
            };
            // journalctl names the month in the user's language.
            let month = MONTHS.iter().position(|known| *known == month);
            (DAYS_BEFORE_MONTH[month.unwrap_or(0)] + day, None)
        }
        _ => return None,
    };
    if inside.is_some() {
        // A year or a zone may come first.
        let end = rest.bytes().take(12).position(|byte| byte == b']')?;
        rest = &rest[end + 1..];
    }
    let millis = days * DAY + time - offset.unwrap_or(0);
    let is_date = offset.is_some();
    Some((Wall { millis, is_date }, rest))
}

/// The stamp in the header of `systemctl status`, on the scale of the lines below it, which have no
/// year and no zone.
pub fn wall_of_status(text: &str) -> Option<Wall> {
    let (_year, rest) = text.split_once('-')?;
    let (month, rest) = digits(rest, 2..=2)?;
    let (day, rest) = digits(rest.strip_prefix('-')?, 2..=2)?;
    without_year(month, day, rest)
}

/// The time in the header of a Kubernetes program's line, `E0303 10:00:00.000000`.
pub fn of_klog(message: &str) -> Option<Wall> {
    let (date, rest) = digits(message.strip_prefix(['I', 'W', 'E', 'F'])?, 4..=4)?;
    without_year(date / 100, date % 100, rest)
}

fn without_year(month: i64, day: i64, rest: &str) -> Option<Wall> {
    let days = DAYS_BEFORE_MONTH.get(usize::try_from(month - 1).ok()?)? + day;
    let (time, _) = time_of_day(rest.strip_prefix(' ')?)?;
    let (millis, is_date) = (days * DAY + time, false);
    Some(Wall { millis, is_date })
}

/// Milliseconds, for systemd's `2h 3min 5s` or `1 day 2h`.
pub fn span(text: &str) -> Option<u64> {
    let span = humantime::parse_duration(&text.replace(' ', "")).ok()?;
    Some(span.as_millis().min(10 * YEAR as u128) as u64)
}

fn digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<(i64, &str)> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    let (number, rest) = lengths.contains(&length).then(|| text.split_at(length))?;
    let value = (number.bytes()).fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
    Some((value, rest))
}

fn time_of_day(text: &str) -> Option<(i64, &str)> {
    let (hours, rest) = digits(text, 2..=2)?;
    let (minutes, rest) = digits(rest.strip_prefix(':')?, 2..=2)?;
    let (seconds, rest) = digits(rest.strip_prefix(':')?, 2..=2)?;
    let (millis, rest) = fraction(rest);
    Some((
        (hours * 60 + minutes) * MINUTE + seconds * 1000 + millis,
        rest,
    ))
}

/// In milliseconds.
fn fraction(text: &str) -> (i64, &str) {
    let Some((value, rest)) = (text.strip_prefix(['.', ','])).and_then(|it| digits(it, 1..=9))
    else {
        return (0, text);
    };
    let length = (text.len() - rest.len() - 1) as u32;
    (value * 1000 / 10_i64.pow(length), rest)
}

/// Days since 1970, for `2026-03-03`.
fn iso_days(date: &str) -> Option<i64> {
    let mut midnight = *b"0000-00-00T00:00:00Z";
    midnight[..10].copy_from_slice(date.as_bytes().as_array::<10>()?);
    let midnight = humantime::parse_rfc3339(str::from_utf8(&midnight).ok()?).ok()?;
    Some((midnight.duration_since(UNIX_EPOCH).ok()?.as_secs() / 86_400) as i64)
}

/// Splits off a zone, and gives its offset if that is known. `is_named` says that a word follows.
fn zone(text: &str, is_named: bool) -> (Option<i64>, &str) {
    let named = (text.strip_prefix(' ')).filter(|name| is_named || name.starts_with("UTC "));
    let text = named.unwrap_or(text);
    let (zone, rest) = text.split_at(text.find([' ', ']', ';', '\t']).unwrap_or(text.len()));
    let numeric = || {
        let (number, after) = digits(zone.strip_prefix(['+', '-'])?, 2..=4)?;
        let minutes = match after.strip_prefix(':') {
            Some(minutes) => number * 60 + digits(minutes, 2..=2)?.0,
            None if zone.len() == 3 => number * 60,
            None => number / 100 * 60 + number % 100,
        };
        Some(minutes * MINUTE * if zone.starts_with('-') { -1 } else { 1 })
    };
    let is_utc = matches!(zone, "Z" | "UTC" | "GMT");
    (if is_utc { Some(0) } else { numeric() }, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_full_stamp_gives_the_same_date() {
        for stamp in [
            "2026-03-03T10:00:00+0000",
            "2026-03-03T11:30:00.000000+01:30",
            "2026-03-03T05:00:00-0500",
            "[2026-03-03T10:00:00.000Z]",
            "Tue 2026-03-03 10:00:00 UTC",
            "Tue 2026-03-03 13:00:00 +03",
            "1772532000.000000",
        ] {
            let (millis, is_date) = (1_772_532_000_000, true);
            let line = format!("{stamp} rest");
            assert_eq!(
                wall(&line),
                Some((Wall { millis, is_date }, " rest")),
                "{stamp}"
            );
        }
    }

    #[test]
    fn a_stamp_without_a_year_or_a_known_zone_is_no_date() {
        for stamp in [
            "Mar 03 10:00:00",
            "Mar  3 10:00:00.123456",
            "3月 03 10:00:00",
            "[Tue Mar  3 10:00:00 2026]",
            "Tue 2026-03-03 10:00:00 CST",
            "2026-03-03 10:00:00",
        ] {
            let line = format!("{stamp} rest");
            let (wall, rest) = wall(&line).expect(stamp);
            assert_eq!((wall.is_date, rest), (false, " rest"), "{stamp}");
        }
        for text in [
            "E0303 10:00:00.000000 1 a.go:1] x",
            "it began at 10:00:00",
            "é:",
        ] {
            assert_eq!(wall(text), None, "{text}");
        }
    }

    #[test]
    fn the_clock_passes_new_year_and_ignores_repeats_and_jumps() {
        let mut clock = Clock::default();
        let mut after = |stamp| {
            let wall = wall(stamp).map(|(wall, _)| wall);
            clock.advance(&Entry {
                wall,
                ..Entry::default()
            });
            clock.now / 1000
        };
        let stamps = [
            "Dec 31 23:59:00",
            "Jan 01 00:01:00",
            "Jan 01 00:00:30",
            "Jan 01 00:01:10",
            "Jun 01 00:00:00",
            "Jun 01 00:00:05",
        ];
        assert_eq!(stamps.map(&mut after), [0, 120, 120, 130, 130, 135]);
        assert_eq!(
            ["2h 3min 5s", "1 day 2h"].map(span),
            [Some(7_385_000), Some(93_600_000)]
        );
    }
}
