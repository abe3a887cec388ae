//! Where the unit's files are in the real root.
//!
//! On ostree `/usr` is read-only, and `/usr/local` is a link into `/var`. Each deployment gets a copy
//! of `/etc`, so only what starts the unit is there. SELinux lets systemd start a service from `/usr/local/bin`.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

pub const PROGRAM: &str = "/usr/local/bin/ignfetch-firstboot";
pub const UNIT: &str = "/etc/systemd/system/ignfetch-firstboot.service";
/// Not a link in a `.wants` directory, which the presets of a first boot may delete.
pub const HOOK: &str = "/etc/systemd/system/sysinit.target.d/ignfetch-firstboot.conf";
pub const SETTINGS: &str = "/var/lib/ignfetch-firstboot/settings";
pub const REPORT_CA: &str = "/var/lib/ignfetch-firstboot/report-ca.pem";
pub const MACHINE_ID: &str = "/var/lib/ignfetch-firstboot/machine-id";
pub const IGNITION: &str = "/var/lib/ignfetch-firstboot/ignition-version";
pub const AGE: &str = "/var/lib/ignfetch-firstboot/age-ms";

const MOST_LINKS: u32 = 40;

/// Removes all that it can, beginning with what starts the unit.
pub fn remove(root: &Path) {
    for file in [
        HOOK, UNIT, SETTINGS, REPORT_CA, MACHINE_ID, IGNITION, AGE, PROGRAM,
    ] {
        let _ = place(root, file).and_then(fs::remove_file);
    }
    // A directory that holds someone else's file stays.
    for file in [HOOK, SETTINGS] {
        let _ = place(root, file).map(|path| path.parent().map(fs::remove_dir));
    }
}

/// Where `file` is, for a system whose `/` is `root`. The file itself may be a link.
pub fn place(root: &Path, file: &str) -> io::Result<PathBuf> {
    let (directory, name) = file.rsplit_once('/').unwrap_or(("", file));
    Ok(resolve(root, directory)?.join(name))
}

/// Follows every link in `path` as if `root` were `/`. The path need not exist.
pub fn resolve(root: &Path, path: &str) -> io::Result<PathBuf> {
    let mut reached = PathBuf::new();
    follow(root, &mut reached, Path::new(path), &mut 0)?;
    Ok(root.join(reached))
}

fn follow(root: &Path, reached: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::RootDir => reached.clear(),
            Component::ParentDir => drop(reached.pop()),
            Component::Normal(name) => match fs::read_link(root.join(&reached).join(name)) {
                Ok(_) if *links == MOST_LINKS => return Err(Errno::LOOP.into()),
                Ok(target) => {
                    *links += 1;
                    follow(root, reached, &target, links)?;
                }
                Err(_) => reached.push(name),
            },
            Component::CurDir | Component::Prefix(_) => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_the_root() {
        let expected = [
            ("../var/usrlocal", Some("var/usrlocal")),
            ("/var/usrlocal", Some("var/usrlocal")),
            ("../../../../opt", Some("opt")),
            ("local", None),
        ];
        for (target, directory) in expected {
            let root = tempfile::tempdir().unwrap();
            fs::create_dir(root.path().join("usr")).unwrap();
            symlink(target, root.path().join("usr/local")).unwrap();
            let expected = directory.map(|it| root.path().join(it).join("bin/ignfetch-firstboot"));
            assert_eq!(place(root.path(), PROGRAM).ok(), expected, "{target}");
        }
    }
}
