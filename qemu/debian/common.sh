# shellcheck shell=bash
# What makes a Debian root into a guest. Source it after scripts/lib/common.sh, and set `arch`.
# shellcheck disable=SC2154 # arch

# shellcheck source=qemu/debian/foreign.sh
source "$ROOT/qemu/debian/foreign.sh"

# All that a QEMU guest needs. Every further module costs depmod, dracut and udev time.
MODULES=(
    autofs4 crc32c_generic dm-multipath dm-service-time ext4 isofs loop overlay qemu_fw_cfg sd_mod
    squashfs sr_mod virtio_blk virtio_net virtio_pci virtio_scsi
)
# Each of these takes an emulated processor seconds, and no test looks at them.
MASKED_UNITS=(
    NetworkManager-wait-online.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer
    e2scrub_all.timer e2scrub_reap.service fstrim.timer getty.target ldconfig.service
    multipathd.service multipathd.socket selinux-autorelabel-mark.service systemd-firstboot.service
    systemd-update-utmp.service systemd-hwdb-update.service systemd-journal-catalog-update.service
    systemd-logind.service systemd-pstore.service systemd-sysusers.service
)

# ready_for_first_boot ROOT
ready_for_first_boot() {
    local unit
    # Without a machine id the first boot applies presets, which is how Ignition enables units.
    as_root rm -f "$1"/etc/{hostname,machine-id,resolv.conf}
    for unit in "${MASKED_UNITS[@]}"; do
        as_root ln -sf /dev/null "$1/etc/systemd/system/$unit"
    done
}

# add_modules KERNEL_MODULE_DIRECTORY ROOT: those of MODULES, unpacked, in one directory.
add_modules() {
    local name to=$2/usr/lib/modules/${1##*/}
    as_root mkdir -p "$to/kernel"
    as_root cp "$1"/modules.* "$to"
    # A line lists a module and all that it needs. Built-in ones have none.
    for name in "${MODULES[@]}"; do
        sed -n "\|/$name\.ko[.xz]*:|s/://p" "$1/modules.dep"
    done | tr ' ' '\n' | sort -u | (cd "$1" && as_root xargs cp --target-directory "$to/kernel")
    as_root find "$to/kernel" -name '*.xz' -exec unxz {} +
    as_root depmod --basedir "$2" "${1##*/}"
}

# run_dracut LAYER[:LAYER...] INITRD [DRACUT-OPTION...]: changes no layer, so several may run at once.
run_dracut() {
    # shellcheck disable=SC2016 # expanded by the inner shell
    able_to_run "$arch" as_root unshare --mount --propagation private bash -euc '
        mount -t tmpfs none /run
        mkdir /run/{root,upper,work}
        mount -t overlay -o "lowerdir=$1,upperdir=/run/upper,workdir=/run/work" none /run/root
        for directory in dev proc sys; do mount --rbind /$directory /run/root/$directory; done
        modules=$(echo /run/root/usr/lib/modules/*)
        chroot /run/root dracut --quiet --add-drivers "$(ls "$modules/kernel" | xargs)" "${@:2}" \
            /initrd.img "${modules##*/}" >&2
        cat /run/root/initrd.img
    ' - "$1" "${@:3}" >"$2"
}
