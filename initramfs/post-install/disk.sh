# shellcheck shell=bash
# coreos-installer gives a script no arguments. Before the script runs, it has unmounted the new
# disk and deleted its own config.

# A dead path to a disk must not hold up the install.
PROBE=(timeout --signal=KILL 20)

# installer_destination: prints the disk that coreos-installer has written, or its boot partition.
installer_destination() {
    local disk found
    disk=$(kernel_arguments | tr -d '"' | sed -n 's/^coreos\.inst\.install_dev=//p' | tail -n 1)
    if [[ $disk ]]; then
        [[ $disk == */* ]] || disk=/dev/$disk
        echo "$disk"
        return
    fi
    command -v debugfs >/dev/null || die "debugfs is missing, so the new disk cannot be found"
    mapfile -t found < <(fresh_boot_partitions)
    case ${#found[@]} in
        1) echo "${found[0]}" ;;
        0) die 'no disk has a file system labelled "boot" that holds ignition.firstboot' ;;
        *) die "several disks have an install that has never booted (${found[*]}); wipe the unwanted ones" ;;
    esac
}

# fresh_boot_partitions: prints each that has never been booted from. A multipath disk counts once,
# by its map or else by its world-wide name. The UUID is no guide, as all copies of an image share it.
# Nothing is mounted, which would replay an old disk's journal or get in another script's way.
fresh_boot_partitions() {
    local disk wwn map device
    local -A counted=()
    while read -r disk wwn; do
        map=$(block_devices --output TYPE,NAME "$disk" | sed -n 's/^mpath //p' | head -n 1)
        [[ -z $map ]] || disk=$map wwn=
        [[ -z ${counted[${wwn:-$disk}]-} ]] || continue
        for device in $(labelled_boot "$disk"); do
            [[ $("${PROBE[@]}" debugfs -R 'stat /ignition.firstboot' "$device" 2>/dev/null) ]] || continue
            counted[${wwn:-$disk}]=yes
            echo "$device"
        done
    done < <(block_devices --nodeps --output NAME,WWN) | sort -u
}

block_devices() {
    lsblk --noheadings --raw --paths "$@"
}

# labelled_boot DISK: the labels are read from the devices, as udev may not have seen the new ones yet.
labelled_boot() {
    local device
    for device in $(block_devices --output NAME "$1" | sort -u); do
        if [[ $("${PROBE[@]}" blkid --probe --match-tag LABEL --output value "$device" 2>/dev/null) == boot ]]; then
            echo "$device"
        fi
    done
}

# mount_boot_partition DISK DIRECTORY: other disks may hold an older install with the same label,
# so only DISK is searched.
mount_boot_partition() {
    local found
    [[ -b $1 ]] || die "$1 is not a block device"
    mapfile -t found < <(labelled_boot "$1")
    ((${#found[@]} == 1)) || die "$1 has ${#found[@]} file systems labelled \"boot\", not one"
    mkdir "$2"
    mount "${found[0]}" "$2" || die "could not mount ${found[0]}"
}
