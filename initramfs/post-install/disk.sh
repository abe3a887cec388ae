# shellcheck shell=bash
# coreos-installer gives a script no arguments, and has unmounted the new disk before it runs.

# installer_destination: prints the disk that coreos-installer was told to write, if it was.
installer_destination() {
    local disk
    disk=$(kernel_arguments | tr -d '"' | sed -n 's/^coreos\.inst\.install_dev=//p' | tail -n 1)
    if [[ $disk ]]; then
        [[ $disk == */* ]] || disk=/dev/$disk
    else
        disk=$(configured_destinations | tail -n 1)
    fi
    echo "$disk"
}

configured_destinations() {
    local file key="[\"']?dest-device[\"']?[[:space:]]*:[[:space:]]*[\"']?"
    for file in /etc/coreos/installer.d/*; do
        [[ ! -f $file ]] || sed -nE "s/^([^#]*[{,])?[[:space:]]*$key([^\"',}[:space:]]+).*/\\2\\n/p" "$file"
    done | sed '/^$/d'
}

# boot_partition DISK: other disks may hold an older install with the same label, so only DISK
# is searched. The labels are read from the devices, as udev may not have seen the new ones yet.
boot_partition() {
    local device found=()
    [[ -b $1 ]] || die "$1 is not a block device"
    for device in $(lsblk --noheadings --raw --paths --output NAME "$1" | sort -u); do
        if [[ $(blkid --probe --match-tag LABEL --output value "$device") == boot ]]; then
            found+=("$device")
        fi
    done
    ((${#found[@]} == 1)) || die "$1 has ${#found[@]} file systems labelled \"boot\", not one"
    echo "${found[0]}"
}

# mount_boot_partition DISK DIRECTORY
mount_boot_partition() {
    local partition
    partition=$(boot_partition "$1")
    mkdir "$2"
    mount "$partition" "$2" || die "could not mount $partition"
}
