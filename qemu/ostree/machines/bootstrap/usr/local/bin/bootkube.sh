#!/bin/bash
# Plays the script that brings up the control plane. With stand-in.bootkube-fails, etcd never answers.
set -euo pipefail
# shellcheck source=qemu/ostree/machines/bootstrap/usr/local/lib/records.sh
source /usr/local/lib/records.sh bootkube

wait_for_etcd() {
    sleep 5
    ! is_asked_for bootkube-fails || { echo "Error: unhealthy cluster" && false; }
}

stage render-manifests sleep 3
stage wait-for-etcd wait_for_etcd
stage cb-bootstrap sleep 5
mkdir -p /opt/openshift /run/stand-in
touch /opt/openshift/.bootkube.done /run/stand-in/goal
echo "bootkube.service complete"
