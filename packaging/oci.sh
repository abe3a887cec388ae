# shellcheck shell=bash
# The collector's container image, as an OCI image layout in a tar archive. It is static programs
# in one layer, so it needs no base image and no container engine. A part of packaging/pack.

# add_blob LAYOUT MEDIA_TYPE: stores standard input, and prints its descriptor.
add_blob() {
    local blob digest
    blob=$(mktemp -p "$WORK")
    cat >"$blob"
    digest=$(sha256sum <"$blob" | cut -c 1-64)
    install -D -m 644 "$blob" "$1/blobs/sha256/$digest"
    jq -n --arg type "application/vnd.oci.image.$2" --arg digest "sha256:$digest" \
        --argjson size "$(stat -c %s "$blob")" '{mediaType: $type, $digest, $size}'
}

# print_oci_archive BUNDLE_DIRECTORY HOSTARCH
print_oci_archive() {
    local root=$WORK/oci-root-$2 layout=$WORK/oci-$2 layer config manifest
    install -D -t "$root/usr/bin" "$1/bin/ignfetch-collector"
    install -d "$root/usr/lib"
    cp -r "$1/lib/ignfetch" "$root/usr/lib"
    install -D -m 644 -t "$root/licenses" "$1"/{LICENSE,THIRD-PARTY}
    # OpenShift runs it as any user, in the group 0.
    install -d -m 775 "$root/data"
    print_tar "$root" data licenses usr >"$root.tar"
    layer=$(gzip --no-name --best <"$root.tar" | add_blob "$layout" layer.v1.tar+gzip)
    config=$(jq -cn --arg architecture "$(debian_architecture "$2")" --arg version "$VERSION" \
        --arg layer "sha256:$(sha256sum <"$root.tar" | cut -c 1-64)" '{
            created: (env.SOURCE_DATE_EPOCH | tonumber | todate), $architecture, os: "linux",
            config: {
                User: "65532:0", WorkingDir: "/data", Env: ["PATH=/usr/bin"],
                Entrypoint: ["/usr/bin/ignfetch-collector"],
                Cmd: ["serve", "--listen", "0.0.0.0:9622", "--db", "/data/reports.db"],
                ExposedPorts: {"9622/tcp": {}}, Volumes: {"/data": {}},
                Labels: {
                    "org.opencontainers.image.title": "ignfetch-collector",
                    "org.opencontainers.image.version": $version,
                    "org.opencontainers.image.licenses": "Apache-2.0"
                }
            },
            rootfs: {type: "layers", diff_ids: [$layer]}
        }' | add_blob "$layout" config.v1+json)
    manifest=$(jq -cn --argjson config "$config" --argjson layer "$layer" '{
            schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: [$layer]
        }' | add_blob "$layout" manifest.v1+json)
    jq -c --arg version "$VERSION" '{
            schemaVersion: 2, manifests: [.annotations["org.opencontainers.image.ref.name"] = $version]
        }' <<<"$manifest" >"$layout/index.json"
    echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
    print_tar "$layout" blobs index.json oci-layout
}
