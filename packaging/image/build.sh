#!/usr/bin/env bash
# Builds the OCI image archive, with one architecture for each build, and no base image, registry, daemon or privilege.
# Usage: build.sh VERSION ARCHIVE BUILD_DIR...
set -euo pipefail

version=$1 archive=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
layout=$work/layout
uid=65532
label=org.opencontainers.image
tar=(tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH")

# add_image BUILD_DIR: under the name of its architecture.
add_image() {
  local architecture image created
  architecture=$("$(dirname "$0")/root.sh" "$1" "$work/root" "$uid")
  image=$layout:$architecture
  created=$(date --utc --date="@$SOURCE_DATE_EPOCH" +%FT%TZ)

  "${tar[@]}" --file "$work/layer.tar" --directory "$work/root" .
  rm -r "$work/root"
  umoci new --image "$image"
  umoci raw add-layer --image "$image" --history.created "$created" "$work/layer.tar"
  umoci config --image "$image" --no-history --created "$created" --architecture "$architecture" \
    --config.user "$uid:$uid" --config.env PATH=/usr/bin --config.exposedports 9440/tcp \
    --config.entrypoint /usr/bin/hubtether --config.cmd run \
    --config.label "$label.title=hubtether" --config.label "$label.version=$version" \
    --config.label "$label.licenses=Apache-2.0"
}

# Puts the images under one name, the version, from which a node pulls its own. umoci has no command for that.
join_images() {
  local type=application/vnd.oci.image.index.v1+json digest
  local jq=(jq --compact-output --arg type "$type" --arg name "$label.ref.name")
  # shellcheck disable=SC2016 # The variables are jq's.
  "${jq[@]}" '{schemaVersion, mediaType: $type, manifests: .manifests | map(
    {mediaType, digest, size, platform: {os: "linux", architecture: .annotations[$name]}})}' \
    "$layout/index.json" >"$work/index"
  digest=$(sha256sum <"$work/index" | cut -d ' ' -f 1)
  cp "$work/index" "$layout/blobs/sha256/$digest"
  # shellcheck disable=SC2016
  "${jq[@]}" --null-input --arg digest "sha256:$digest" --argjson size "$(wc -c <"$work/index")" --arg tag "$version" \
    '{schemaVersion: 2, mediaType: $type,
      manifests: [{mediaType: $type, $digest, $size, annotations: {($name): $tag}}]}' \
    >"$layout/index.json"
}

umoci init --layout "$layout"
for build in "${@:3}"; do
  add_image "$build"
done
umoci gc --layout "$layout"
join_images
"${tar[@]}" --mode=u=rwX,go=rX --file "$archive" --directory "$layout" blobs index.json oci-layout
