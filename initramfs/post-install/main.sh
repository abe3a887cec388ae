# shellcheck shell=bash
# shellcheck disable=SC2034 # result.sh reads how far the run has come

main() {
    local change=add_to_initrd place
    if [[ ${1-} == --undo ]]; then
        change=restore_initrd
        shift
        (($#)) || usage_error "--undo needs BOOTDIR or DISK"
    fi
    case $#:${1-} in
        1:-h | 1:--help) usage && exit ;;
        *:-*) usage_error "unknown option '$1'" ;;
        0:) is_live_boot || usage_error "no BOOTDIR or DISK is given, and this is not an installer's live boot" ;;
        1:) usage_error "BOOTDIR or DISK is empty" ;;
        1:*) ;;
        *) usage_error "unexpected argument '$2'" ;;
    esac
    (($#)) || IS_HOOK=yes

    trap finish EXIT
    WORK=$(mktemp -d)
    built_in_overlay >"$WORK/overlay" || die "could not unpack the overlay into $WORK"
    [[ $(sha256sum <"$WORK/overlay") == "$OVERLAY_SHA256 "* ]] || die "this script is damaged"
    if [[ $change == add_to_initrd ]] && is_live_boot; then REPORTS=yes; fi
    place=${1-$(installer_destination)}
    open_boot "$place"
    change_initrds "$change"
    FINISHED=yes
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
