//! A bootstrap machine's own records, `/var/log/openshift/SERVICE.json`, as the lines that its
//! journal has for the same events.

use std::io::{self, Read};

use ignfetch::monitor::BOOTKUBE_COMPLETE;
use ignfetch::unit::BOOTKUBE;

use super::entry::{Entry, Sink};
use super::{saved, time};

/// The services that keep records.
pub const SERVICES: [&str; 9] = [
    "approve-csr",
    "bootkube",
    "crio-configure",
    "install-to-disk",
    "kubelet",
    "node-image-pull",
    "progress",
    "release-image",
    "release-image-pivot",
];

/// The records do not name their service, so one with another name than those is taken for bootkube's.
pub fn read(file_name: &str, input: impl Read, sink: &mut Sink<'_>) -> io::Result<()> {
    let stem = file_name
        .rsplit('/')
        .next()
        .and_then(|name| name.split('.').next());
    let service = stem.filter(|stem| SERVICES.contains(stem));
    let unit = format!("{}.service", service.unwrap_or("bootkube"));
    let (lists, mut starts) = (saved::json_values(input)?, 0);
    for record in lists.iter().filter_map(|list| list.as_array()).flatten() {
        let field = |key| record[key].as_str().unwrap_or("");
        let wall = time::wall(field("timestamp")).map(|(wall, _)| wall);
        let has_failed = field("result") == "failure";
        // The last lines that the service had logged.
        for message in field("errorMessage")
            .lines()
            .filter(|_| field("phase") != "stage end")
        {
            sink(&Entry {
                wall,
                unit: &unit,
                message,
                ..Entry::default()
            });
        }
        let outcome = Some((field("stage"), field("result")));
        sink(&Entry {
            wall,
            unit: &unit,
            message: field("errorMessage"),
            record: outcome,
            ..Entry::default()
        });
        if (field("phase"), field("result"), unit.as_str()) == ("service end", "success", BOOTKUBE)
        {
            sink(&Entry {
                wall,
                unit: &unit,
                message: BOOTKUBE_COMPLETE,
                ..Entry::default()
            });
        }
        let mut tell = |message: String| {
            sink(&Entry {
                wall,
                ..Entry::of_systemd(&message)
            })
        };
        match field("phase") {
            "service start" => {
                if starts > 0 {
                    tell(format!(
                        "{unit}: Scheduled restart job, restart counter is at {starts}."
                    ));
                }
                tell(format!("Starting {unit}..."));
                starts += 1;
            }
            "service end" | "pre-command end" | "post-command end" if has_failed => {
                tell(format!("{unit}: Failed with result 'exit-code'."));
            }
            "service end" => {
                tell(format!("{unit}: Deactivated successfully."));
                tell(format!("Finished {unit}."));
            }
            _ => {}
        }
    }
    Ok(())
}
