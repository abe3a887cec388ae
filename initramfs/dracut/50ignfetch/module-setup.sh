#!/bin/bash
# The dracut module: the same files as overlay.img, with the building system's settings.
# shellcheck disable=SC2154 # dracut sets the variables

check() {
    require_binaries ignfetch || return 1
    # Only on request, or it would bring Ignition into every initramfs.
    return 255
}

depends() {
    echo bash ignition systemd
}

install() {
    local file
    inst_binary "$(find_binary ignfetch)" /usr/bin/ignfetch
    inst_simple "$moddir/ignfetch-generator" "$systemdutildir/system-generators/ignfetch-generator"
    # Most stages log only to the journal, so that is where their errors are read.
    inst_multiple journalctl mkdir systemctl
    for file in "$dracutsysrootdir"/etc/ignfetch.conf "$dracutsysrootdir"/etc/ignfetch/*; do
        [[ ! -f $file ]] || inst_simple "${file#"$dracutsysrootdir"}"
    done
}
