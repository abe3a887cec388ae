//! SELinux labels. No policy is loaded in the initramfs, so new files have none.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout;
use crate::host::read_fact;
use crate::host::tool;
use crate::session::Session;

const RELABEL_LIST: &str = "/run/tmpfiles.d/ignfetch-firstboot.conf";

/// Labels each of `paths`, and all below it, by the policy of `root` if that has one.
pub async fn apply(session: &Session<'_>, root: &Path, paths: &[PathBuf]) {
    let Some(contexts) = file_contexts(root) else {
        return;
    };
    let mut setfiles = Command::new("setfiles");
    setfiles.args(["-F", "-r"]).arg(root).arg(contexts);
    let _ = tool::run(session.poller, setfiles.args(paths), &mut |_| {}).await;
    if !paths.iter().all(|path| is_labelled(path)) {
        leave_to_tmpfiles(root, paths);
    }
}

fn file_contexts(root: &Path) -> Option<PathBuf> {
    let config = read_fact(layout::resolve(root, "/etc/selinux/config").ok()?)?;
    let value = |line| str::strip_prefix(str::trim(line), "SELINUXTYPE=");
    let policy = config.lines().find_map(value)?.trim_matches('"');
    let path = format!("/etc/selinux/{policy}/contexts/files/file_contexts");
    layout::resolve(root, &path).ok()
}

/// Old kernels answer with a bare word for a file that has no label.
fn is_labelled(path: &Path) -> bool {
    let mut label = [0; 256];
    rustix::fs::lgetxattr(path, "security.selinux", &mut label).is_ok() && label.contains(&b':')
}

/// The oldest images cannot label before the policy is loaded. The unit starts after tmpfiles.
fn leave_to_tmpfiles(root: &Path, paths: &[PathBuf]) {
    let inside = paths.iter().filter_map(|path| path.strip_prefix(root).ok());
    let lines: String = inside
        .map(|path| format!("Z /{}\n", path.display()))
        .collect();
    let list = Path::new(RELABEL_LIST);
    let _ = list.parent().map(fs::create_dir_all);
    let _ = fs::write(list, lines);
}
