//! From the installer to the end of first boot.

mod append_to;
mod boot_directory;
mod boots;
mod cpio;
mod firstboot;
mod guest;
mod post_install;
mod post_install_faults;

use std::process::Command;

use kit::{Output, Process};

const PULL: &str = "machine-config-daemon-pull.service";
const MAIN: &str = "machine-config-daemon-firstboot.service";
const STAMP: &str = "/etc/ignition-machine-config-encapsulated.json";

/// Runs a bash script in the repository, with these positional parameters. It must succeed.
#[track_caller]
fn shell(script: &str, parameters: &[&str]) -> Output {
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", script, "test"]);
    Process::start(bash.args(parameters).current_dir(kit::repository()))
        .finish()
        .success()
}
