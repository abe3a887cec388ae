# shellcheck shell=bash
# A newc archive that depends only on names, contents and whether a file is executable or private.
# cpio(1) would also record link counts, which differ between file systems.

# shellcheck source=initramfs/post-install/cpio.sh
source "$(dirname "${BASH_SOURCE[0]}")/../post-install/cpio.sh"

# write_cpio DIRECTORY [NAME:MODE:MAJOR:MINOR...]
# Prints the tree, and then those character devices, as an archive whose length is a multiple of four.
write_cpio() {
    local LC_ALL=C inode=0 record name type permissions size target device major minor
    while IFS= read -r -d '' record; do
        name=${record%$'\t'*}
        read -r type permissions size <<<"${record##*$'\t'}"
        inode=$((inode + 1))
        case $type in
            d) cpio_header "$inode" $((8#040755)) 0 "$name" ;;
            f)
                cpio_header "$inode" "$(file_mode "$permissions")" "$size" "$name"
                cat "$1/$name"
                pad_to_four "$size"
                ;;
            l)
                target=$(readlink "$1/$name")
                cpio_header "$inode" $((8#120777)) "${#target}" "$name"
                printf %s "$target"
                pad_to_four "${#target}"
                ;;
            *) die "/$name is not a file, a directory or a symbolic link" ;;
        esac
    done < <(find "$1" -mindepth 1 -printf '%P\t%y %m %s\0' | LC_ALL=C sort -z)
    for device in "${@:2}"; do
        IFS=: read -r name permissions major minor <<<"$device"
        cpio_header $((++inode)) $((8#020000 | 8#$permissions)) 0 "$name" "$major" "$minor"
    done
    cpio_trailer
}

# file_mode PERMISSIONS
file_mode() {
    local mode=$((8#$1 & 8#100 ? 8#755 : 8#644))
    echo $((8#100000 | (8#$1 & 8#044 ? mode : mode & 8#700)))
}
