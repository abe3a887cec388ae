//! The kernel command line, split as the kernel splits it.

mod records;

pub use records::unfolded;

/// The longest command lines that this architecture's kernels keep.
const LIMITS: &[usize] = if cfg!(target_arch = "s390x") {
    &[895, 4095]
} else {
    &[2047]
};

#[derive(Clone, Copy, Default)]
pub struct Cmdline<'a>(&'a str);

/// `name` or `name=value`, without the quotes around either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Cmdline<'a> {
    pub const fn new(text: &'a str) -> Self {
        Self(text)
    }

    /// Each argument as written, quotes included.
    pub fn words(self) -> impl Iterator<Item = &'a str> + Clone {
        let mut rest = self.0;
        core::iter::from_fn(move || {
            rest = rest.trim_start_matches(is_blank);
            let mut quoted = false;
            let end = rest.find(|c| {
                quoted ^= c == '"';
                !quoted && is_blank(c)
            });
            let word;
            (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
            Some(word.trim_end_matches(is_blank)).filter(|word| !word.is_empty())
        })
    }

    pub fn arguments(self) -> impl Iterator<Item = Argument<'a>> + Clone {
        self.words().map(Argument::parse)
    }

    /// As Ignition splits them, to which a quote is a character like any other.
    pub fn arguments_ignoring_quotes(self) -> impl Iterator<Item = Argument<'a>> + Clone {
        self.0.split_whitespace().map(Argument::split)
    }

    /// The value of each `name=`, in order.
    pub fn values(self, name: &str) -> impl Iterator<Item = &'a str> + Clone {
        self.arguments()
            .filter(move |argument| argument.name == name)
            .filter_map(|argument| argument.value)
    }

    /// The last value given.
    pub fn value(self, name: &str) -> Option<&'a str> {
        self.values(name).last()
    }

    /// A boolean as dracut reads it: the last one wins, and only `0`, `no` and `off` are false.
    pub fn flag(self, name: &str) -> Option<bool> {
        let last = self.arguments().filter(|found| found.name == name).last()?;
        Some(!matches!(last.value, Some("0" | "no" | "off")))
    }

    /// Whether the line fills the kernel's buffer exactly, or ends inside quotes. Ask this of the
    /// text as the kernel shows it, not of the [`unfolded`] one.
    pub fn looks_cut(self) -> bool {
        let text = self.0.strip_suffix('\n').unwrap_or(self.0);
        LIMITS.contains(&text.len()) || text.matches('"').count() % 2 == 1
    }
}

impl<'a> Argument<'a> {
    pub fn parse(word: &'a str) -> Self {
        let Self { name, value } = Self::split(unquote(word));
        let value = value.map(unquote);
        Self { name, value }
    }

    fn split(word: &'a str) -> Self {
        let (name, value) = word.split_once('=').unzip();
        let name = name.unwrap_or(word);
        Self { name, value }
    }
}

pub fn unquote(text: &str) -> &str {
    text.strip_prefix('"')
        .map_or(text, |inner| inner.strip_suffix('"').unwrap_or(inner))
}

fn is_blank(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\0'
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::prelude::v1::*;

    #[test]
    fn quotes_hold_blanks_and_are_removed() {
        let cmdline = Cmdline::new("  ro a=\"b c\"\t\"d=e f\"\r\ng=h=i j= \0\0\n");
        let found: Vec<_> = cmdline.arguments().map(|a| (a.name, a.value)).collect();
        let expected = [
            ("ro", None),
            ("a", Some("b c")),
            ("d", Some("e f")),
            ("g", Some("h=i")),
            ("j", Some("")),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn the_last_value_wins() {
        let cmdline = Cmdline::new("ip=a ip=b ip ipx=c");
        assert_eq!(cmdline.value("ip"), Some("b"));
        assert_eq!(cmdline.values("ip").collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(cmdline.value("i"), None);
    }

    #[test]
    fn booleans_are_read_as_dracut_reads_them() {
        let cmdline = Cmdline::new("a b=1 b=off c=false d=0 d");
        let flags = ["a", "b", "c", "d", "e"].map(|name| cmdline.flag(name));
        assert_eq!(
            flags,
            [Some(true), Some(false), Some(true), Some(true), None]
        );
    }

    #[test]
    fn a_full_buffer_or_an_open_quote_looks_cut() {
        let full = format!("{}\n", "x".repeat(LIMITS[0]));
        assert!(Cmdline::new(&full).looks_cut());
        assert!(!Cmdline::new(&full[1..]).looks_cut());
        assert!(Cmdline::new("a=\"b c\n").looks_cut());
        assert_eq!(Cmdline::new("a=\"b c\n").value("a"), Some("b c"));
    }
}
