# shellcheck shell=bash
# Boot Loader Specification entries. BOOT is the directory that holds loader/entries.

# entries: prints each entry's file. As in coreos-installer, the last is the default.
entries() {
    local entry
    for entry in "$BOOT"/loader/entries/*.conf; do
        [[ ! -f $entry ]] || echo "$entry"
    done
}

# entry_values ENTRY KEY: prints the value of each line with that key.
entry_values() {
    local key value
    while read -r key value || [[ $key ]]; do
        [[ $key != "$2" ]] || printf '%s\n' "${value%$'\r'}"
    done <"$1"
}

# entry_file ENTRY KEY: prints the last file that KEY names, or nothing. Of several initrds the
# last is unpacked last, and it is the only one that CoreOS gives to zipl.
entry_file() {
    local named path
    # GRUB takes several files on one line, and variables among them.
    named=$(entry_values "$1" "$2" | tr -s '[:blank:]' '\n' | sed '/^\$/d; /^$/d' | tail -n 1)
    [[ $named ]] || return 0
    # A path starts at the top of the file system, which is above BOOT if that is no partition.
    for path in "$BOOT/$named" "$BOOT/${named#/boot/}"; do
        if [[ -f $path ]]; then
            path=$(realpath "$path")
            [[ $path == "$BOOT"/* ]] || die "$1 names $named, which leads out of $BOOT"
            echo "$path"
            return
        fi
    done
    die "$1 names $named, which does not exist"
}

# bytes_at FILE OFFSET LENGTH: prints them in hex.
bytes_at() {
    od -An -tx1 -j "$2" -N "$3" "$1" 2>/dev/null | tr -d ' '
}

# kernel_architecture KERNEL: prints it, where the header tells.
kernel_architecture() {
    if [[ $(bytes_at "$1" 0x202 4) == 48647253 ]]; then # HdrS
        echo x86_64
    elif [[ $(bytes_at "$1" 0x10008 6) == 533339304550 ]]; then # S390EP
        echo s390x
    elif [[ $(bytes_at "$1" 0x38 4) == 41524d64 || $(bytes_at "$1" 4 4) == 7a696d67 ]]; then # ARMd, zimg
        echo aarch64
    elif [[ $(bytes_at "$1" 0 3) == 1f8b08 ]]; then # No other architecture's kernel is a gzip file.
        echo aarch64
    fi
}

# check_architecture ENTRY: an ignfetch that cannot run would stop the boot.
check_architecture() {
    local kernel found
    kernel=$(entry_file "$1" linux)
    found=$(kernel_architecture "$kernel")
    [[ ${found:-$ARCH} == "$ARCH" ]] || die "this script is for $ARCH, but $1 boots $found"
}
