#!/bin/bash
# Ignition leaves it to the distribution to act on its request for the network. CoreOS does and
# Debian does not, so this module does it for the tests.
# shellcheck disable=SC2154 # dracut sets the variables

install() {
    inst_script "$moddir/on-demand-network" /usr/sbin/on-demand-network
    inst_simple "$moddir/on-demand-network.service" "$systemdsystemunitdir/on-demand-network.service"
    $SYSTEMCTL -q --root "$initdir" add-requires ignition-complete.target on-demand-network.service
}
