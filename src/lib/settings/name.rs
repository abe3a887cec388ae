//! The names of the settings, and what may be a misspelling of one.

pub(super) const PREFIX: &str = "ignfetch.";

macro_rules! names {
    ($($variant:ident $text:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Name { $($variant,)* }

        impl Name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn text(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

names! {
    Out "out" Spec "spec" Report "report" ReportCa "report-ca" ReportToken "report-token"
    ReportProxy "report-proxy" Hash "hash" Ca "ca" Proxy "proxy" NoProxy "no-proxy"
    Delegate "delegate" Firstboot "firstboot" Net "net" Deadline "deadline" Attempts "attempts"
    Heartbeat "heartbeat" StuckAfter "stuck-after" MaxSize "max-size" Ntp "ntp" Console "console"
    Json "json" Exec "exec" Logs "logs"
}

impl Name {
    /// The settings without which a fetch must not go on.
    pub(super) const GUARDS: [Self; 3] = [Self::Hash, Self::Ca, Self::Proxy];

    /// Takes either letter case and, as the kernel does, `_` for `-`.
    pub fn parse(text: &str) -> Option<Self> {
        let plain = text.bytes().map(|byte| match byte {
            b'_' => b'-',
            _ => byte.to_ascii_lowercase(),
        });
        let mut all = Self::ALL.iter().copied();
        all.find(|name| name.text().bytes().eq(plain.clone()))
    }

    /// The setting that a name ends with, whatever its prefix.
    pub(super) fn at_end_of(text: &str) -> Option<Self> {
        let mut prefix_ends = text.match_indices(['.', '-', '_', 'h']);
        Self::parse(text).or_else(|| prefix_ends.find_map(|(at, _)| Self::parse(&text[at + 1..])))
    }

    /// Whether the name alone means "on".
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Firstboot | Self::Json | Self::Logs)
    }
}

/// Whether `word` may be a mistyped name, rather than a secret in the wrong place.
pub fn is_plain_name(word: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || b"-_".contains(&byte);
    (1..=16).contains(&word.len()) && word.bytes().all(allowed)
}

/// Whether some part of `name` is within two edits of the program's name, in either letter case.
pub(super) fn resembles_prefix(name: &str) -> bool {
    const WANTED: &[u8] = b"ignfetch";
    // The fewest edits that make each start of `WANTED` from an end of what has been read.
    let mut edits: [usize; WANTED.len() + 1] = core::array::from_fn(|length| length);
    name.bytes().any(|byte| {
        let before = edits;
        for (at, wanted) in WANTED.iter().enumerate() {
            let replaced = before[at] + usize::from(byte.to_ascii_lowercase() != *wanted);
            edits[at + 1] = replaced.min(before[at + 1] + 1).min(edits[at] + 1);
        }
        edits[WANTED.len()] <= 2
    })
}
