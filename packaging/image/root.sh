#!/usr/bin/env bash
# Makes the image's files for one build, which may be a cross-build, and prints its architecture.
# Usage: root.sh BUILD_DIR ROOT UID
set -euo pipefail
export LC_ALL=C # What readelf prints is parsed.

build=$1 root=$2 uid=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sysroot=$(sed -n 's/^CMAKE_SYSROOT:[A-Z]*=//p' "$build/CMakeCache.txt") # Empty for this machine's own libraries.

add_program() {
  DESTDIR=$work/install cmake --install "$build" --prefix /usr --strip >/dev/null
  install -D "$work/install/usr/bin/hubtether" "$root/usr/bin/hubtether"
  install -d "$root/usr/share/doc/hubtether" "$root/etc/hubtether"
  cp -r "$work/install/usr/share/doc/hubtether/"{LICENSE,third-party} "$root/usr/share/doc/hubtether"
}

# add_package_record PACKAGE [SYSROOT]
# What is taken from a package comes with its licence and dpkg record; vulnerability scanners read the latter.
add_package_record() {
  local name=${1%:*} from=${2:-}
  install -d "$root/var/lib/dpkg/status.d"
  dpkg-query --admindir="$from/var/lib/dpkg" --status "$1" >"$root/var/lib/dpkg/status.d/$name"
  install -D -m 644 "$from/usr/share/doc/$name/copyright" "$root/usr/share/doc/$name/copyright"
}

# add_libraries_of FILE: ldd cannot read another architecture's files.
add_libraries_of() {
  local name found library
  for name in $(readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    found=$(dpkg-query --admindir="$sysroot/var/lib/dpkg" --search "*/lib/$multiarch/$name")
    library=${found#*": $sysroot"}
    [[ $name != "${loader##*/}" && ! -e $root$library ]] || continue
    install -D "$sysroot$library" "$root$library"
    add_package_record "${found%%: *}" "$sysroot"
    add_libraries_of "$root$library"
  done
}

add_libraries() {
  loader=$(readelf --program-headers "$root/usr/bin/hubtether" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')
  case $loader in
    *x86-64*) architecture=amd64 multiarch=x86_64-linux-gnu ;;
    *aarch64*) architecture=arm64 multiarch=aarch64-linux-gnu ;;
    *) echo "No image is made for a program whose loader is $loader." >&2 && exit 1 ;;
  esac
  install -D "$sysroot$loader" "$root$loader"
  add_libraries_of "$root/usr/bin/hubtether"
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

add_program
add_libraries
add_ca_roots
add_system_files
echo "$architecture"
