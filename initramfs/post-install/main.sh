# shellcheck shell=bash

main() {
    local change=add_to_initrd
    if [[ ${1-} == --undo ]]; then
        change=restore_initrd
        shift
        (($#)) || usage_error "--undo needs BOOTDIR or DISK"
    fi
    case $#:${1-} in
        1:-h | 1:--help) usage && exit ;;
        *:-*) usage_error "unknown option '$1'" ;;
        0:) set -- "$(installer_destination)" && FOR_INSTALLER=yes ;;
        1:*) ;;
        *) usage_error "unexpected argument '$2'" ;;
    esac
    local no_destination="no BOOTDIR or DISK is given, and coreos-installer has no destination here"
    # In an installer nobody reads a usage error, so there it is reported as a failure.
    [[ $1 ]] || is_live_boot || usage_error "$no_destination"

    WORK=$(mktemp -d)
    trap finish EXIT
    built_in_overlay >"$WORK/overlay" || die "could not unpack the overlay into $WORK"
    [[ $(sha256sum <"$WORK/overlay") == "$OVERLAY_SHA256 "* ]] || die "this script is damaged"
    [[ $1 ]] || die "$no_destination"
    open_boot "$1"
    change_initrds "$change"
}

# open_boot BOOTDIR|DISK: sets BOOT.
open_boot() {
    if [[ -d $1 ]]; then
        BOOT=$(realpath "$1")
    else
        [[ -e $1 ]] || die "$1 does not exist"
        BOOT=$(realpath "$WORK")/boot
        mount_boot_partition "$1" "$BOOT"
    fi
    [[ -d $BOOT/loader/entries ]] || die "$1 has no loader/entries, so it is not a boot file system"
    [[ -w $BOOT ]] || die "cannot write to $1; this needs root, and perhaps: mount -o remount,rw $1"
    exec 9<"$BOOT"
    flock --wait 60 9 || die "another post-install is at work on $1"
}

# change_initrds FUNCTION: calls it for each initrd, once every entry has been checked.
change_initrds() {
    local all initrds=() entry initrd
    mapfile -t all < <(entries)
    for entry in "${all[@]}"; do
        initrd=$(entry_file "$entry" initrd)
        [[ $initrd ]] || continue
        check_architecture "$entry"
        check_appendable "$initrd"
        initrds+=("$initrd")
    done
    ((${#initrds[@]})) || die "no entry in $BOOT/loader/entries names an initrd"
    mapfile -t initrds < <(printf '%s\n' "${initrds[@]}" | sort -u)
    [[ $ARCH != s390x ]] || prepare_zipl "${all[-1]}"

    for initrd in "${initrds[@]}"; do
        IN_HAND=$initrd
        # What an interrupted run has left.
        rm -f "$initrd.ignfetch-new"
        settle_zipl "$initrd"
        read_original "$initrd"
        "$1" "$initrd"
    done
}

finish() {
    local status=$?
    set +e
    exec 9<&-
    [[ -z ${IN_HAND-} ]] || rm -f "$IN_HAND.ignfetch-new"
    if mountpoint -q "$WORK/boot" && ! umount "$WORK/boot"; then
        say "could not unmount $WORK/boot"
        exit 1
    fi
    [[ -z ${FOR_INSTALLER-} ]] || report_result "$status"
    rm -rf --one-file-system "$WORK"
    exit "$status"
}

# report_result STATUS: a failure here leaves the installer in an emergency shell, unseen.
report_result() {
    local result=(--result ok)
    (($1 == 0)) || result=(--result failed --message "$(cat "$WORK/error" 2>/dev/null || echo "exit status $1")")
    # The live system's /etc is in memory. Files that it already has are kept.
    gzip -d <"$WORK/overlay" | (cd / && cpio --extract --make-directories --quiet 'etc/ignfetch*') 2>/dev/null
    gzip -d <"$WORK/overlay" | cpio --extract --to-stdout --quiet usr/bin/ignfetch >"$WORK/ignfetch" &&
        chmod +x "$WORK/ignfetch" &&
        timeout 60 "$WORK/ignfetch" report --stage post-install "${result[@]}"
}
