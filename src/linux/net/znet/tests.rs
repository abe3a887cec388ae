//! QEMU has no qeth device, so these run against a fake sysfs tree, and the test plays the kernel.

use ignfetch::failure::Code;

use super::*;

const ARGUMENT: &str = "rd.znet=qeth,0.0.BDF0,0.0.bdf1,0.0.bdf2,portno=1,layer2=1";
const IDS: [&str; 3] = ["0.0.bdf0", "0.0.bdf1", "0.0.bdf2"];

struct FakeKernel(tempfile::TempDir);

impl FakeKernel {
    fn new() -> Self {
        let kernel = Self(tempfile::tempdir().unwrap());
        kernel.put("proc/cio_ignore", "");
        kernel.put("proc/cio_settle", "");
        kernel
    }

    fn put(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap()
    }

    fn attach(&self) {
        for id in IDS {
            self.put(&format!("{SUBCHANNELS}/{id}/cutype"), "1731/01\n");
        }
    }

    fn form_group(&self) {
        for attribute in ["online", "layer2", "portno"] {
            self.put(&group_file(attribute), "0\n");
        }
    }

    fn bring_up(&self, cmdline: &str) -> bool {
        Znet::new(self.0.path(), Cmdline::new(cmdline)).bring_up(&|name| {
            assert_eq!(name, "qeth");
            self.put(GROUP_CONTROL, "");
            true
        })
    }

    fn unmet(&self, cmdline: &str) -> Option<Failure> {
        Znet::new(self.0.path(), Cmdline::new(cmdline)).unmet()
    }

    #[track_caller]
    fn assert_unmet(&self, cmdline: &str, words: &str) {
        let failure = self.unmet(cmdline).unwrap();
        assert_eq!(failure.code(), Code::NetArgsUnmet);
        assert!(failure.to_string().contains(words), "{failure}");
    }
}

fn group_file(attribute: &str) -> String {
    format!("{GROUPS}/{}/{attribute}", IDS[0])
}

#[test]
fn hidden_subchannels_are_freed_grouped_configured_and_set_online() {
    let kernel = FakeKernel::new();
    assert!(!kernel.bring_up(ARGUMENT));
    assert_eq!(
        kernel.read("proc/cio_ignore"),
        "free 0.0.bdf0,0.0.bdf1,0.0.bdf2\n"
    );
    kernel.assert_unmet(ARGUMENT, "not attached");

    kernel.attach();
    kernel.assert_unmet(ARGUMENT, "driver is not loaded");
    assert!(!kernel.bring_up(ARGUMENT));
    assert_eq!(kernel.read(GROUP_CONTROL), "0.0.bdf0,0.0.bdf1,0.0.bdf2\n");
    kernel.assert_unmet(ARGUMENT, "not formed a group");

    kernel.form_group();
    kernel.assert_unmet(ARGUMENT, "is not online");
    assert!(kernel.bring_up(ARGUMENT));
    for attribute in ["layer2", "portno", "online"] {
        assert_eq!(kernel.read(&group_file(attribute)), "1\n");
    }
    assert_eq!(kernel.unmet(ARGUMENT), None);
}

#[test]
fn a_device_that_is_online_is_left_alone() {
    let kernel = FakeKernel::new();
    kernel.attach();
    kernel.form_group();
    kernel.put(&group_file("online"), "1\n");
    assert!(kernel.bring_up(ARGUMENT));
    assert_eq!(kernel.read(&group_file("portno")), "0\n");
}

#[test]
fn an_option_that_the_driver_lacks_does_not_keep_the_device_offline() {
    let kernel = FakeKernel::new();
    kernel.attach();
    kernel.form_group();
    assert!(kernel.bring_up("rd.znet=qeth,0.0.bdf0,0.0.bdf1,0.0.bdf2,portname=OSA"));
    assert_eq!(kernel.read(&group_file("layer2")), "1\n");
}

#[test]
fn what_cannot_work_is_named() {
    let kernel = FakeKernel::new();
    kernel.attach();
    kernel.form_group();
    kernel.put(GROUP_CONTROL, "");
    let layer3 = "rd.znet=qeth,0.0.bdf0,0.0.bdf1,0.0.bdf2,layer2=0";
    kernel.bring_up(layer3);
    kernel.assert_unmet(layer3, "Ethernet frames");
    kernel.assert_unmet("rd.znet=ctc,0.0.0600,0.0.0601", "only qeth");
    for malformed in [
        "",
        "qeth,0.0.0600",
        "qeth,600,601,602",
        "qeth,0.0.1,0.0.2,0.0.3,x",
    ] {
        kernel.assert_unmet(&format!("rd.znet={malformed}"), "its form is not");
    }
    assert_eq!(kernel.unmet("ip=dhcp"), None);
}
