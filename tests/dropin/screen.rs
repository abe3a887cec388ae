//! What a BMC's screenshot shows: the text in the graphics card's memory, with systemd's status on.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use kit::guest::{PATIENCE, shell};
use kit::{Behaviour, Value, json};

use crate::site::Site;
use crate::system::System;

/// The kernel is told to scroll by copying, so that the screen stays at the start of that memory.
const ARGUMENTS: &str = "ip=dhcp console=tty0 no-scroll systemd.show_status=1 ignfetch.heartbeat=10 \
    ignfetch.delegate=never systemd.wants=chatter.service rd.systemd.wants=chatter.service";
const TEXT_MEMORY: u32 = 0xb8000;
const COLUMNS: usize = 80;
const ROWS: usize = 25;
/// Stands for a driver or a network manager that keeps logging.
const CHATTER: &str = "[Unit]\nDefaultDependencies=no\n[Service]\n\
    ExecStart=bash -c 'while sleep 1; do echo \"<2>chatter $$((++count))\" >/dev/kmsg; done'\n";

/// QEMU's machine protocol.
struct Monitor(BufReader<UnixStream>);

impl Monitor {
    fn connect(path: &str) -> Self {
        let mut monitor = Self(BufReader::new(UnixStream::connect(path).unwrap()));
        monitor.execute("qmp_capabilities", json!({}));
        monitor
    }

    fn execute(&mut self, command: &str, arguments: Value) {
        let request = json!({"execute": command, "arguments": arguments});
        writeln!(self.0.get_mut(), "{request}").unwrap();
        for line in (&mut self.0).lines() {
            let reply: Value = serde_json::from_str(&line.unwrap()).unwrap();
            assert!(reply["error"].is_null(), "{reply}");
            if !reply["return"].is_null() {
                return;
            }
        }
        panic!("QEMU has ended");
    }

    /// Its rows, without their colours.
    fn screen(&mut self, scratch: &str) -> String {
        let dump = json!({"val": TEXT_MEMORY, "size": 2 * COLUMNS * ROWS, "filename": scratch});
        self.execute("pmemsave", dump);
        let row = |cells: &[u8]| cells.iter().step_by(2).map(|&it| char::from(it)).collect();
        let cells = fs::read(scratch).unwrap();
        let rows: Vec<String> = cells.chunks(2 * COLUMNS).map(row).collect();
        rows.join("\n")
    }
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn chatter_count(screen: &str) -> u32 {
    let counts = screen.lines().filter_map(|row| row.split_once("chatter "));
    (counts
        .filter_map(|(_, count)| count.trim().parse().ok())
        .max())
    .unwrap_or(0)
}

#[test]
fn throughout_a_long_wait_the_screen_shows_the_machine_the_fault_and_the_whole_hint() {
    let mut system = System::of("x86_64");
    let site = Site::new();
    let (socket, scratch) = (site.sandbox.path("qmp"), site.sandbox.path("screen"));
    let qmp = format!("unix:{socket},server,nowait");
    system.devices = ["-device", "VGA", "-qmp", &qmp].map(str::to_owned).into();
    let initrd = system.with_overlay(&site);
    site.sandbox
        .write("tree/etc/systemd/system/chatter.service", CHATTER);
    let append = r#"source scripts/lib/cpio.sh; write_cpio "$1" | gzip >>"$2""#;
    shell(append, &[&site.sandbox.path("tree"), &initrd]);
    site.cluster.server.play(Behaviour::Status(500));
    let guest = system.boot(&site, &initrd, &site.pointer("3.2.0"), ARGUMENTS);

    // The serial console still gets the JSON.
    let report = guest.wait_for_code("HTTP_5XX");
    let hint = format!("What to do: {}", report["hint"].as_str().unwrap());
    // On a slow host the watcher's first heartbeat precedes the NIC's driver, and the id is no MAC.
    let machine = format!("{}; 10.0.2.15", report["machine"]["id"].as_str().unwrap());
    let wanted = ["HTTP_5XX", &machine, "status: 500", &hint];
    let shows_all = |screen: &str| wanted.iter().all(|text| words(screen).contains(text));
    let (mut monitor, began) = (Monitor::connect(&socket), Instant::now());
    let mut watch_until = |always: &dyn Fn(&str) -> bool, done: &dyn Fn(&str) -> bool| loop {
        let screen = monitor.screen(&scratch);
        let is_right = always(&screen) && !screen.contains("@ignfetch");
        assert!(is_right && began.elapsed() < PATIENCE, "\n{screen}");
        if done(&screen) {
            return screen;
        }
        std::thread::sleep(Duration::from_millis(100));
    };

    let first = chatter_count(&watch_until(&|_| true, &shows_all));
    watch_until(&shows_all, &|screen| screen.contains("running ("));
    watch_until(&shows_all, &|screen| {
        chatter_count(screen) > first + 2 * ROWS as u32 && screen.contains("HTTP_5XX for")
    });
    site.cluster.server.play(Behaviour::Serve);
    let after = watch_until(&|_| true, &|screen| screen.contains("fetch done: ok"));
    assert!(!after.contains("What to do"), "\n{after}");
}
