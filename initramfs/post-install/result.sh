# shellcheck shell=bash
# How a run ends. When a hook fails, coreos-installer leaves the machine in an emergency shell, so
# as its hook this script fails only where booting on would be worse.

finish() {
    local status=$? cause
    set +e
    trap - EXIT
    # After a signal, the status is that of whatever ran last.
    [[ ${FINISHED-} ]] || ((status)) || status=1
    exec 9<&-
    [[ -z ${IN_HAND-} ]] || rm -f "$IN_HAND.ignfetch-new"
    if [[ ${WORK-} ]] && mountpoint -q "$WORK/boot" && ! umount "$WORK/boot"; then
        say "could not unmount $WORK/boot"
        [[ ${IS_HOOK-} ]] || status=1
    fi
    if [[ ${FINISHED-} ]]; then
        report --result ok
    else
        cause=$(cat "${WORK-/nonexistent}/error" 2>/dev/null) || cause="it was stopped, or a command failed"
        conclude_failure "$cause" && status=0
    fi
    [[ -z ${WORK-} ]] || rm -rf --one-file-system "$WORK"
    exit "$status"
}

# conclude_failure CAUSE: says and reports what follows from it, and succeeds if the install goes on.
conclude_failure() {
    local consequence='ignfetch was not added to the disk' status=1
    if [[ ${MAY_NOT_BOOT-} ]]; then
        consequence='the disk may not boot'
    elif [[ ${IS_HOOK-} && $ENFORCED == yes ]]; then
        consequence="the install stops, as 'hash' or 'ca' would go unenforced"
    elif [[ ${IS_HOOK-} ]]; then
        consequence='the install goes on, and the machine boots without ignfetch' status=0
    fi
    [[ -z ${IS_HOOK-} ]] || say "$consequence"
    report --result failed --message "$consequence: $1"
    return "$status"
}

# report OPTION...: with the overlay's own program and settings.
report() {
    [[ ${REPORTS-} ]] || return 0
    # The live system's /etc is in memory. Files that it already has are kept.
    gzip --decompress <"$WORK/overlay" | (cd / && cpio --extract --make-directories --quiet 'etc/ignfetch*') 2>/dev/null
    gzip --decompress <"$WORK/overlay" | cpio --extract --to-stdout --quiet usr/bin/ignfetch >"$WORK/ignfetch"
    # The reboot follows, and takes with it every report of this boot that has not arrived.
    chmod +x "$WORK/ignfetch" && timeout 60 "$WORK/ignfetch" report --stage post-install --wait 20 "$@"
}
