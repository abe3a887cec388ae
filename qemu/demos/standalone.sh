# shellcheck shell=bash
# The standalone image meets a Machine Config Server that is absent, then failing, then back.
# shellcheck disable=SC2154 # common.sh sets the variables

# play_standalone ARCH
play_standalone() {
    # The namespace's loopback, as the guest sees it.
    local host=10.0.2.2
    begin "$1"
    start_servers 127.0.0.1 $host "master=$ROOT/tests/data/mcs/master-3.3.0.ign"
    step "Booting. The Machine Config Server is absent"
    start_guest "$ROOT/qemu/boot" "$1" --isolated --pointer "$work/pointer.ign" \
        --append "quiet ignfetch.report=http://$host:$COLLECTOR_PORT/v1/reports"
    show_report TCP_REFUSED

    step "Now the Machine Config Server answers 500, as it does until the pool is rendered"
    tell_mcs status=500
    show_report HTTP_5XX

    step "Now it serves the config"
    tell_mcs serve
    wait_for_guest
    PATIENCE_S=10 wait_until "the console showed success" grep -q '"event":"done","state":"ok"' "$log"
    step "The machine has verified the config and powered off. Its console is in ${log#"$ROOT/"}"
    fleet
}
