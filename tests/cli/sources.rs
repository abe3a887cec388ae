//! Finding the config without SOURCE.

use std::fs;

use kit::{Sandbox, json};
use rustix::mount::{MountFlags, mount};

use crate::config;

pub fn mount_empty(directory: &str, options: &std::ffi::CStr) {
    mount("tmpfs", directory, "tmpfs", MountFlags::empty(), options).unwrap();
}

fn put(path: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(std::path::Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[test]
fn each_place_outranks_those_after_it() {
    let sandbox = Sandbox::new();
    sandbox.overlay("/usr/lib");
    mount_empty("/sys", c"");
    mount_empty("/dev", c"");
    let finds = |name: &str| {
        let run = sandbox
            .ignfetch(&["fetch", "--out", &sandbox.out_path()])
            .run()
            .success();
        assert_eq!(
            String::from_utf8(sandbox.out().unwrap()).unwrap(),
            config(name)
        );
        assert_eq!(run.codes(), [""; 0]);
    };
    put("/sys/block/vda/serial", "root");
    put("/sys/block/vdb/serial", "ignition");
    put("/dev/vdb", config("disk") + &"\0".repeat(400));
    finds("disk");
    for path in [
        "/sys/firmware/qemu_fw_cfg/by_name/opt/com.coreos/config/raw",
        "/usr/lib/ignition/user.ign",
        "/etc/ignition/user.ign",
        "/run/ignition/user.ign",
    ] {
        put(path, config(path));
        finds(path);
    }
    let server = sandbox.http();
    let url = server.file("/config", config("url"));
    sandbox.set_cmdline(&format!(
        "ignition.config.url=http://old.test/ ignition.config.url={url}"
    ));
    finds("url");
    sandbox.set_cmdline(&format!("ignition.config.url={url} ignition.config.url="));
    finds("/run/ignition/user.ign");
}

#[test]
fn with_no_config_anywhere_the_places_are_listed() {
    let sandbox = Sandbox::new();
    mount_empty("/sys", c"");
    let places = [
        "ignition.config.url=",
        "/run/ignition/user.ign",
        "/etc/ignition/user.ign",
        "/usr/lib/ignition/user.ign",
        "/config.ign",
        "QEMU fw_cfg",
        "virtio disk 'ignition'",
    ];
    sandbox
        .ignfetch(&["fetch"])
        .run()
        .fails_with("CONFIG_NOT_FOUND", json!({"places": places}));
}

#[test]
fn a_file_may_have_a_colon_in_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("node:1.ign", config("a"));
    sandbox.fetch("node:1.ign").run().success();
}
