use super::super::lines::Lines;
use super::*;

const KERNEL: &str = "[   12.345678] virtio_net virtio0 enp0s2: renamed from eth0";
const LONG_KERNEL: &str = "[   13.000001] audit: type=1130 audit(1798192800.123:2): pid=1 uid=0 \
    msg='unit=dracut-cmdline comm=\"systemd\" exe=\"/usr/lib/systemd/systemd\" res=success'";

fn json(seq: usize) -> String {
    let fields = r#""machine":{"id":"52:54:00:12:34:56","addresses":["192.0.2.7","2001:db8::7"]},"event":"failure","state":"waiting","stage":"fetch","code":"TLS_CLOSED_EARLY","attempt":41,"for_ms":88000,"evidence":{"peer":"[2001:db8::5]:22623","rtc":false,"said":"a \"b\" {c} \\"},"hint":"The load balancer may have no server behind it. Check its back ends, and then check them a second time.""#;
    format!(r#"{{"v":1,"boot_id":"6f0c","seq":{seq},{fields}}}"#)
}

fn framed(json: &str) -> String {
    format!(
        "@ignfetch {:08x} {json}\n",
        crc32fast::hash(json.as_bytes())
    )
}

fn decode(log: impl AsRef<[u8]>) -> Vec<Found> {
    let (mut lines, mut finder, mut found) = (Lines::default(), Finder::default(), Vec::new());
    for chunk in log.as_ref().chunks(7).chain([&b"\n"[..]]) {
        lines.push(chunk, &mut |line, _| _ = finder.push(line, &mut found));
    }
    finder.finish(&mut found);
    found
}

#[track_caller]
fn assert_recovers(log: &str) {
    let log = format!(
        "Booting\n{log}ignfetch: fetch waiting\n{}",
        framed(&json(2))
    );
    assert_eq!(
        decode(&log),
        [1, 2].map(|seq| Found::Report(json(seq))),
        "\n{log}"
    );
}

fn interrupted(text: &str, at: usize, message: &str) -> String {
    format!("{}{message}\n{}", &text[..at], &text[at..])
}

fn wrapped(text: &str, width: usize) -> String {
    let rows = text.lines().flat_map(|line| line.as_bytes().chunks(width));
    rows.map(|row| format!("{}\n", str::from_utf8(row).unwrap()))
        .collect()
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines()
        .enumerate()
        .map(|(number, line)| change(number, line) + "\n")
        .collect()
}

#[test]
fn line_ends_escape_codes_and_padding_are_dropped() {
    let line = framed(&json(1));
    assert_recovers(&line.replace('\n', "\r\r\n"));
    for noise in [
        "\x1b[0;32m",
        "\x1b[?7h",
        "\x1b(B",
        "\x1bc",
        "\x1b]0;title\x07",
        "\x1bP+q\x1b\\",
        "\0\0\x11",
    ] {
        for at in [0, 4, 13, 100] {
            assert_recovers(&format!("{}{noise}{}", &line[..at], &line[at..]));
        }
    }
}

#[test]
fn a_report_comes_out_as_soon_as_its_line_has_come() {
    let mut found = Vec::new();
    Finder::default().push(framed(&json(1)).trim_end().as_bytes(), &mut found);
    assert_eq!(found, [Found::Report(json(1))]);
}

#[test]
fn a_message_may_land_at_any_byte() {
    let line = framed(&json(1));
    for at in 0..line.len() {
        for message in [
            KERNEL,
            "[\x1b[32m  OK  \x1b[0m] Reached target Basic System.",
            "random: crng init done",
        ] {
            assert_recovers(&interrupted(&line, at, message));
        }
    }
}

#[test]
fn many_kernel_messages_may_land_in_one_report() {
    let burst = [KERNEL, LONG_KERNEL, KERNEL].join("\n");
    let places = (30..400).step_by(40).rev();
    assert_recovers(&places.fold(framed(&json(1)), |text, at| interrupted(&text, at, &burst)));
}

#[test]
fn wrapped_lines_are_joined_whatever_happened_to_their_trailing_spaces() {
    for width in 60..=132 {
        let rows = wrapped(&framed(&json(1)), width);
        assert_recovers(&rows);
        assert_recovers(&each_line(&rows, |_, row| row.trim_end().into()));
        assert_recovers(&each_line(&rows, |_, row| format!("{row:width$}")));
    }
}

#[test]
fn a_message_and_wrapping_may_come_together_in_either_order() {
    let line = framed(&json(1));
    for at in 0..line.len() {
        for message in [KERNEL, LONG_KERNEL] {
            assert_recovers(&wrapped(&interrupted(&line, at, message), 80));
            assert_recovers(&interrupted(&wrapped(&line, 80), at, message));
        }
    }
}

#[test]
fn every_line_may_have_a_timestamp() {
    let prefixes: [fn(usize) -> String; 5] = [
        |n| format!("2026-12-25T10:00:{:02}.123Z ", n + 8),
        |n| format!("[Fri Dec 25 10:00:{:02} 2026]", n + 8),
        |n| format!("[{:5}.000100] ", n + 8),
        |n| format!("{}.25\t", n + 8),
        |n| format!("Dec 25 10:00:{:02} node-1 console[411]: ", n + 8),
    ];
    let line = framed(&json(1));
    for prefix in prefixes {
        let stamped = |text: &str| each_line(text, |number, line| prefix(number) + line);
        assert_recovers(&stamped(&line));
        assert_recovers(&wrapped(&stamped(&line), 80));
        for at in (0..line.len()).step_by(11) {
            assert_recovers(&stamped(&wrapped(&interrupted(&line, at, KERNEL), 80)));
        }
    }
}

#[test]
fn text_like_a_kernel_message_inside_a_report_is_kept() {
    let json = json(1).replace("The load", KERNEL);
    for log in [framed(&json), wrapped(&framed(&json), 80)] {
        assert_eq!(decode(log), [Found::Report(json.clone())]);
    }
}

#[test]
fn a_report_cut_short_is_torn_and_the_next_is_read() {
    let line = framed(&json(1));
    for at in MARKER.len()..line.len() - 1 {
        for reset in ["", "\n\x1bcSeaBIOS\n"] {
            let log = format!("{}{reset}{}", &line[..at], framed(&json(2)));
            assert_eq!(
                decode(&log),
                [Found::Torn, Found::Report(json(2))],
                "\n{log}"
            );
        }
    }
}

#[test]
fn a_lost_or_changed_byte_is_never_misread() {
    for text in [framed(&json(1)), wrapped(&framed(&json(1)), 80)] {
        for at in (0..text.len()).step_by(5) {
            let (mut lost, mut changed) = (text.clone().into_bytes(), text.clone().into_bytes());
            lost.remove(at);
            changed[at] ^= 1 << (at % 8);
            for found in [decode(lost), decode(changed)] {
                assert!(
                    found == [Found::Torn] || found == [Found::Report(json(1))],
                    "at {at}: {found:?}"
                );
            }
        }
    }
}

#[test]
fn endless_noise_after_a_torn_report_is_not_held() {
    let (mut finder, mut found) = (Finder::default(), Vec::new());
    finder.push(&framed(&json(1)).as_bytes()[..100], &mut found);
    for _ in 0..10 * WINDOW {
        finder.push(b"noise", &mut found);
        assert!(finder.window.len() < WINDOW);
    }
    assert_eq!(found, [Found::Torn]);
}
