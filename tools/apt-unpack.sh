#!/usr/bin/env bash
# Unpacks Debian packages, with all that they depend on, into a folder. It installs nothing and runs none of their
# scripts, so they can be of another architecture or release. It does the work again when Debian has newer ones.
# Usage: tools/apt-unpack.sh [--release CODENAME] FOLDER ARCHITECTURE PACKAGE...
set -euo pipefail
umask 022

# shellcheck disable=SC2016 # $(...) is apt's syntax.
origin='$(RELEASE) $(COMPONENT)' chosen='Origin: Debian'
if [[ $1 == --release ]]; then
  origin="$2 main" chosen='Label: Debian'
  shift 2
fi
root=$(realpath --canonicalize-missing "$1") architecture=$2
shift 2
state=$root.apt
if [[ -e $root && ! -d $state ]]; then
  echo "$root would be replaced, and this script did not make it." >&2
  exit 1
fi

sources=$(apt-get indextargets --format "\$(REPO_URI) $origin" "$chosen" 'Identifier: Packages' | sort -u)
: "${sources:?apt knows no Debian mirror; run apt-get update}"

# This apt has the machine's mirror and proxy, but lists of its own, and thinks that nothing is installed.
mkdir -p "$state/lists/partial" "$state/archives/partial"
while read -r source; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $source"
done <<<"$sources" >"$state/sources.list"
apt=(apt-get -qq --no-install-recommends -o "Dir::State=$state" -o "Dir::Cache=$state" -o Dir::State::status=/dev/null
  -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Debug::NoLocking=true
  -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o "APT::Sandbox::User=$(id -un)")

"${apt[@]}" update
wanted=$("${apt[@]}" --simulate install "$@" | grep '^Inst' | sort)
[[ $wanted != "$(cat "$root/.unpacked" 2>/dev/null)" ]] || exit 0

echo "Unpacking for $architecture: $*" >&2
rm -rf "$root" "$state"/archives/*.deb
"${apt[@]}" --download-only install "$@"

# With these records, and DPKG_ADMINDIR, dpkg's tools can tell which package a file here is from.
records=$root/var/lib/dpkg
mkdir -p "$records/info" "$records/updates"
for deb in "$state"/archives/*.deb; do
  name=$(dpkg-deb --field "$deb" Package)
  dpkg-deb --vextract "$deb" "$root" | sed "s|^\.|$root|; s|/$||" >"$records/info/$name.list"
  dpkg-deb --ctrl-tarfile "$deb" | tar --extract --directory "$records/info" --transform "s|^\./\(.\)|$name.\1|"
  printf '%s\nStatus: install ok installed\n\n' "$(<"$records/info/$name.control")" >>"$records/status"
  rm "$deb"
done

# An absolute link would lead to this machine's file.
find "$root" -lname '/*' | while read -r link; do
  ln --symbolic --relative --force --no-dereference "$root$(readlink "$link")" "$link"
done
[[ -e $root/lib ]] || ln -s usr/lib "$root/lib" # From Debian 13 on, no library's package has /lib.
echo "$wanted" >"$root/.unpacked"
