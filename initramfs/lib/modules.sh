# shellcheck shell=bash
# Chooses the kernel modules of the standalone image, and writes the index that PID 1 reads.

# Buses, sources of the pointer config, entropy and the clock.
BASE_MODULES='/(virtio_(pci|mmio|ccw|blk|console)|qemu_fw_cfg|hv_vmbus|pci-hyperv)[.]ko|/drivers/char/hw_random/|/rtc-(cmos|efi|pl031)[.]ko'
NIC_MODULES='/drivers/net/(ethernet|phy|mdio|hyperv|vmxnet3)/|/(virtio_net|xen-netfront|qeth[^/]*)[.]ko'

# install_modules TREE IMAGE_ROOT WITH_NIC_DRIVERS [NAME|FILE]...
# Copies the usual modules, those named, and all that they depend on.
install_modules() {
    local tree=$1 destination=$2/lib/modules/${1##*/} pattern=$BASE_MODULES module names=() files=()
    if $3; then pattern+="|$NIC_MODULES"; fi
    for module in "${@:4}"; do
        [[ $module != *.ko && $module != *.ko.* ]] || files+=("$module")
        module=${module##*/}
        names+=("${module%%.ko*}")
    done
    if ((${#files[@]})) || ! has_current_index "$tree"; then
        index_copy_of_tree "$tree" "${files[@]}"
        tree=$WORK/index/lib/modules/${1##*/}
    fi
    mkdir -p "$destination"
    awk -f "$ROOT/initramfs/lib/modules.awk" -v pattern="$pattern" -v names="${names[*]}" \
        -v tree="$tree" -v destination="$destination" || die "see $1/modules.dep for the modules there are"
    cut -d : -f 1 "$destination/modules.dep" |
        (cd "$tree" && xargs -r -d '\n' cp --dereference --parents --no-preserve=mode -t "$destination")
}

has_current_index() {
    [[ -f $1/modules.alias && -f $1/modules.dep ]] &&
        cut -d : -f 1 "$1/modules.dep" | (cd "$1" && xargs -r -d '\n' ls &>/dev/null)
}

# index_copy_of_tree TREE FILE...: runs depmod on links to the modules, so that TREE is not written to.
index_copy_of_tree() {
    local copy=$WORK/index/lib/modules/${1##*/} file
    need_packages kmod
    mkdir -p "$copy/updates"
    cp --recursive --symbolic-link "$1/." "$copy"
    rm -f "$copy"/{build,source} "$copy"/modules.{alias,dep,softdep,symbols}*
    for file in "${@:2}"; do
        check_readable "$file"
        cp --remove-destination "$file" "$copy/updates/"
    done
    # Debian's depmod cannot read gzip.
    while IFS= read -r -d '' file; do
        gzip -dc "$file" >"${file%.gz}"
        rm "$file"
    done < <(find "$copy" -name '*.ko.gz' -print0)
    depmod --config /dev/null --basedir "$WORK/index" "${1##*/}" 2>"$WORK/depmod.log" ||
        die "depmod failed on $1: $(<"$WORK/depmod.log")"
}
