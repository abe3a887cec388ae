//! Measures ignfetch beside Debian's Ignition and `curl | sha512sum`, in namespaces of its own.

mod boot;
mod follower;
mod memory;
mod rig;
mod speed;
mod table;
mod waiting;

use std::env;
use std::process::ExitCode;

use table::Table;

type Measure = fn(&mut Table);

const MEASURES: [(&str, Measure); 9] = [
    ("size", boot::size),
    ("memory", memory::measure),
    ("speed", speed::fetch),
    ("stage", speed::stage),
    ("recovery", waiting::recovery),
    ("boot", boot::standalone),
    ("drop-in", boot::drop_in),
    ("follower", follower::measure),
    ("load", waiting::load),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = env::args().skip(1).collect();
    if let Some(unknown) = wanted
        .iter()
        .find(|name| !MEASURES.iter().any(|(known, _)| known == name))
    {
        eprintln!("unknown measure '{unknown}'");
        return ExitCode::from(2);
    }
    let mut table = Table::begin();
    for (name, measure) in MEASURES {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            measure(&mut table);
        }
    }
    ExitCode::from(u8::from(table.has_miss))
}
