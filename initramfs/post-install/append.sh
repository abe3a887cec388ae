# shellcheck shell=bash
# An initrd is a row of cpio archives. The kernel skips NULs between them, and takes an
# uncompressed one only at a multiple of four bytes.

# check_appendable INITRD
check_appendable() {
    [[ -s $1 ]] || die "$1 is empty, so it is not an initrd"
    ! tail -c 16 "$1" | grep -a '#BOOTCONFIG$' >/dev/null ||
        die "$1 ends in a bootconfig, which the kernel would no longer find"
}

# append_aligned FILE: appends standard input, at the next multiple of four bytes.
append_aligned() {
    truncate --size %4 "$1" && cat >>"$1"
}
