#!/usr/bin/env bash
# Builds the OCI image archive with no base image, registry, daemon or privilege.
# Usage: build.sh BUILD_DIR VERSION ARCHIVE
set -euo pipefail

build=$1 version=$2 archive=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
uid=65532

add_program() {
  DESTDIR=$work/install cmake --install "$build" --prefix /usr --strip >/dev/null
  install -D "$work/install/usr/bin/hubtether" "$root/usr/bin/hubtether"
  install -d "$root/usr/share/doc/hubtether" "$root/etc/hubtether"
  cp -r "$work/install/usr/share/doc/hubtether/"{LICENSE,third-party} "$root/usr/share/doc/hubtether"
}

# Each library comes with its package's licence and dpkg record; vulnerability scanners read the latter.
add_libraries() {
  local library package
  install -d "$root/var/lib/dpkg/status.d"
  for library in $(ldd "$root/usr/bin/hubtether" | grep -o '/[^ ]*'); do
    install -D "$library" "$root$library"
    package=$(dpkg-query --search "*$library" | cut -d: -f1 | head -1)
    dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
    install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
  done
  install -m 644 /etc/os-release "$root/etc/os-release"
}

add_system_files() {
  echo "hubtether:x:$uid:$uid:hubtether agent:/nonexistent:/sbin/nologin" >"$root/etc/passwd"
  echo "hubtether:x:$uid:" >"$root/etc/group"
  echo "hosts: files dns" >"$root/etc/nsswitch.conf"
}

pack() {
  local image=$work/layout:$version label=org.opencontainers.image created
  created=$(date --utc --date="@$SOURCE_DATE_EPOCH" +%FT%TZ)
  local tar=(tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH")

  "${tar[@]}" --file "$work/layer.tar" --directory "$root" .
  umoci init --layout "$work/layout"
  umoci new --image "$image"
  umoci raw add-layer --image "$image" --history.created "$created" "$work/layer.tar"
  umoci config --image "$image" --no-history --created "$created" \
    --config.user "$uid:$uid" --config.env PATH=/usr/bin --config.exposedports 9440/tcp \
    --config.entrypoint /usr/bin/hubtether --config.cmd run \
    --config.label "$label.title=hubtether" --config.label "$label.version=$version" \
    --config.label "$label.licenses=Apache-2.0"
  umoci gc --layout "$work/layout"
  "${tar[@]}" --mode=u=rwX,go=rX --file "$archive" --directory "$work/layout" blobs index.json oci-layout
}

add_program
add_libraries
add_system_files
pack
