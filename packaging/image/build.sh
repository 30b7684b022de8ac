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

# What is taken from a package comes with its licence and dpkg record; vulnerability scanners read the latter.
add_package_record() {
  install -d "$root/var/lib/dpkg/status.d"
  dpkg-query --status "$1" >"$root/var/lib/dpkg/status.d/$1"
  install -D -m 644 "/usr/share/doc/$1/copyright" "$root/usr/share/doc/$1/copyright"
}

add_libraries() {
  local library
  for library in $(ldd "$root/usr/bin/hubtether" | grep -o '/[^ ]*'); do
    install -D "$library" "$root$library"
    add_package_record "$(dpkg-query --search "*$library" | cut -d: -f1 | head -1)"
  done
  install -m 644 /etc/os-release "$root/etc/os-release"
}

# The build machine's own bundle is not copied: it may hold a company's or a proxy's CA.
add_ca_roots() {
  local bundle=/etc/ssl/certs/ca-certificates.crt
  install -d "$root/etc/ssl/certs" "$root/usr/lib/ssl"
  awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$root$bundle"
  ln -s "$bundle" "$root/usr/lib/ssl/cert.pem" # Where Debian's OpenSSL looks.
  add_package_record ca-certificates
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
add_ca_roots
add_system_files
pack
