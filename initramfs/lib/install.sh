# shellcheck shell=bash
# Carries the overlay into another system's initrd, now or after an install. Source it after cpio.sh.

POST_INSTALL_PARTS=$ROOT/initramfs/post-install
# shellcheck source=initramfs/post-install/append.sh
source "$POST_INSTALL_PARTS/append.sh"

# write_combined INITRD OVERLAY OUTPUT: one initrd that holds both.
write_combined() {
    check_appendable "$1"
    cat "$1" >"$3"
    append_aligned "$3" <"$2"
}

# write_post_install ARCH OVERLAY: prints the script.
write_post_install() {
    local part enforced=no
    cat "$POST_INSTALL_PARTS/head.sh"
    ! gzip --decompress <"$2" | grep -aiE '^[[:space:]]*(hash|ca)[[:space:]]*=' >/dev/null || enforced=yes
    printf '\nARCH=%s\nOVERLAY_SHA256=%s\nENFORCED=%s\n' "$1" "$(sha256sum <"$2" | cut -d ' ' -f 1)" $enforced
    for part in append arguments cpio disk entries zipl initrds result main; do
        echo
        grep -v '^# shellcheck' "$POST_INSTALL_PARTS/$part.sh"
    done
    printf "\nbuilt_in_overlay() {\n    base64 --decode <<'END_OF_DATA'\n"
    base64 <"$2"
    printf 'END_OF_DATA\n}\n'
    # Last and in braces, so that a script that was cut short changes nothing.
    printf '\n{ main "$@"; }\n'
}
