//! Wall time, from a process's start to its exit.

use std::fs;

use kit::mcs_reply;

use crate::rig::{
    Rig, config_of, ignfetch, ignition, peak_mib, result_path, seconds, staged_ignition, words,
};
use crate::table::{Table, interleaved, milliseconds};

pub fn fetch(table: &mut Table) {
    let rig = Rig::new();
    let race = |rounds, name, config: &[u8]| {
        let url = rig.serve(name, config);
        let pointer = rig.pointer_to(&url);
        let commands = [
            ignfetch(&pointer, "kernel"),
            ignfetch(&pointer, "smoltcp"),
            ignition(&pointer),
            rig.floor(&url),
        ];
        let [a, b, c, d] = commands.each_ref().map(|command| || seconds(command));
        interleaved(rounds, [&a, &b, &c, &d])
    };
    let beside = |stock, floor| {
        format!(
            "Ignition {}; floor {}",
            milliseconds(stock),
            milliseconds(floor)
        )
    };

    let [kernel, smoltcp, stock, floor] = race(15, "large", &config_of(40_000_000));
    let ours = format!(
        "{}: {:.0} times faster, {:.2} times the floor",
        milliseconds(kernel),
        stock / kernel,
        kernel / floor
    );
    let is_met = stock >= 20.0 * kernel && kernel <= 0.9 * floor;
    table.row(
        "Fetch, verify and write 40 MB",
        &ours,
        &beside(stock, floor),
        "20 times faster; 0.9 times the floor",
        is_met,
    );
    let ours = format!(
        "{}: {:.2} times the kernel's",
        milliseconds(smoltcp),
        smoltcp / kernel
    );
    table.row(
        "The same through smoltcp",
        &ours,
        "",
        "twice the kernel's",
        smoltcp <= 2.0 * kernel,
    );

    let [kernel, _, stock, floor] = race(31, "reply", &mcs_reply("master-3.3.0.ign"));
    table.row(
        "570 KB MCS reply, whole process",
        &milliseconds(kernel),
        &beside(stock, floor),
        "the floor",
        kernel <= floor,
    );
}

pub fn stage(table: &mut Table) {
    let rig = Rig::new();
    let reply = mcs_reply("master-3.3.0.ign");
    let pointer = rig.pointer_to(&rig.serve("reply", &reply));

    let [staged, stock] = interleaved(
        31,
        [&|| seconds(&staged_ignition(&pointer)), &|| {
            seconds(&ignition(&pointer))
        }],
    );
    let ours = format!("{}: {:.2} times", milliseconds(staged), staged / stock);
    let beside = format!("Ignition {}", milliseconds(stock));
    table.row(
        "`stage` with Ignition's own run, 570 KB",
        &ours,
        &beside,
        "1.25 times",
        staged <= 1.25 * stock,
    );

    seconds(&ignfetch(&pointer, "kernel"));
    let handed_over =
        ignition(&rig.config_directory(&fs::read(result_path(&pointer, "out")).unwrap()));
    let bare = ignition(&rig.config_directory(&reply));
    let no_roots = rig.sandbox.path("no-roots");
    fs::create_dir(&no_roots).unwrap();
    let hide_roots = words(&[
        "env",
        "SSL_CERT_FILE=/dev/null",
        &format!("SSL_CERT_DIR={no_roots}"),
    ]);
    let as_staged = [hide_roots, handed_over.clone()].concat();
    let [time, plain_time, bare_time, peak, plain_peak, bare_peak] = interleaved(
        31,
        [
            &|| seconds(&as_staged),
            &|| seconds(&handed_over),
            &|| seconds(&bare),
            &|| peak_mib(&as_staged),
            &|| peak_mib(&handed_over),
            &|| peak_mib(&bare),
        ],
    );
    let cost = |time, peak: f64| format!("{}, {peak:.1} MiB", milliseconds(time));
    table.row(
        "Ignition's time and memory on the hand-off, as `stage` runs it",
        &cost(time, peak),
        &format!("on the bare reply {}", cost(bare_time, bare_peak)),
        "within 15%",
        time <= 1.15 * bare_time && peak <= 1.15 * bare_peak,
    );
    table.untargeted_row(
        "The same when run by hand, where it loads the system's roots",
        &cost(plain_time, plain_peak),
        "",
    );
}
