# shellcheck shell=bash
# The combined initrd takes the original's name, in one rename. Under a new name it would be
# dropped from the entries when ostree next writes them, and stay behind on a file system that has
# no room for a third initrd. The original is the start of it, and a note at its end says how long.

# The settings may hold a token.
PRIVATE_MODE=600
NOTE='ignfetch was appended to an initrd of ([0-9]+) bytes with mode ([0-7]+)'

# read_original INITRD: sets ORIGINAL_SIZE and ORIGINAL_MODE.
read_original() {
    local size
    size=$(stat -c %s "$1")
    if [[ $(tail -c 256 "$1" | tr -d '\0') =~ $NOTE ]] && ((BASH_REMATCH[1] < size)); then
        ORIGINAL_SIZE=${BASH_REMATCH[1]} ORIGINAL_MODE=${BASH_REMATCH[2]}
    else
        ORIGINAL_SIZE=$size ORIGINAL_MODE=$(stat -c %a "$1")
    fi
}

# addition: prints all that follows the original and its padding.
addition() {
    local carried
    cat "$WORK/overlay"
    carried=$(carried_arguments)
    [[ -z $carried ]] || cpio_text etc/ignfetch.cmdline 600 "$carried"
    # The disk's boot may find other NICs. The UUID keeps a clone of this disk from taking the id.
    if is_live_boot && [[ -s /run/ignfetch/machine-id ]]; then
        cpio_text etc/ignfetch.id 644 "$(cat /run/ignfetch/machine-id /sys/class/dmi/id/product_uuid 2>/dev/null)"
    fi
    cpio_text .ignfetch-post-install 644 \
        "ignfetch was appended to an initrd of $ORIGINAL_SIZE bytes with mode $ORIGINAL_MODE"
    cpio_trailer
}

# has_addition INITRD ADDITION
has_addition() {
    local start=$(((ORIGINAL_SIZE + 3) / 4 * 4))
    [[ $(tail -c "+$((start + 1))" "$1" | sha256sum) == "$(sha256sum <"$2")" ]]
}

# replace_initrd INITRD MODE [ADDITION]: by the original, and ADDITION if given.
replace_initrd() {
    local new=$1.ignfetch-new
    if ! write_initrd "$1" "$new" "${3-}"; then
        rm -f "$new"
        die "could not write a copy of $1 ($((ORIGINAL_SIZE >> 10)) KiB;" \
            "$(df -k --output=avail "$BOOT" | tr -dc 0-9) KiB are free), so it is unchanged"
    fi
    set_mode "$2" "$new"
    [[ $ARCH != s390x ]] || hold_for_zipl "$1"
    mv -f "$new" "$1"
    sync --file-system "$BOOT"
    settle_zipl "$1"
}

# write_initrd INITRD NEW ADDITION
write_initrd() {
    head -c "$ORIGINAL_SIZE" "$1" >"$2" || return
    [[ -z $3 ]] || append_aligned "$2" <"$3" || return
    sync "$2"
}

# set_mode MODE FILE: FAT has no modes.
set_mode() {
    chmod "$1" "$2" 2>/dev/null || true
}

add_to_initrd() {
    addition >"$WORK/addition"
    if has_addition "$1" "$WORK/addition"; then
        set_mode "$PRIVATE_MODE" "$1"
        say "${1#"$BOOT"} already has this ignfetch"
    else
        replace_initrd "$1" "$PRIVATE_MODE" "$WORK/addition"
        say "added to ${1#"$BOOT"}"
    fi
}

restore_initrd() {
    if ((ORIGINAL_SIZE == $(stat -c %s "$1"))); then
        say "${1#"$BOOT"} has no ignfetch"
        return
    elif [[ $ARCH == s390x ]]; then
        replace_initrd "$1" "$ORIGINAL_MODE"
    else
        # One step, and it needs no free space. Others may read the file only once the settings are gone.
        truncate --size "$ORIGINAL_SIZE" "$1"
        set_mode "$ORIGINAL_MODE" "$1"
        sync "$1"
    fi
    say "removed from ${1#"$BOOT"}"
}
