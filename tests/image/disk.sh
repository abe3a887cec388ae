# shellcheck shell=bash
# Makes small disk images that are laid out as CoreOS's, and looks into them with other tools.

INITRD=/ostree/rhcos-1/initramfs.img
BOOT_AT=$((2 << 20))

# lay_out [ARCH]: makes the directory `boot`. Its initrd has a length that needs padding.
lay_out() {
    mkdir -p boot/loader.1/entries boot/ostree/rhcos-1 stock
    ln -sfn loader.1 boot/loader
    touch boot/ignition.firstboot
    head -c 300000 /dev/urandom >stock/init
    (cd stock && echo init | cpio --create --format newc --quiet) | zstd --quiet >stock.img
    truncate --size %4 stock.img
    truncate --size +1 stock.img
    cp stock.img "boot$INITRD"
    case ${1-x86_64} in
        x86_64) printf '%514sHdrS' '' ;;
        aarch64) printf 'MZ..zimg' ;;
        s390x) printf '%65544sS390EP' '' ;;
        *) printf '\177ELF' ;;
    esac >boot/ostree/rhcos-1/vmlinuz
    printf '%s\n' 'title RHCOS' 'linux /boot/ostree/rhcos-1/vmlinuz' "initrd /boot$INITRD" \
        >boot/loader/entries/ostree-1.conf
}

# make_disk FILE: from the directory `boot`. SECTOR, SIZE, LABEL and ROOT_NAME vary it.
make_disk() {
    local sector=${SECTOR-512} mib
    mib=$((1048576 / sector))
    [[ -d boot ]] || lay_out x86_64
    truncate --size "${SIZE-12M}" "$1"
    printf '%s\n' g n 1 $mib +$((mib - 1)) n 2 $((2 * mib)) +$((8 * mib - 1)) n 3 $((10 * mib)) '' \
        x n 2 boot n 3 "${ROOT_NAME-root}" r w | fdisk --sector-size "$sector" "$1" >/dev/null
    mke2fs -q -t ext4 -b 4096 -O ^has_journal -L "${LABEL-boot}" -d boot -E offset=$BOOT_AT "$1" 8M
    for at in 1 10; do
        head -c 100000 /dev/urandom | dd of="$1" bs=1M seek=$at conv=notrunc status=none
    done
    printf 'system_u:object_r:boot_t:s0\0' >label
    printf '%s\n' "ea_set -f label $INITRD security.selinux" "ea_set $INITRD user.note kept" \
        "sif $INITRD uid 70001" "sif $INITRD gid 42" "sif $INITRD mtime @1234567890" |
        debugfs -w -f - "$1?offset=$BOOT_AT" &>/dev/null
}

# in_boot DISK REQUEST
in_boot() {
    debugfs -R "$2" "$1?offset=$BOOT_AT" 2>/dev/null
}

# unchanging DISK: prints all that embed must leave as it is.
unchanging() {
    head -c $BOOT_AT "$1" | sha256sum
    tail -c +$((10 * 1048576 + 1)) "$1" | sha256sum
    in_boot "$1" 'stats -h' | grep -E 'UUID|volume name|features'
    in_boot "$1" "stat $INITRD" | grep -oE 'User:.*Group: *[0-9]+|mtime: 0x[0-9a-f]+'
    in_boot "$1" "ea_list $INITRD" | sort
    rm -rf dumped
    mkdir dumped
    in_boot "$1" 'rdump / dumped'
    (cd dumped && find . ! -path ".$INITRD" -printf '%p %y %m %l\n' -type f -exec sha256sum {} + | sort)
}

# check_result BEFORE AFTER: both are raw. The initrd must be the stock one, then the overlay that
# the directory `expected` has, then the record.
check_result() {
    local size
    unchanging "$1" >before.txt
    unchanging "$2" >after.txt
    diff before.txt after.txt
    grep -q 'security.selinux (28) = "system_u:object_r:boot_t:s0' after.txt
    e2fsck -fn "$2?offset=$BOOT_AT"
    size=$(stat -c %s stock.img)
    { cat stock.img && printf '\0\0\0' && cat expected/overlay.img; } >start.img
    cmp --bytes "$(stat -c %s start.img)" start.img "dumped$INITRD"
    tail -c +$(($(stat -c %s start.img) + 1)) "dumped$INITRD" | cpio --extract --to-stdout --quiet |
        diff - <(echo "ignfetch was appended to an initrd of $size bytes with mode 644")
    [[ $(stat -c %a "dumped$INITRD") == 600 ]]
}

# make_ova FILE [MEMBER...]: from disk.raw, with a manifest. HREF varies it.
make_ova() {
    qemu-img convert -f raw -O vmdk -o adapter_type=lsilogic,subformat=streamOptimized,compat6 disk.raw disk.vmdk
    cat >coreos.ovf <<END
<?xml version="1.0"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1">
  <References><File ovf:href="${HREF-disk.vmdk}" ovf:id="file1" ovf:size="$(stat -c %s disk.vmdk)"/></References>
</Envelope>
END
    { sha256sum --tag coreos.ovf && sha1sum --tag disk.vmdk; } | sed 's/ (/(/; s/ =/=/' >coreos.mf
    tar --format=ustar -cf "$1" coreos.ovf coreos.mf disk.vmdk "${@:2}"
}
