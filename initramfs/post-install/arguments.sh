# shellcheck shell=bash
# The kernel arguments of this boot, which the installed system does not get.

# kernel_arguments: prints one a line.
kernel_arguments() {
    local text argument='(([^[:space:]"]|"[^"]*")+)(.*)'
    # Where ignfetch ran in this boot, it has joined what the records of a parm file had split.
    text=$(cat /run/ignfetch/cmdline 2>/dev/null || cat /proc/cmdline 2>/dev/null) || return 0
    while [[ $text =~ $argument ]]; do
        printf '%s\n' "${BASH_REMATCH[1]}"
        text=${BASH_REMATCH[3]}
    done
}

# carried_arguments: prints ours. `hash` and `ca` stay behind: they describe the installer's
# config, and the installed system has another. Those of any boot but a live one are another machine's.
carried_arguments() {
    is_live_boot || return 0
    kernel_arguments | sed -nE '/^"?ignfetch\.(hash|ca)(=|$)/Id; /^"?ignfetch\./p' | paste -sd ' '
}

# With its rootfs as a second initrd, a live boot has none of these arguments.
is_live_boot() {
    [[ -e /run/ostree-live ]] || kernel_arguments | grep -E '^coreos\.(live|inst)' >/dev/null
}
