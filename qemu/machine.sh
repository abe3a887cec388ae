# shellcheck shell=bash
# The QEMU machine of each architecture. Source it after scripts/lib/common.sh.

declare -A QEMU_PACKAGE=([x86_64]=qemu-system-x86 [aarch64]=qemu-system-arm [s390x]=qemu-system-misc)
declare -A QEMU_MACHINE=([x86_64]=q35 [aarch64]=virt [s390x]=s390-ccw-virtio)
# The least that RHEL 9 asks of an x86_64, with AES and RDRAND. Newer features are slow to emulate.
declare -A EMULATED_CPU=([x86_64]="qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand" [aarch64]=cortex-a57 [s390x]=qemu)
declare -A SERIAL_CONSOLE=([x86_64]=ttyS0 [aarch64]=ttyAMA0 [s390x]=ttysclp0)
declare -A VIRTIO_BUS=([x86_64]=pci [aarch64]=pci [s390x]=ccw)

need_qemu() {
    command -v "qemu-system-$1" >/dev/null || need_packages "${QEMU_PACKAGE[$1]}"
    # Since Debian 13, s390x has a package of its own.
    command -v "qemu-system-$1" >/dev/null || need_packages "qemu-system-$1"
}

# describe_machine ARCH kvm|tcg: sets QEMU to a command with no devices but a serial console
# on standard input and output.
describe_machine() {
    local cpu=${EMULATED_CPU[$1]}
    [[ $2 != kvm ]] || cpu=host
    QEMU=(
        "qemu-system-$1" -machine "${QEMU_MACHINE[$1]}" -accel "$2" -cpu "$cpu"
        -nodefaults -no-user-config -display none -no-reboot -serial stdio
    )
}

# add_kernel ARCH KERNEL KERNEL_ARGUMENTS: adds them to QEMU.
add_kernel() {
    # Under emulation the crypto self-tests take seconds, a busy host fails the timer check, and
    # each program at a new address is translated anew.
    local quick="cryptomgr.notests no_timer_check norandmaps"
    QEMU+=(-kernel "$2" -append "console=${SERIAL_CONSOLE[$1]} panic=-1 $quick $3")
}

# virtio_device ARCH KIND PROPERTIES: prints a value for -device.
virtio_device() {
    local device=virtio-$2-${VIRTIO_BUS[$1]},$3
    [[ ${VIRTIO_BUS[$1]} != pci ]] || device+=,romfile=
    echo "$device"
}

# accelerator ARCH: prints kvm or tcg. Nested in another hypervisor, /dev/kvm may open and still run
# nothing, so there it is used only on request.
accelerator() {
    if [[ -n ${IGNFETCH_QEMU_ACCEL-} ]]; then
        echo "$IGNFETCH_QEMU_ACCEL"
    elif [[ $1 == "$(uname -m)" && -w /dev/kvm ]] && ! grep -qw hypervisor /proc/cpuinfo; then
        echo kvm
    else
        echo tcg
    fi
}
