//! A guest's console, where the kernel prints its messages in the middle of other programs' lines.

use crate::report::holds_whole_report;

/// Moves each kernel message in front of the line that it interrupted, and joins that line's pieces.
/// No byte is lost or changed. A line whose rest is still to come stays without its line end.
pub fn untangled(console: &str) -> String {
    let mut text = String::with_capacity(console.len());
    let mut line = String::new();
    for piece in console.split_inclusive('\n') {
        let start = line.len();
        line.push_str(piece);
        match kernel_message_start(piece) {
            // A report may quote a kernel message.
            Some(at) if piece.ends_with('\n') && !holds_whole_report(&line) => {
                text.push_str(&piece[at..]);
                line.truncate(start + at);
            }
            _ => {
                text.push_str(&line);
                line.clear();
            }
        }
    }
    text + &line
}

/// The last stamp such as `[   57.042084]`, since the journal's lines begin with one too.
fn kernel_message_start(line: &str) -> Option<usize> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    line.rmatch_indices('[').map(|(at, _)| at).find(|at| {
        (line[at + 1..].split_once(']'))
            .and_then(|(stamp, _)| stamp.trim_start().split_once('.'))
            .is_some_and(|(seconds, micros)| {
                is_number(seconds) && is_number(micros) && micros.len() == 6
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Report;

    const KERNEL: &str = "[   57.042084] sd 0:0:0:0: [sda] Attached SCSI disk\r\n";

    fn report(error: &str) -> String {
        let json = format!(r#"{{"macs":["52:54:00:12:34:56"],"error":"{error}"}}"#);
        let crc = crc32fast::hash(json.as_bytes());
        format!("@ignfetch {crc:08x} {json}\r\n")
    }

    #[test]
    fn kernel_messages_may_land_at_any_bytes_of_a_line() {
        for line in [
            &report("no disk"),
            &report("[    3.500000] Out of memory"),
            "ignfetch: files done: ok\r\n",
        ] {
            for first in 0..line.len() {
                for second in first..line.len() {
                    let pieces = [&line[..first], &line[first..second], &line[second..]];
                    let console = pieces.join(KERNEL) + "next\r\n";
                    let wanted = [KERNEL, KERNEL, line, "next\r\n"].concat();
                    assert_eq!(untangled(&console), wanted);
                }
            }
        }
    }

    #[test]
    fn an_interrupted_line_of_the_journal_is_joined() {
        let (start, end) = ("[   56.000001] ignition[310]: GET res", "ult: OK\r\n");
        let console = [start, KERNEL, end].concat();
        assert_eq!(untangled(&console), [KERNEL, start, end].concat());
    }

    #[test]
    fn an_interrupted_report_is_not_read_until_its_line_has_ended() {
        let line = report("no disk");
        for at in 0..line.len() {
            let console = [&line[..at], KERNEL, &line[at..]].concat();
            for length in 0..=console.len() {
                let reports = Report::all_in(&untangled(&console[..length]));
                assert_eq!(reports.len(), usize::from(length == console.len()));
            }
        }
    }

    #[test]
    #[should_panic(expected = "a report's CRC is wrong")]
    fn a_report_that_lost_a_byte_still_fails_the_test() {
        let console = report("no disk").replace("no d", &format!("no{KERNEL}d"));
        Report::all_in(&untangled(&console));
    }
}
