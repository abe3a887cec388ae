# shellcheck shell=bash
# What the scripts of the CoreOS-like system share. Source it after scripts/lib/common.sh.

# shellcheck disable=SC2034 # for those scripts
HERE=$ROOT/qemu/coreos
# shellcheck source=scripts/lib/cpio.sh
source "$ROOT/scripts/lib/cpio.sh"
# shellcheck source=qemu/machine.sh
source "$ROOT/qemu/machine.sh"

# emulation_arguments ARCH: kernel arguments for a processor that is slow, and on a busy host also stalls.
emulation_arguments() {
    echo "console=${SERIAL_CONSOLE[$1]} panic=-1 quiet systemd.show_status=no mitigations=off no_timer_check" \
        "cryptomgr.notests norandmaps systemd.default_timeout_start_sec=900"
}

# make_grub PREFIX OUT MODULE...: GRUB for UEFI, which reads PREFIX/grub.cfg.
make_grub() {
    need_packages grub-common grub-efi-amd64-bin
    grub-mkimage --format x86_64-efi --prefix "$1" --output "$2" normal boot "${@:3}"
}

# make_esp GRUB OUT: a FAT file system of 4 MiB that starts it.
make_esp() {
    need_packages dosfstools mtools
    mkfs.fat -C -n EFI-SYSTEM "$2" 4096 >/dev/null
    mmd -i "$2" ::EFI ::EFI/BOOT
    mcopy -i "$2" "$1" ::EFI/BOOT/BOOTX64.EFI
}
