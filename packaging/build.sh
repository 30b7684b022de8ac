#!/usr/bin/env bash
# Packages finished builds: a deb and an rpm of each, one OCI image archive and a Helm chart, in BUILD_DIR/dist.
# Usage: packaging/build.sh [BUILD_DIR [CROSS_BUILD_DIR...]]
set -euo pipefail
umask 022

here=$(dirname "$(realpath "$0")")
build=$(realpath "${1:-$here/../build}")
builds=("$build" "${@:2}")
dist=$build/dist
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Timestamps come from the commit; a source archive has none to give.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$here" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

rm -rf "$dist"
mkdir -p "$dist"

for each in "${builds[@]}"; do
  cpack --config "$each/CPackConfig.cmake" -B "$work" >"$work/cpack.log" 2>&1 || {
    cat "$work/cpack.log" >&2
    exit 1
  }
  mv "$work"/*.deb "$work"/*.rpm "$dist"
done

"$here/image/build.sh" "$version" "$dist/hubtether-$version.oci.tar" "${builds[@]}"

# The chart's files/ are links into monitoring/.
cp -rL "$here/chart" "$work/hubtether"
helm package "$work/hubtether" --version "$version" --app-version "$version" --destination "$dist" >/dev/null

cd "$dist"
sha256sum -- * >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
du --apparent-size --human-readable -- "$dist"/*
