# shellcheck shell=bash
# Just enough of the newc format for the few small files that follow the overlay.

# cpio_text NAME PERMISSIONS TEXT
cpio_text() {
    local size=$((${#3} + 1))
    cpio_header 1 $((8#100000 | 8#$2)) "$size" "$1"
    printf '%s\n' "$3"
    pad_to_four "$size"
}

cpio_trailer() {
    cpio_header 0 0 0 'TRAILER!!!'
}

# cpio_header INODE MODE SIZE NAME
cpio_header() {
    local uid=0 gid=0 links=1 mtime=0 devices=(0 0 0 0) name_size=$((${#4} + 1)) checksum=0
    printf 070701
    printf %08X "$1" "$2" $uid $gid $links $mtime "$3" "${devices[@]}" $name_size $checksum
    printf '%s\0' "$4"
    pad_to_four $((110 + name_size))
}

# pad_to_four LENGTH
pad_to_four() {
    local at
    for ((at = $1; at % 4; at++)); do printf '\0'; done
}
