# shellcheck shell=bash
# A PXE install by the manual, from an empty disk to a config that Ignition has applied.
# shellcheck disable=SC2154 # common.sh sets the variables

COREOS=$ROOT/qemu/coreos

build_install() {
    build_programs x86_64
    step "Building coreos-installer, and a small Debian that boots as CoreOS does"
    "$COREOS/build-live" >/dev/null
}

play_install() {
    begin install
    mkdir "$work/www"
    "$COREOS/bastion" "$work/www" &>"$work/bastion.log" &
    started+=($!)
    start_servers 0.0.0.0 api-int.demo.test "worker=$ROOT/tests/data/mcs/small-3.3.0.ign"

    step "On the bastion, following docs/installing.md"
    cp "$work/pointer.ign" "$work/worker.ign"
    PATH=$PROGRAMS:$PATH IGNFETCH_BOOT_PROGRAMS=$ROOT/target/dist \
        "$COREOS/follow-manual" "$work" "Write the settings" PXE "With iPXE" |& labelled bastion

    step "Powering on a machine with an empty disk. Under emulation the install takes a few minutes"
    truncate --size 1G "$work/disk"
    start_guest "$COREOS/power-on" "$work/disk" ipxe
    wait_for_guest
    PATIENCE_S=10 wait_until "post-install had run" grep -q 'post-install done: ok' "$log"
    step "coreos-installer has written the disk, post-install has added ignfetch, and the machine reboots"
    fleet | labelled collector

    step "GRUB boots the disk. The Machine Config Server is absent"
    start_guest "$COREOS/power-on" "$work/disk" ipxe
    show_report TCP_REFUSED

    step "Now the Machine Config Server is back"
    tell_mcs serve
    wait_until "first boot had finished" fleet_shows "first boot done"
    step "Ignition has applied the config that ignfetch verified. The console is in ${log#"$ROOT/"}"
    echo "It stays unconfirmed, since this small system has no kubelet that could become a Ready node."
    fleet
}
