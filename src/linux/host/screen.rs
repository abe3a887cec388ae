//! A virtual terminal, which is all that a BMC's screenshot shows.
//!
//! It gets words and no JSON. In early boot, the explanation of a fault is a banner at its top, and
//! only the lines below that scroll. So nothing that the kernel, systemd or Ignition prints can push
//! it out of view. The banner outlasts a failed stage, into the emergency shell.

use std::fmt::Write;

use ignfetch::report::{Banner, Shown};

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const SCROLL_ALL: &str = "\x1b[r";
const TO_LAST_LINE: &str = "\x1b[999H";
const ERASE_REST_OF_LINE: &str = "\x1b[K";
const WIDTH: usize = 79;

pub struct Screen {
    /// The lines that the banner takes now, if this screen may have one.
    banner_height: Option<usize>,
}

impl Screen {
    pub fn with_banner() -> Self {
        Self {
            banner_height: Some(0),
        }
    }

    pub fn scrolling() -> Self {
        Self {
            banner_height: None,
        }
    }

    /// What to write for a report. `spare_line` follows any words that scroll.
    pub fn update(&mut self, report: Shown<'_>, spare_line: &str) -> String {
        let words = format!("{}{spare_line}", report.words);
        match (&mut self.banner_height, report.banner) {
            (None, Banner::Fault(explanation)) => format!("{explanation}{spare_line}"),
            (None, _) | (_, Banner::Unchanged) | (Some(0), Banner::Withdrawn) => words,
            // An earlier process may have left a banner, so scrolling is always put right.
            (Some(height), Banner::Cleared | Banner::Withdrawn) => redraw(height, "") + &words,
            (Some(height), Banner::Fault(explanation)) => {
                redraw(height, &format!("{explanation}{:-<WIDTH$}\n", ""))
            }
        }
    }
}

/// Replaces the banner of that height with `banner`, which may be empty.
///
/// The terminal's driver cuts a write at each line feed, and a kernel message could land in the cut,
/// inside the banner. So rows are addressed by number.
fn redraw(height: &mut usize, banner: &str) -> String {
    let (old, new) = (*height, banner.lines().count());
    *height = new;
    let mut text = format!("{SAVE_CURSOR}{SCROLL_ALL}");
    let lines = banner.lines().chain(std::iter::repeat(""));
    for (row, line) in (1..=old.max(new)).zip(lines) {
        let _ = write!(text, "\x1b[{row}H{line}{ERASE_REST_OF_LINE}");
    }
    // The cursor may have been where the banner is now.
    let cursor = if new > 0 {
        TO_LAST_LINE
    } else {
        RESTORE_CURSOR
    };
    let _ = write!(text, "\x1b[{}r{cursor}", new + 1);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_withdraws_only_a_banner_that_it_drew() {
        let mut screen = Screen::with_banner();
        let mut show = |banner| {
            let (line, words) = (&"", &"words\n");
            screen.update(
                Shown {
                    line,
                    words,
                    banner,
                },
                "",
            )
        };
        assert_eq!(show(Banner::Withdrawn), "words\n");
        assert!(show(Banner::Fault(&"fault\n")).contains("\x1b[3r"));
        assert!(show(Banner::Withdrawn).contains("\x1b[1r"));
        assert!(show(Banner::Cleared).contains("\x1b[1r"));
    }

    #[test]
    fn a_banner_is_drawn_with_no_line_feed_and_erases_what_a_taller_one_left() {
        let mut height = 3;
        assert_eq!(
            redraw(&mut height, "fault\nhint\n"),
            "\x1b7\x1b[r\x1b[1Hfault\x1b[K\x1b[2Hhint\x1b[K\x1b[3H\x1b[K\x1b[3r\x1b[999H"
        );
        assert_eq!(
            redraw(&mut height, ""),
            "\x1b7\x1b[r\x1b[1H\x1b[K\x1b[2H\x1b[K\x1b[1r\x1b8"
        );
    }
}
