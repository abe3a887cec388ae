# shellcheck shell=bash
# shellcheck disable=SC2034 # result.sh reads how far the run has come
# On s390x nothing reads the entries at boot. zipl records where on the disk one kernel and one
# initrd lie, with their arguments, so it must run again whenever one of them moves.

# prepare_zipl DEFAULT_ENTRY: sets ZIPL to the command that coreos-installer has run.
prepare_zipl() {
    local kernel initrd options first_boot
    [[ $(cat /sys/firmware/uv/prot_virt_guest 2>/dev/null) != 1 ]] ||
        die "this is a Secure Execution guest, whose initrd is sealed into an encrypted image"
    command -v zipl >/dev/null || die "zipl is missing, and without it the disk would not boot"
    kernel=$(entry_file "$1" linux)
    initrd=$(entry_file "$1" initrd)
    [[ $kernel && $initrd ]] || die "$1 does not name a kernel and an initrd for zipl"
    options=$(entry_values "$1" options | paste -sd ' ')
    first_boot=$(first_boot_arguments)
    ZIPL=(zipl --noninteractive --target "$BOOT" --image "$kernel" --ramdisk "$initrd"
        --parameters "$options$first_boot")
}

# first_boot_arguments: elsewhere GRUB adds these. Without them, Ignition would never run.
first_boot_arguments() {
    local stamp=$BOOT/ignition.firstboot
    local form='^[[:space:]]*(set ignition_network_kcmdline="([^"]*)")?[[:space:]]*$'
    [[ -f $stamp ]] || return 0
    [[ $(<"$stamp") =~ $form ]] || die "cannot make out the kernel arguments in $stamp"
    echo " ignition.firstboot${BASH_REMATCH[2]:+ ${BASH_REMATCH[2]}}"
}

# hold_for_zipl INITRD: a second name keeps the blocks that the boot record lists from being reused.
hold_for_zipl() {
    ln "$1" "$1.ignfetch-old" || die "could not keep $1 until zipl has run"
}

# settle_zipl INITRD: if a former INITRD is being held, has zipl record the present one instead.
settle_zipl() {
    [[ -e $1.ignfetch-old ]] || return 0
    MAY_NOT_BOOT=yes
    # zipl itself does not bear interruption.
    (trap '' HUP INT TERM && "${ZIPL[@]}") ||
        die "zipl failed; the boot record's initrd is kept as $1.ignfetch-old until a run succeeds"
    MAY_NOT_BOOT=
    sync --file-system "$BOOT"
    rm "$1.ignfetch-old"
}
