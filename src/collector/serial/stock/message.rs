//! One line of a console: when it was printed, by whom, and what it says.

/// Room for a console server's time stamp, the kernel's, and a host name.
const LONGEST_PREFIX: usize = 120;

pub struct Message<'a> {
    /// Milliseconds since boot.
    pub stamp: Option<u64>,
    /// The name and id of the process, unless it is the kernel or a line of plain output.
    pub sender: Option<(&'a str, u32)>,
    pub text: &'a str,
}

impl<'a> Message<'a> {
    pub fn parse(line: &'a str) -> Self {
        // What follows a quote may be a config's content, which can look like anything.
        let head = &line[..line.floor_char_boundary(LONGEST_PREFIX)];
        let head = head.split(['"', '\\']).next().unwrap_or(head);
        let (mut stamp, mut start) = (None, 0);
        for (end, _) in head.match_indices(']') {
            let Some((before, inside)) = head[..end].rsplit_once('[') else {
                continue;
            };
            if let (Ok(id), Some(text)) = (inside.parse(), line[end..].strip_prefix("]:")) {
                let name = before.rsplit([' ', '\t', ']']).next().unwrap_or(before);
                let text = text.strip_prefix(' ').unwrap_or(text);
                let sender = Some((name, id));
                return Self {
                    stamp,
                    sender,
                    text,
                };
            }
            if stamp.is_none() {
                stamp = milliseconds(inside);
                start = stamp.map_or(0, |_| end + 1);
            }
        }
        Self {
            stamp,
            sender: None,
            text: line[start..].trim_start(),
        }
    }

    pub fn is_from(&self, program: &str) -> bool {
        self.sender.is_some_and(|(name, _)| name == program)
    }

    /// Whether it can be the rest of a line that was wrapped.
    pub fn is_bare(&self) -> bool {
        self.stamp.is_none() && self.sender.is_none()
    }
}

/// For the kernel's `   12.250113`.
fn milliseconds(stamp: &str) -> Option<u64> {
    let (seconds, fraction) = stamp.trim_start().split_once('.')?;
    let (seconds, micros): (u32, u32) = (seconds.parse().ok()?, fraction.parse().ok()?);
    (fraction.len() == 6).then(|| u64::from(seconds) * 1000 + u64::from(micros) / 1000)
}
