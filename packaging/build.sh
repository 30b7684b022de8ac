#!/usr/bin/env bash
# Packages a finished build: leaves a deb, an rpm, an OCI image archive and a Helm chart in BUILD_DIR/dist.
# Usage: packaging/build.sh [BUILD_DIR]
set -euo pipefail
umask 022

here=$(dirname "$(realpath "$0")")
build=$(realpath "${1:-$here/../build}")
dist=$build/dist
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Timestamps come from the commit; a source archive has none to give.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$here" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

rm -rf "$dist"
mkdir -p "$dist"

cpack --config "$build/CPackConfig.cmake" -B "$work" >"$work/cpack.log" 2>&1 || {
  cat "$work/cpack.log" >&2
  exit 1
}
mv "$work"/*.deb "$work"/*.rpm "$dist"

"$here/image/build.sh" "$build" "$version" "$dist/hubtether-$version.oci.tar"

# The chart's files/ are links into monitoring/.
cp -rL "$here/chart" "$work/hubtether"
helm package "$work/hubtether" --version "$version" --app-version "$version" --destination "$dist" >/dev/null

cd "$dist"
sha256sum -- * >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
du --apparent-size --human-readable -- "$dist"/*
